package forget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// subject is one object that is to be forgotten.
type subject struct {
	record.Run                   // It is the newest record that was found, or only an identity if there is none yet.
	outcomes   map[string]string // The key is the ID of a record that was found.
	why        string            // It is a sentence, unless the user has named the object itself.

	removal archive.Removal // It is what the dry run has found.
	live    *liveObject
	doubt   error // It says why the object cannot be read, or opted out.
}

func (s *subject) String() string { return records.Name(&s.Run) }

func (s *subject) shortUID() string { return s.UID[:min(len(s.UID), records.ShortUID)] }

func (s *subject) needsOptOut() bool { return s.live != nil && !marks.OptsOutOfArchive(s.live) }

// selection has each object once, in the order in which they were found.
type selection struct {
	subjects []*subject
	byUID    map[string]*subject
}

func (s *selection) add(run record.Run, why string) {
	if s.byUID[run.UID] == nil {
		s.byUID[run.UID] = &subject{Run: run, outcomes: map[string]string{}, why: why}
		s.subjects = append(s.subjects, s.byUID[run.UID])
	}
	s.byUID[run.UID].outcomes[run.ID] = run.Outcome
}

// choose finds the runs that the user means, and then the other records that hold the same logs.
func (o *options) choose(ctx context.Context) ([]*subject, error) {
	asked, filter, chosen := o.search.String(), o.search.Filter, &selection{byUID: map[string]*subject{}}
	namesOne := o.search.NamesOne()
	runs, _, err := o.search.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	held := o.search.Filter.Descendant
	for _, run := range runs {
		chosen.add(run, wholeRun(held.Resource, held.Name, &run))
	}
	if o.search.Filter = filter; namesOne {
		if err := o.addUnrecorded(ctx, chosen); err != nil {
			return nil, err
		}
	}
	if len(chosen.subjects) == 0 {
		return nil, fmt.Errorf("%s: %w%s", asked, records.ErrNoRecord, o.search.Caveat())
	}
	if err := o.refuseSeveral(asked, chosen.subjects); err != nil {
		return nil, err
	}
	if held == (archive.Named{}) {
		named := slices.Clone(chosen.subjects)
		if err := cmp.Or(o.addHolders(ctx, chosen, named), o.addDescendants(ctx, chosen, named)); err != nil {
			return nil, fmt.Errorf("looking for other records with the same logs: %w", err)
		}
	}
	return chosen.subjects, nil
}

// wholeRun is empty without a descendant.
func wholeRun(resource, name string, run *record.Run) string {
	if resource == "" {
		return ""
	}
	return fmt.Sprintf("%s/%s is part of %s, so that whole run's record goes.", resource, name, records.Name(run))
}

// addUnrecorded adds the run that has the name now, or has a descendant of that name. It may have only parts so far.
func (o *options) addUnrecorded(ctx context.Context, chosen *selection) error {
	f := o.search.Filter
	isNarrowed := f.Outcome != "" || f.Labels != nil || !f.Since.IsZero() || !f.Before.IsZero()
	if isElsewhere := o.archive.ClusterGone != nil || o.archive.NamespaceUID != ""; isNarrowed || isElsewhere {
		return nil
	}
	named, err := o.get(ctx, f.Resource, o.search.Namespace, f.Name)
	live := named
	if named != nil {
		if recorded := chosen.byUID[string(named.GetUID())]; recorded != nil {
			recorded.Name = named.GetName() // A record that cannot be read gives only the start of a long one.
			return nil
		}
		live, err = o.runOf(ctx, named)
	}
	if err != nil {
		o.streams.Warnf("cannot look for a run of that name that has no record yet: %v", err)
	}
	if live == nil || chosen.byUID[string(live.GetUID())] != nil || !strings.HasPrefix(string(live.GetUID()), f.UID) {
		return nil
	}
	id := record.Identity{Resource: live.resource(), Namespace: live.GetNamespace(), Name: live.GetName(), UID: string(live.GetUID())}
	run := record.Run{ID: archive.IDOf(id), Record: record.Record{Identity: id, Kind: live.api.Kind}}
	if marks.OptsOutOfArchive(live) { // It has been forgotten before, or was never saved.
		if left, err := o.search.Forget(ctx, &run, true); err != nil || len(left.Records)+left.Parts == 0 {
			return err
		}
	}
	why := ""
	if live != named {
		why = wholeRun(f.Resource, f.Name, &run)
	}
	chosen.add(run, why)
	return nil
}

func (o *options) refuseSeveral(asked string, subjects []*subject) error {
	const mostShown = 20
	scopes := map[string]string{}
	for _, one := range subjects {
		first := cmp.Or(scopes[one.Namespace], one.NamespaceUID)
		if scopes[one.Namespace] = first; cmp.Or(one.NamespaceUID, first) != first && o.archive.NamespaceUID == "" {
			return fmt.Errorf("several Namespaces named %s have such records, among them %s and %s; choose with --namespace-uid",
				one.Namespace, first, one.NamespaceUID)
		}
	}
	if len(subjects) == 1 || o.all {
		return nil
	}
	table := cli.NewTable(o.streams.Out)
	table.Row("NAME", "UID", "FINISHED", "OUTCOME")
	for _, one := range subjects[:min(len(subjects), mostShown)] {
		table.Row(one, one.shortUID(), cmp.Or(cli.Date(one.FinishedAt), "(no record yet)"), one.Outcome)
	}
	return errors.Join(table.Flush(),
		fmt.Errorf("%s: %d runs match, and nothing was removed; choose one with --uid, or add --all", asked, len(subjects)))
}

// addHolders adds the runs that have one of the named among their descendants, though that has a record of its own.
func (o *options) addHolders(ctx context.Context, chosen *selection, named []*subject) error {
	f := o.search.Filter
	if f.Name == "" {
		return nil
	}
	isNamed, since := map[string]bool{}, time.Now()
	for _, one := range named {
		isNamed[one.UID] = true
		if start := startOf(&one.Run); start.Before(since) {
			since = start
		}
	}
	runs, err := o.find(ctx, archive.Filter{Descendant: archive.Named{Resource: f.Resource, Name: f.Name}, Since: since})
	if err != nil {
		return err
	}
	for _, run := range runs {
		whole, err := o.whole(ctx, run)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(whole.Objects, func(obj record.Object) bool { return isNamed[obj.UID] }); i >= 0 {
			chosen.add(run, wholeRun(f.Resource, whole.Objects[i].Name, &run))
		}
	}
	return nil
}

// addDescendants adds those that have a record of their own as well, as after they were orphaned. It makes one search for each kind.
func (o *options) addDescendants(ctx context.Context, chosen *selection, named []*subject) error {
	for _, one := range named {
		whole, err := o.whole(ctx, one.Run)
		if err != nil {
			return err
		}
		isOwn, prefixes := map[string]bool{}, map[string]string{}
		for _, obj := range whole.Objects {
			if obj.UID == one.UID {
				continue
			}
			prefix, known := prefixes[obj.Resource]
			if !known {
				prefix = obj.Name
			}
			for !strings.HasPrefix(obj.Name, prefix) {
				prefix = prefix[:len(prefix)-1]
			}
			isOwn[obj.UID], prefixes[obj.Resource] = true, prefix
		}
		for _, resource := range slices.Sorted(maps.Keys(prefixes)) {
			runs, err := o.find(ctx, archive.Filter{Resource: resource, Name: prefixes[resource] + "*", Since: startOf(whole)})
			if err != nil {
				return err
			}
			for _, run := range runs {
				if isOwn[run.UID] {
					chosen.add(run, fmt.Sprintf("%s is part of %s, so its own record goes too.", records.Name(&run), one))
				}
			}
		}
	}
	return nil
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

// whole gives a run as it is if it has no record that can be read.
func (o *options) whole(ctx context.Context, run record.Run) (*record.Run, error) {
	if run.Error != "" || run.FinishedAt.IsZero() {
		return &run, nil
	}
	whole, err := o.search.Get(ctx, run)
	if err != nil && ctx.Err() == nil { // A record that is damaged beyond its summary must be removable too.
		o.streams.Warnf("cannot tell which other records hold the logs of %s: %v", records.Name(&run), err)
		return &run, nil
	}
	return whole, err
}
