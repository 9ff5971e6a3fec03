package records

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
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
func EachObject(ctx context.Context, source Source, run *record.Run, each func(resource string, manifest map[string]any)) error {
	decode := func(manifest record.Manifest) error {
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
	const podResource = "pods"
	pods := Pods{uids: map[string]bool{}, names: map[string]bool{}}
	if named.Resource == podResource {
		for _, c := range run.Containers {
			if named.Matches(podResource, c.Pod) {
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
		if obj.Resource == podResource {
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
