package main

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/informers"
)

// tree is the shape of a finished run: an object, and all that it owns.
type tree struct {
	object   workload.Builder
	children []tree
}

func owning(object workload.Builder, copies int, child tree) tree {
	t := tree{object: object}
	for range copies {
		t.children = append(t.children, child)
	}
	return t
}

func finishedPod() tree { return tree{object: ordinaryPod("")} }

func jobOf(pods int) tree { return owning(ordinaryJob("").NativeTTL(0), pods, finishedPod()) }

// chainsFinalizer is removed by the observer as soon as it sees the object terminating.
const chainsFinalizer = "chains.tekton.dev/pipelinerun"

func pipelineRun(finalized bool) tree {
	run, task := workload.New("PipelineRun", "").TTL("0"), workload.New("TaskRun", "")
	if finalized {
		run, task = run.Finalizer(chainsFinalizer), task.Finalizer(chainsFinalizer)
	}
	return owning(run, 3, owning(task, 1, finishedPod()))
}

func jobSet() tree {
	return owning(workload.New("JobSet", "").TTL("0"), 1, owning(ordinaryJob(""), 32, finishedPod()))
}

func jobWithConfigMaps() tree {
	job, configMap := jobOf(1), tree{object: workload.ConfigMap("")}
	job.children = append(job.children, configMap, configMap)
	return job
}

func jobWithPendingPods() tree {
	return owning(ordinaryJob("").NativeTTL(0), 4, tree{object: ordinaryPod("").With("status: null")})
}

func ownerOfAPod(kindID string) tree {
	return owning(workload.New(kindID, "").TTL("0"), 1, finishedPod())
}

// size is the number of objects in one run.
func (t tree) size() int {
	size := 1
	for _, child := range t.children {
		size += child.size()
	}
	return size
}

// resources lists those of the run, its topmost object's first.
func (t tree) resources() []informers.Resource {
	kind := t.object.Object().GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	all := []informers.Resource{{GroupVersionResource: resource, Kind: kind.Kind, Namespaced: true}}
	for _, child := range t.children {
		for _, resource := range child.resources() {
			if !slices.Contains(all, resource) {
				all = append(all, resource)
			}
		}
	}
	return all
}

// load creates a Namespace of runs, named run-00000 and so on.
func (a *arena) load(ctx context.Context, namespace string, runs int, shape func(i int) tree) error {
	if _, err := a.Create(ctx, workload.Namespace(namespace, "")); err != nil {
		return err
	}
	loading, ctx := errgroup.WithContext(ctx)
	loading.SetLimit(8)
	for i := range runs {
		loading.Go(func() error { return a.createTree(ctx, namespace, runName(i), shape(i)) })
	}
	return loading.Wait()
}

// runName gives names of one length, which loadCopies needs.
func runName(i int) string { return fmt.Sprintf("run-%05d", i) }

func childName(owner string, i int) string { return fmt.Sprint(owner, "-", i) }

func each(t tree) func(int) tree { return func(int) tree { return t } }

func (a *arena) createTree(ctx context.Context, namespace, name string, t tree, owners ...*cluster.Object) error {
	obj := t.object.In(namespace).OwnedBy(owners...).Object()
	obj.SetName(name)
	created, err := a.Create(ctx, obj)
	for i := 0; i < len(t.children) && err == nil; i++ {
		err = a.createTree(ctx, namespace, childName(name, i), t.children[i], created)
	}
	return err
}
