package forget

import (
	"context"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// liveObject is one that the cluster still has.
type liveObject struct {
	metav1.Object
	api informers.Resource
}

func (l *liveObject) resource() string { return l.api.GroupResource().String() }

// get gives nil if the cluster has nothing of that name.
func (o *options) get(ctx context.Context, resource, namespace, name string) (*liveObject, error) {
	if o.archive.ClusterGone != nil {
		return nil, o.archive.ClusterGone
	}
	api, isServed, err := o.conn.FindResource(ctx, resource)
	if !isServed {
		return nil, err
	}
	obj, err := o.conn.Client.GetWhole(ctx, api, namespace, name)
	if err != nil {
		return nil, informers.IgnoreGone(err)
	}
	return &liveObject{obj, api}, nil
}

// findObject gives nil if that very object is gone.
func (o *options) findObject(ctx context.Context, run *record.Run) (*liveObject, error) {
	if strings.Contains(run.Resource+run.Name, "~") {
		return nil, errors.New("its record cannot be read, and the key has only the start of its name")
	}
	live, err := o.get(ctx, run.Resource, run.Namespace, run.Name)
	if live == nil || string(live.GetUID()) != run.UID {
		return nil, err
	}
	return live, nil
}

// runOf goes up from a descendant to the object whose record it will be in.
func (o *options) runOf(ctx context.Context, live *liveObject) (*liveObject, error) {
	for range verdict.DeepestTree {
		ref := o.search.Judge.GoverningOwner(live)
		if ref == nil {
			break
		}
		owner, err := o.get(ctx, o.search.Judge.ResourceOf(*ref), live.GetNamespace(), ref.Name)
		if err != nil {
			return nil, err
		}
		if owner == nil || owner.GetUID() != ref.UID {
			break
		}
		live = owner
	}
	return live, nil
}

// optOut succeeds if the object has gone meanwhile. The UID keeps the patch from a successor of the same name.
func (o *options) optOut(ctx context.Context, one *subject) error {
	target := cluster.Target{ServedKind: cluster.ServedKind{API: one.live.api}, Namespace: one.Namespace, Name: one.Name}
	failure := o.conn.Patch(ctx, target, verdict.MetadataPatch{
		UID: one.live.GetUID(), Annotations: map[string]*string{marks.ArchiveAnnotation: new("false")},
	})
	if failure != nil {
		if live, err := o.findObject(ctx, &one.Run); live == nil && err == nil {
			one.live, failure = nil, nil
		}
	}
	return failure
}
