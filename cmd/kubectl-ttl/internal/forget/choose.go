package forget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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
	runs, _, err := o.search.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	held := o.search.Filter.Descendant
	for _, run := range runs {
		chosen.add(run, wholeRun(held.Resource, held.Name, &run))
	}
	if o.search.Filter = filter; o.looksInCluster() {
		if err := o.addUnrecorded(ctx, chosen); err != nil {
			return nil, err
		}
	}
	if len(chosen.subjects) == 0 {
		return nil, fmt.Errorf("%s: %w%s\nA run that has not finished is found only in the cluster, by its own name and with no filter",
			asked, records.ErrNoRecord, o.search.Caveat())
	}
	if err := o.refuseSeveral(asked, chosen.subjects); err != nil {
		return nil, err
	}
	if held == (archive.Named{}) {
		if err := o.addRelatives(ctx, chosen); err != nil {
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

// looksInCluster reports whether the search can mean a run that has no record yet.
func (o *options) looksInCluster() bool {
	f := o.search.Filter
	isNarrowed := f.Outcome != "" || f.Labels != nil || !f.Since.IsZero() || !f.Before.IsZero()
	return o.search.NamesOne() && !isNarrowed && o.archive.ClusterGone == nil && o.archive.NamespaceUID == ""
}

// addUnrecorded adds the run that has the name now, or has a descendant of that name. It may have only parts so far.
func (o *options) addUnrecorded(ctx context.Context, chosen *selection) error {
	f := o.search.Filter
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
