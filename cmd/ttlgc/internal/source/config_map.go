package source

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// loadConfigMap falls back on the last good config. A fault in the ConfigMap would otherwise end every
// replica that restarts, and with none left to park them, Kubernetes would delete held Jobs.
func (c *Config) loadConfigMap(ctx context.Context) error {
	obj, fault := c.configMap.read(ctx)
	missing := apierrors.IsNotFound(fault)
	if fault != nil && !missing {
		return fmt.Errorf("cannot read the config: %w", fault)
	}
	if fault == nil {
		c.lastText, fault = config.ConfigMapText(obj)
	}
	if fault == nil {
		c.inForce, fault = config.Load(c.lastText)
	}
	if fault == nil {
		c.goodText = c.lastText
		return nil
	}
	c.refusal = fault.Error()
	c.options.Metrics.SetConfigValid(false)
	text, err := c.lastGoodText(ctx)
	if err != nil { // A leader that started without it would overwrite it.
		return fmt.Errorf("%w\nand the last good config cannot be read: %w", fault, err)
	}
	switch c.inForce, err = config.Load(text); {
	case err == nil:
		c.goodText = text
		c.log.Error("config refused; starting on the last good one", zap.String("error", c.refusal))
	case missing: // Nothing shows that the ConfigMap ever existed, so the flag is probably wrong.
		return fmt.Errorf("cannot read the config: %w", fault)
	default:
		c.inForce = config.Default()
		c.log.Error("config refused, and no earlier one is known; starting paused, which still parks holds", zap.String("error", c.refusal))
	}
	return nil
}

// lastGoodText is empty if no leader has left one that can be used. A status ConfigMap that is missing, forbidden
// or damaged is no error, since a restart would find it the same, and a paused daemon still parks holds.
func (c *Config) lastGoodText(ctx context.Context) ([]byte, error) {
	obj, err := c.statusMap.read(ctx)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored, _ := status.Parse(obj)
	return stored.LastGoodConfig, nil
}

// applyConfigMap puts the ConfigMap's config and approval in force. It takes nil for a ConfigMap that is gone.
func (c *Config) applyConfigMap(obj metav1.Object) {
	if obj == nil {
		c.reload(nil, errors.New(configMapDeleted))
		return
	}
	c.reload(config.ConfigMapText(obj))
	c.collector.SetApproved(obj.GetAnnotations()[marks.ApprovedAnnotation])
}
