package source

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/informers"
)

const patchTimeout = 10 * time.Second

// configMap is all that this package does with one ConfigMap.
type configMap interface {
	read(ctx context.Context) (metav1.Object, error)
	mergePatch(ctx context.Context, patch []byte) error
	// follow returns when ctx ends.
	follow(ctx context.Context, handler informers.Handler[metav1.Object])
}

type clusterConfigMap struct {
	client *informers.Client
	types.NamespacedName
}

func statusMapIn(client *informers.Client, namespace string) clusterConfigMap {
	return clusterConfigMap{client, types.NamespacedName{Namespace: namespace, Name: status.ConfigMapName}}
}

func (m clusterConfigMap) read(ctx context.Context) (metav1.Object, error) {
	obj, _, err := m.client.Get(ctx, informers.ConfigMaps(), m.Namespace, m.Name)
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", m.NamespacedName, err)
	}
	return obj, nil
}

func (m clusterConfigMap) mergePatch(ctx context.Context, patch []byte) error {
	ctx, cancel := context.WithTimeout(ctx, patchTimeout)
	defer cancel()
	return m.client.Patch(ctx, informers.Ref{Resource: informers.ConfigMaps(), Namespace: m.Namespace, Name: m.Name},
		types.MergePatchType, patch)
}

func (m clusterConfigMap) follow(ctx context.Context, handler informers.Handler[metav1.Object]) {
	byName := fields.OneTermEqualSelector("metadata.name", m.Name).String()
	query := informers.Query{Resource: informers.ConfigMaps(), Namespace: m.Namespace, FieldSelector: byName}
	informers.Follow(ctx, m.client, query, handler)
}

// leaseNeverChangedHands says no if the Lease cannot be read.
func leaseNeverChangedHands(ctx context.Context, client *informers.Client, name types.NamespacedName) bool {
	lease, err := client.GetWhole(ctx, informers.Leases(), name.Namespace, name.Name)
	if err != nil {
		return false
	}
	transitions, _, _ := unstructured.NestedInt64(lease.Object, "spec", "leaseTransitions")
	return transitions == 0
}
