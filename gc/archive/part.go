package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
)

// partsFolder lies beside the namespaces' folders, so that one list shows which of them have any. No Namespace can have this name.
const partsFolder = formatFolder + "/_parts"

// Part is a file with what was captured of one descendant before its run had a record. It is a ZIP in the form of a record.
type Part struct {
	Scope
	RunUID, ObjectUID string
	// Last says that the object has ended, and that this part and the earlier ones have all its logs.
	Last    bool
	Written time.Time // It is by the writer's clock, and tells the parts of one object apart.
}

func partsOf(namespace string) string {
	if namespace == "" {
		return partsFolder + "/" + clusterFolder
	}
	return partsFolder + "/" + segment(namespace, longestName)
}

func (p Part) name() string {
	stage := "more"
	if p.Last {
		stage = "last"
	}
	return strings.Join([]string{
		segment(p.RunUID, longestUID), segment(p.ObjectUID, longestUID), strconv.FormatInt(p.Written.UnixNano(), 10), stage,
		segment(cmp.Or(p.UID, "cluster"), longestUID),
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
		p.Scope = Scope{namespace, fields[4]}
	}
	return p, p.name() == name
}

// SavePart writes a draft that has one object of a run. The draft's identity needs no outcome and no finish.
func (a *Archive) SavePart(ctx context.Context, d *Draft, objectUID string, last bool) (Part, error) {
	w, err := d.write(true)
	if err != nil {
		return Part{}, err
	}
	defer w.out.Close()
	p := Part{Scope: d.record.Scope(), RunUID: d.record.UID, ObjectUID: objectUID, Last: last, Written: time.Unix(0, time.Now().UnixNano())}
	return p, a.unlessForgotten(ctx, d.record.Key(), func() error { return a.putConfirmed(ctx, p.path(), w.out.Section(0, w.out.Size())) })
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
	o, err := a.openZIP(ctx, p.path())
	if err != nil {
		return "", false, err
	}
	defer o.Close()
	run := o.record.Key()
	for key, err := range a.byName(ctx, run.scope, run.resource, run.name+"_") {
		if err != nil || key.uid == run.uid {
			return o.record.Resource, err == nil, err
		}
	}
	return o.record.Resource, false, nil
}

// AddParts adds them to a draft. One that is missing or damaged becomes a gap.
func (a *Archive) AddParts(ctx context.Context, d *Draft, parts []Part) error {
	// The oldest come first, so that objects are listed in the order in which they ran.
	parts = slices.SortedFunc(slices.Values(parts), func(a, b Part) int { return a.Written.Compare(b.Written) })
	// Each stands for a log that is yet to come, but the draft has already counted one for each object that it has.
	isExpected, seen := make([]bool, len(parts)), map[string]bool{}
	for i, p := range parts {
		if isExpected[i] = seen[p.ObjectUID] || !d.Has(p.ObjectUID); isExpected[i] {
			d.attempts.expected++
		}
		seen[p.ObjectUID] = true
	}
	defer func() { d.attempts.expected = 0 }()
	unread := 0
	for batch := range slices.Chunk(parts, readsAtOnce) {
		all, err := a.openParts(ctx, batch)
		for _, o := range all {
			if isExpected[0] {
				d.attempts.expected--
			}
			s := &salvage{opened: o}
			if isExpected = isExpected[1:]; o != nil {
				d.addStored(s)
				err = cmp.Or(err, s.failure)
				_ = o.Close()
			}
			if o == nil || s.isDamaged {
				unread++
			}
		}
		if err != nil {
			return fmt.Errorf("reading what was captured of the run: %w", err)
		}
	}
	if unread > 0 {
		d.AddLoss(unread, "files with what was captured of its Pods could not be read back")
	}
	return nil
}

// openParts gives nil for each that cannot be had. The others must be closed, even after an error.
func (a *Archive) openParts(ctx context.Context, parts []Part) ([]*opened, error) {
	all := make([]*opened, len(parts))
	var opening errgroup.Group
	for i, p := range parts {
		opening.Go(func() error {
			o, err := a.openZIP(ctx, p.path())
			if errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged) || errors.Is(err, ErrFrozen) {
				return nil
			}
			all[i] = o
			return err
		})
	}
	return all, opening.Wait()
}
