package records

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// manifestSource reads the manifests of a record's descendants.
type manifestSource interface {
	// Manifests gives those that the caller may read to each, one at a time. An error from each ends it.
	Manifests(ctx context.Context, run *record.Run, each func(record.Manifest) error) error
}

func (d *directRecords) Manifests(ctx context.Context, run *record.Run, each func(record.Manifest) error) error {
	manifests, err := d.store.OpenManifests(ctx, run.Scope(), run.ID)
	if err != nil {
		return d.failed(err)
	}
	defer manifests.Close()
	if manifests.Record().Revision != run.Revision {
		return archiveapi.ErrNewRevision
	}
	return d.failed(manifests.Each(func(string) bool { return true }, each))
}

func (api servedRecords) Manifests(ctx context.Context, run *record.Run, each func(record.Manifest) error) error {
	reply, err := api.request(run).Param(archiveapi.ManifestsParameter, "true").Stream(ctx)
	if err != nil {
		return err
	}
	defer reply.Close()
	return archiveapi.ReadManifests(reply, run.Revision, each)
}

// EachObject gives the run's own object to each, and then its descendants, decoded.
// It also adds to the run's containers what an older record has only in their Pods' manifests.
func EachObject(ctx context.Context, source Source, run *record.Run, each func(resource string, manifest map[string]any)) error {
	older := map[string][]*record.Container{}
	for i, c := range run.Containers {
		if c.PodUID == "" {
			older[c.Pod] = append(older[c.Pod], &run.Containers[i])
		}
	}
	decode := func(manifest record.Manifest) error {
		if containers := older[manifest.Name]; len(containers) > 0 && manifest.Resource == kinds.PodResource {
			addFromManifest(containers, manifest.Content)
		}
		var fields map[string]any
		if err := kjson.UnmarshalCaseSensitivePreserveInts(manifest.Content, &fields); err != nil {
			return fmt.Errorf("%w: the manifest of %s: %w", archive.ErrDamaged, manifest.Name, err)
		}
		each(manifest.Resource, fields)
		return nil
	}
	if err := decode(record.Manifest{Object: record.Object{Resource: run.Resource, Name: run.Name}, Content: run.Manifest}); err != nil {
		return err
	}
	if len(run.Objects) <= 1 {
		return nil
	}
	return source.Manifests(ctx, run, decode)
}

// addFromManifest tells sidecars and evictions, and takes away an exit code that the kubelet made up.
func addFromManifest(containers []*record.Container, manifest []byte) {
	var pod corev1.Pod
	if json.Unmarshal(manifest, &pod) != nil {
		return
	}
	for _, read := range record.ContainersOf(&pod) {
		for _, c := range containers {
			if c.Name != read.Name {
				continue
			}
			if c.Sidecar = read.Sidecar; c.Reason == record.UnknownEnd {
				c.ExitCode = nil
			}
			if !c.Previous && !read.Previous {
				if c.PodReason, c.PodMessage = read.PodReason, read.PodMessage; read.Reason == record.Stopped {
					c.Reason = read.Reason
				}
			}
		}
	}
}

// Pods are some of a run's.
type Pods struct {
	// Unplaced counts the Pods of which the record has only the containers, so that their owners are not known.
	Unplaced int

	uids, names map[string]bool
}

// Has reports whether a container is of one of the Pods.
func (p Pods) Has(c record.Container) bool {
	return p.uids[c.PodUID] || c.PodUID == "" && p.names[c.Pod]
}

// PodsBeneath gives the Pods that some descendants of a run own, at any depth. A Pod that is named stands only for itself.
func PodsBeneath(ctx context.Context, source Source, run *record.Run, named archive.Named) (Pods, error) {
	pods := Pods{uids: map[string]bool{}, names: map[string]bool{}}
	if named.Resource == kinds.PodResource {
		for _, c := range run.Containers {
			if named.Matches(kinds.PodResource, c.Pod) {
				pods.uids[c.PodUID], pods.names[c.Pod] = c.PodUID != "", true
			}
		}
		return pods, nil
	}
	var next []record.Object
	owned, placed := map[string][]record.Object{}, map[string]bool{}
	err := source.Manifests(ctx, run, func(manifest record.Manifest) error {
		var obj metav1.PartialObjectMetadata
		if err := json.Unmarshal(manifest.Content, &obj); err != nil {
			return fmt.Errorf("%w: %s: %w", archive.ErrDamaged, manifest.File, err)
		}
		for _, owner := range obj.OwnerReferences {
			owned[string(owner.UID)] = append(owned[string(owner.UID)], manifest.Object)
		}
		if placed[manifest.UID] = true; named.Matches(manifest.Resource, manifest.Name) {
			next = append(next, manifest.Object)
		}
		return nil
	})
	for i := 0; i < len(next); i++ {
		obj := next[i]
		if obj.Resource == kinds.PodResource {
			pods.uids[obj.UID], pods.names[obj.Name] = true, true
		}
		next = append(next, owned[obj.UID]...)
		delete(owned, obj.UID) // Owners can form a ring.
	}
	for _, c := range run.Containers {
		if c.PodUID != "" && c.PodUID != run.UID && !placed[c.PodUID] {
			pods.Unplaced, placed[c.PodUID] = pods.Unplaced+1, true
		}
	}
	return pods, err
}
