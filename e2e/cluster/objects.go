package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// Object is any API object.
type Object = unstructured.Unstructured

// Decode reads YAML or JSON documents.
func Decode(text []byte) ([]*Object, error) {
	var objects []*Object
	for decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096); ; {
		obj := &Object{}
		switch err := decoder.Decode(&obj); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case obj != nil && obj.Object != nil:
			objects = append(objects, obj)
		}
	}
}

// DecodeFile is Decode for a file.
func DecodeFile(path string) ([]*Object, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(text)
}

// For returns the client for obj's resource and namespace.
func (c *Cluster) For(obj *Object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return c.Dynamic.Resource(resource).Namespace(obj.GetNamespace())
}

// Create makes an object, status included, as its controller would have left it.
func (c *Cluster) Create(ctx context.Context, obj *Object) (*Object, error) {
	created, err := c.For(obj).Create(ctx, obj, metav1.CreateOptions{})
	if err == nil && obj.Object["status"] != nil && obj.GetKind() != "CustomResourceDefinition" {
		created, err = c.SetStatus(ctx, created, obj)
	}
	if err != nil {
		return nil, fmt.Errorf("creating %s %s: %w", obj.GetKind(), obj.GetName(), err)
	}
	return created, nil
}

// SetStatus gives an existing object the status of another, with or without a status subresource.
func (c *Cluster) SetStatus(ctx context.Context, existing, like *Object) (*Object, error) {
	changed := existing.DeepCopy()
	changed.Object["status"] = like.Object["status"]
	for {
		updated, err := c.For(changed).UpdateStatus(ctx, changed, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			if equalJSON(existing.Object["status"], like.Object["status"]) {
				return existing, nil // A write could find it already deleted.
			}
			updated, err = c.For(changed).Update(ctx, changed, metav1.UpdateOptions{})
		}
		if !apierrors.IsConflict(err) {
			return updated, err
		}
		// ttlgc may be parking its TTL.
		latest, getErr := c.For(changed).Get(ctx, changed.GetName(), metav1.GetOptions{})
		if getErr != nil || latest.GetUID() != existing.GetUID() {
			return nil, errors.Join(err, getErr)
		}
		changed = latest
		changed.Object["status"] = like.Object["status"]
	}
}

func equalJSON(a, b any) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

// Exists reports whether the very object, by UID, is still there. An unanswered request counts as yes.
func (c *Cluster) Exists(ctx context.Context, obj *Object) bool {
	found, err := c.For(obj).Get(ctx, obj.GetName(), metav1.GetOptions{})
	return err == nil && found.GetUID() == obj.GetUID() || err != nil && !apierrors.IsNotFound(err)
}

// InstallCRDs creates CRDs and waits until they are served.
func (c *Cluster) InstallCRDs(ctx context.Context, crds ...*Object) error {
	for _, crd := range crds {
		if _, err := c.Create(ctx, crd); err != nil {
			return err
		}
	}
	for _, crd := range crds {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		plural, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "plural")
		versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
		version := group + "/" + versions.([]any)[0].(map[string]any)["name"].(string)
		err := Poll(ctx, time.Minute, func() bool {
			var served metav1.APIResourceList
			err := c.REST.Get().AbsPath("/apis", version).Do(ctx).Into(&served)
			return err == nil && slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == plural }) &&
				c.REST.Get().AbsPath("/apis", version, plural).Do(ctx).Error() == nil
		})
		if err != nil {
			return fmt.Errorf("waiting for CRD %s: %w", crd.GetName(), err)
		}
	}
	return nil
}

// TimeCascade measures how long Kubernetes' garbage collector takes over the delete
// of a ConfigMap that owns another.
func (c *Cluster) TimeCascade(ctx context.Context, propagation metav1.DeletionPropagation) (time.Duration, error) {
	configMaps := c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(metav1.NamespaceDefault)
	obj := &Object{}
	obj.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	obj.SetGenerateName("cascade-")
	owner, err := configMaps.Create(ctx, obj, metav1.CreateOptions{})
	if err != nil {
		return 0, err
	}
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	dependent, err := configMaps.Create(ctx, obj, metav1.CreateOptions{})
	if err != nil {
		return 0, err
	}
	started := time.Now()
	if err := configMaps.Delete(ctx, owner.GetName(), metav1.DeleteOptions{PropagationPolicy: &propagation}); err != nil {
		return 0, err
	}
	err = Poll(ctx, 10*time.Minute, func() bool {
		return !slices.ContainsFunc([]string{owner.GetName(), dependent.GetName()}, func(name string) bool {
			_, err := configMaps.Get(ctx, name, metav1.GetOptions{})
			return !apierrors.IsNotFound(err)
		})
	})
	return time.Since(started), err
}
