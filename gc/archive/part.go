package archive

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// partsFolder lies beside the namespaces' folders, so that one list shows which of them have any. No Namespace can have this name.
const partsFolder = formatFolder + "/_parts"

// Part is a file with what was captured of one descendant before its run had a record. It is a ZIP in the form of a record.
type Part struct {
	record.Scope
	RunUID, ObjectUID string
	// Last says that the object has ended, and that this part and the earlier ones have all its logs.
	Last    bool
	Written time.Time // It is by the writer's clock, and tells the parts of one object apart.
}

func partsOf(namespace string) string {
	if namespace == "" {
		return partsFolder + "/" + clusterFolder
	}
	return partsFolder + "/" + segment.Name(namespace)
}

func (p Part) name() string {
	stage := "more"
	if p.Last {
		stage = "last"
	}
	return strings.Join([]string{
		segment.UID(p.RunUID), segment.UID(p.ObjectUID), strconv.FormatInt(p.Written.UnixNano(), 10), stage,
		segment.UID(cmp.Or(p.UID, "cluster")),
	}, "_") + ".zip"
}

func (p Part) path() string { return partsOf(p.Namespace) + "/" + p.name() }

func parsePart(namespace, name string) (Part, bool) {
	fields := strings.Split(strings.TrimSuffix(name, ".zip"), "_")
	if len(fields) != 5 {
		return Part{}, false
	}
	written, _ := strconv.ParseInt(fields[2], 10, 64)
	p := Part{RunUID: fields[0], ObjectUID: fields[1], Written: time.Unix(0, written), Last: fields[3] == "last"}
	if namespace != "" {
		p.Scope = record.Scope{Namespace: namespace, UID: fields[4]}
	}
	return p, p.name() == name
}

// SavePart writes a draft that has one object of a run. The draft's identity needs no outcome and no finish.
func (a *Archive) SavePart(ctx context.Context, d *draft.Draft, objectUID string, last bool) (Part, error) {
	w, err := d.WritePart()
	if err != nil {
		return Part{}, err
	}
	defer w.Close()
	p := Part{Scope: w.Record.Scope(), RunUID: w.Record.UID, ObjectUID: objectUID, Last: last, Written: time.Unix(0, time.Now().UnixNano())}
	return p, a.unlessForgotten(ctx, KeyOf(w.Record.Identity), func() error { return a.putConfirmed(ctx, p.path(), w.Content()) })
}

// NamespacesWithParts lists those that may have any. Cluster-scoped runs are under the empty name.
func (a *Archive) NamespacesWithParts(ctx context.Context) ([]string, error) {
	return a.namespacesIn(ctx, partsFolder)
}

// Parts lists those of the runs in a namespace.
func (a *Archive) Parts(ctx context.Context, namespace string) iter.Seq2[Part, error] {
	return func(yield func(Part, error) bool) {
		for file, err := range a.store.List(ctx, partsOf(namespace), store.ListOptions{}) {
			if p, ours := parsePart(namespace, file.Name); (err != nil || ours) && !yield(p, err) {
				return
			}
		}
	}
}

// RemovePart succeeds for one that is gone already.
func (a *Archive) RemovePart(ctx context.Context, p Part) error { return a.store.Remove(ctx, p.path()) }

// HasRecordFor reports whether the run that a part belongs to has a record, and gives its resource.
func (a *Archive) HasRecordFor(ctx context.Context, p Part) (resource string, found bool, _ error) {
	o, err := recordzip.Open(ctx, a.store, p.path())
	if err != nil {
		return "", false, err
	}
	defer o.Close()
	run := KeyOf(o.Record.Identity)
	for key, err := range a.byName(ctx, run.scope, run.resource, run.name+"_") {
		if err != nil || key.uid == run.uid {
			return o.Record.Resource, err == nil, err
		}
	}
	return o.Record.Resource, false, nil
}

// AddParts adds them to a draft. One that is missing or damaged becomes a gap.
func (a *Archive) AddParts(ctx context.Context, d *draft.Draft, parts []Part) error {
	// The oldest come first, so that objects are listed in the order in which they ran.
	parts = slices.SortedFunc(slices.Values(parts), func(a, b Part) int { return a.Written.Compare(b.Written) })
	objectUIDs := make([]string, len(parts))
	for i, p := range parts {
		objectUIDs[i] = p.ObjectUID
	}
	return d.AddParts(objectUIDs, func(yield func(*recordzip.File, error) bool) {
		for batch := range slices.Chunk(parts, readsAtOnce) {
			all, err := a.openParts(ctx, batch)
			goesOn := true
			for _, file := range all {
				if goesOn = goesOn && yield(file, err); file != nil {
					_ = file.Close()
				}
			}
			if !goesOn {
				return
			}
		}
	})
}

// openParts gives nil for each that cannot be had. The others must be closed, even after an error.
func (a *Archive) openParts(ctx context.Context, parts []Part) ([]*recordzip.File, error) {
	all := make([]*recordzip.File, len(parts))
	var opening errgroup.Group
	for i, p := range parts {
		opening.Go(func() error {
			o, err := recordzip.Open(ctx, a.store, p.path())
			if errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged) || errors.Is(err, ErrFrozen) {
				return nil
			}
			all[i] = o
			return err
		})
	}
	return all, opening.Wait()
}
