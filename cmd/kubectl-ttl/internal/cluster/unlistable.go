package cluster

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Unlistable names the watched kinds, and the claims, that the user may not list in one of the namespaces, where "" stands for all.
func (c *Connection) Unlistable(ctx context.Context, judge *verdict.Judge, namespaces ...string) (resources []string) {
	for _, namespace := range namespaces {
		queries := []informers.Query{{Resource: informers.VolumeClaims(), Namespace: namespace}}
		for _, t := range c.EveryKind(judge, namespace) {
			queries = append(queries, t.Query())
		}
		for _, query := range queries {
			if apierrors.IsForbidden(c.Client.Probe(ctx, query)) {
				resources = append(resources, query.Resource.GroupResource().String())
			}
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}
