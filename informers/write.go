package informers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	kjson "sigs.k8s.io/json"

	"github.com/ttlgc/ttlgc/gc/marks"
)

// Ref names the object that a write is for.
type Ref struct {
	Resource        Resource
	Namespace, Name string
}

// Create posts an object, which must encode as JSON with its apiVersion and kind.
// Like Patch and Delete, it makes one attempt and has no deadline but that of ctx.
func (c *Client) Create(ctx context.Context, resource Resource, namespace string, obj any) error {
	body, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	return c.send(ctx, c.Request(http.MethodPost, resource, namespace).
		Param("fieldManager", marks.FieldManager).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
}

// Patch changes an object, or one of its subresources, as ttlgc's field manager.
func (c *Client) Patch(ctx context.Context, ref Ref, format types.PatchType, body []byte, subresource ...string) error {
	return c.send(ctx, c.Request(http.MethodPatch, ref.Resource, ref.Namespace).Name(ref.Name).SubResource(subresource...).
		Param("fieldManager", marks.FieldManager).SetHeader("Content-Type", string(format)).Body(body))
}

// Delete deletes one version of one object. Both preconditions are always sent, so any later edit wins with a conflict.
func (c *Client) Delete(ctx context.Context, ref Ref, uid types.UID, resourceVersion string, propagation metav1.DeletionPropagation) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: &resourceVersion},
		PropagationPolicy: &propagation,
	})
	if err != nil {
		return err
	}
	return c.send(ctx, c.Request(http.MethodDelete, ref.Resource, ref.Namespace).Name(ref.Name).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
}

// Disown takes the field at path, with all beneath it, out of ttlgc's entry in managedFields. Otherwise a server-side apply of
// another value would conflict with ttlgc. It takes a request of its own, since a write always makes its author the owner.
// After a conflict it reads the object and tries again, a few times.
func (c *Client) Disown(ctx context.Context, ref Ref, path ...string) error {
	var pointer strings.Builder
	for _, name := range path {
		pointer.WriteString("/f:" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name))
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj, _, err := c.Get(ctx, ref.Resource, ref.Namespace, ref.Name)
		if err != nil {
			return err
		}
		index := slices.IndexFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == marks.FieldManager && entry.Operation == metav1.ManagedFieldsOperationUpdate &&
				marks.Manages(entry, path[len(path)-1])
		})
		if index < 0 {
			return nil
		}
		return c.Patch(ctx, ref, types.JSONPatchType, fmt.Appendf(nil,
			`[{"op": "replace", "path": "/metadata/resourceVersion", "value": %q},
			  {"op": "remove", "path": "/metadata/managedFields/%d/fieldsV1%s"}]`, obj.GetResourceVersion(), index, pointer.String()))
	})
}

// Exchange sends obj as JSON, unless it is nil, and decodes the reply into reply. It stands in for client-go's typed clients,
// any one of which links and registers every API group of Kubernetes. Like them, it tries again when the server asks for that.
func Exchange(ctx context.Context, request *rest.Request, obj, reply any) error {
	if obj != nil {
		body, err := json.Marshal(obj)
		if err != nil {
			return err
		}
		request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	}
	result := request.SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	if !confirmsWrite(body) {
		return errNotFromTheAPI
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(body, reply)
}

// IsGone tells a missing object from a version that is no longer served, which is also a 404.
func IsGone(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// IgnoreGone returns nil if err says that the object is gone, and otherwise err.
func IgnoreGone(err error) error {
	if IsGone(err) {
		return nil
	}
	return err
}

// send makes a request once, and only checks that the reply is the API server's. client-go's own
// retries are off, since what justified the request may change while they wait.
func (c *Client) send(ctx context.Context, request *rest.Request) error {
	ctx, reply := recordHeaders(ctx)
	result := request.MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return reply.addRetryAfter(err)
	}
	if body, _ := result.Raw(); !confirmsWrite(body) {
		return errNotFromTheAPI
	}
	return nil
}

// confirmsWrite is true for an API object, and for the Status of a success.
func confirmsWrite(body []byte) bool {
	if bytes.HasPrefix(body, []byte(envelopePrefix)) {
		return true
	}
	var head struct {
		metav1.TypeMeta
		Status json.RawMessage `json:"status"`
	}
	return json.Unmarshal(body, &head) == nil && head.APIVersion != "" && head.Kind != "" &&
		(head.Kind != "Status" || string(head.Status) == `"`+metav1.StatusSuccess+`"`)
}
