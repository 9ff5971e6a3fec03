package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/informers"
)

// MissingNamespaces returns the warnings of exclusions that match no Namespace of the cluster. It says so if it cannot tell.
func (c *Connection) MissingNamespaces(ctx context.Context, cfg *config.Config) []string {
	if !cfg.ExcludesAnyNamespace() {
		return nil
	}
	var names []string
	err := c.connect()
	if err == nil {
		_, err = c.Client.List(ctx, informers.Query{Resource: informers.Namespaces()}, func(obj metav1.Object) {
			names = append(names, obj.GetName())
		})
	}
	if err != nil {
		c.streams.Warnf("cannot tell whether the namespaces in excludeNamespaces exist: %v", err)
		return nil
	}
	return cfg.MissingNamespaces(names)
}
