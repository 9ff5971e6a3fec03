package gc

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	// writeTimeout leaves room for an admission webhook that runs into its default 10 s.
	writeTimeout = 15 * time.Second
	// shutdownGrace lets a DELETE that is under way get its reply, and so its log line.
	shutdownGrace = 1500 * time.Millisecond
)

// sendDelete deletes the very version that record was made from.
func (c *Collector) sendDelete(ctx context.Context, api informers.Resource, record *slim.Object,
	propagation metav1.DeletionPropagation) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion},
		PropagationPolicy: &propagation,
	})
	if err != nil {
		return err
	}
	request, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })()
	return c.client.Send(request, c.client.Request(http.MethodDelete, api, record.Namespace()).Name(record.Name).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
}

func (c *Collector) sendPatch(ctx context.Context, api informers.Resource, record *slim.Object,
	format types.PatchType, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return c.client.Send(ctx, c.client.Request(http.MethodPatch, api, record.Namespace()).Name(record.Name).
		Param("fieldManager", marks.FieldManager).SetHeader("Content-Type", string(format)).Body(body))
}
