package forget

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// addRelatives adds the other records that hold the logs of the chosen runs: those of their descendants, as after these were orphaned,
// and those of the runs that they are descendants of. It makes one search for each kind, however many runs there are.
func (o *options) addRelatives(ctx context.Context, chosen *selection) error {
	named, partOf := maps.Clone(chosen.byUID), map[string]*subject{}
	own, descendants, since := patterns{}, patterns{}, time.Now()
	for _, one := range chosen.subjects {
		whole := o.whole(ctx, one.Run)
		for _, obj := range descendantsOf(whole) {
			partOf[obj.UID] = one
			descendants.add(obj.Resource, obj.Name)
		}
		own.add(one.Resource, one.Name)
		since = slices.MinFunc([]time.Time{since, startOf(whole)}, time.Time.Compare)
	}
	for _, resource := range slices.Sorted(maps.Keys(own)) {
		runs, err := o.find(ctx, archive.Filter{Descendant: archive.Named{Resource: resource, Name: own[resource]}, Since: since})
		if err != nil {
			return err
		}
		for _, run := range runs {
			for _, obj := range descendantsOf(o.whole(ctx, run)) {
				if named[obj.UID] != nil {
					chosen.add(run, wholeRun(obj.Resource, obj.Name, &run))
				}
			}
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(descendants)) {
		runs, err := o.find(ctx, archive.Filter{Resource: resource, Name: descendants[resource], Since: since})
		if err != nil {
			return err
		}
		for _, run := range runs {
			if owner := partOf[run.UID]; owner != nil {
				chosen.add(run, fmt.Sprintf("%s is part of %s, so its own record goes too.", records.Name(&run), owner))
			}
		}
	}
	return ctx.Err()
}

// patterns has for each resource one name, or else a start with a * that several names share.
type patterns map[string]string

func (p patterns) add(resource, name string) {
	if start, _, isCut := strings.Cut(name, "~"); isCut { // A record that cannot be read gives only the start of a long name.
		name = start + "*"
	}
	if known, found := p[resource]; found && known != name {
		start := strings.TrimSuffix(known, "*")
		for !strings.HasPrefix(name, start) {
			start = start[:len(start)-1]
		}
		name = start + "*"
	}
	p[resource] = name
}

// descendantsOf has a Pod again for each of its containers, since a record can have the logs of one without its manifest.
func descendantsOf(run *record.Run) []record.Object {
	all := slices.Clone(run.Objects)
	for _, c := range run.Containers {
		all = append(all, record.Object{Resource: kinds.PodResource, Name: c.Pod, UID: c.PodUID})
	}
	return slices.DeleteFunc(all, func(obj record.Object) bool { return obj.UID == run.UID || obj.UID == "" })
}

// startOf is a time before which no relative of a run can have finished. It allows for clocks that differ, and is zero if unknown.
func startOf(run *record.Run) time.Time {
	if run.CreatedAt.IsZero() {
		return time.Time{}
	}
	return slices.MinFunc([]time.Time{run.CreatedAt, run.FinishedAt}, time.Time.Compare).Add(-24 * time.Hour)
}

func (o *options) find(ctx context.Context, filter archive.Filter) ([]record.Run, error) {
	search := *o.search
	search.Filter, search.OnlyRuns = filter, true
	runs, _, err := search.List(ctx, 0)
	return runs, err
}

// whole gives a run as it is if it has no record that can be read, since a damaged one must be removable too.
func (o *options) whole(ctx context.Context, run record.Run) *record.Run {
	if run.FinishedAt.IsZero() || ctx.Err() != nil {
		return &run
	}
	const doubt = "cannot tell which other records hold the logs of %s: %v"
	whole, err := o.search.Get(ctx, run)
	if err != nil {
		o.streams.Warnf(doubt, records.Name(&run), err)
		return &run
	}
	for _, gap := range whole.Gaps {
		if strings.HasPrefix(gap, "you may not read ") && !strings.HasPrefix(gap, "you may not read events ") {
			o.streams.Warnf(doubt, records.Name(&run), gap)
		}
	}
	return whole
}
