package logs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// pickedRun is one run, as the cluster, the archive or both have it.
type pickedRun struct {
	live     lineage
	record   *record.Run
	noRecord error // It says why a finished run has none.
}

func (p pickedRun) summary() *record.Run {
	if p.record != nil {
		return p.record
	}
	return p.live.run().summary()
}

// newestLive has the newest of the cluster's candidates in each state. Any may be nil.
type newestLive struct {
	finished, running lineage
	// tooEarly is running, and is ruled out only because the filters ask about its end.
	tooEarly lineage
}

func sortOut(candidates []lineage, f archive.Filter) (newest newestLive) {
	for _, line := range candidates {
		run, best := line.run().summary(), &newest.finished
		switch asAsked := endedAsAsked(run, f); {
		case !line.isMeant(f), !asAsked && (run.Outcome != "" || line.run().unread):
			continue
		case !asAsked:
			best = &newest.tooEarly
		case run.Outcome == "":
			best = &newest.running
		}
		if *best == nil || isNewer(run, best.run().summary()) {
			*best = line
		}
	}
	return newest
}

// isNewer goes by the finish, as the archive does, and by the start if one is still running. In a tie the first is newer.
func isNewer(run, other *record.Run) bool {
	order := cmp.Or(run.CreatedAt, run.FinishedAt).Compare(cmp.Or(other.CreatedAt, other.FinishedAt))
	if run.Outcome != "" && other.Outcome != "" {
		order = cmp.Or(cmp.Compare(run.FinishedAt.Unix(), other.FinishedAt.Unix()), order)
	}
	return order >= 0
}

// pick takes the newest run that the search means, whether or not it has finished or has a record.
func (o *logsOptions) pick(ctx context.Context, search *records.Search) (picked pickedRun, err error) {
	inCluster := newLiveRuns(o.streams, o.conn, o.archive, search)
	candidates := inCluster.candidates(ctx)
	live := sortOut(candidates, search.Filter)
	search.OnlyRuns = hasRun(candidates) || search.NamesOne() && live.tooEarly != nil
	switch {
	case !search.NamesOne() || len(candidates) > 0 && live.finished == nil && live.running == nil:
		picked, err = o.newestOfBoth(ctx, search, live)
	case len(candidates) > 0:
		picked.live = candidates[0]
	default:
		picked.record, err = new(*search).Newest(ctx)
	}
	if early := live.tooEarly; early != nil && (err != nil || isNewer(early.run().summary(), picked.summary())) {
		o.streams.Warnf("%s has not finished, so the filters rule it out", records.Name(early.run().summary()))
	}
	if err != nil {
		return picked, err
	}
	if picked.live == nil {
		picked.live = inCluster.of(ctx, picked.record)
	} else if picked.record, picked.noRecord = recordOf(ctx, *search, picked.live); picked.noRecord != nil &&
		!records.IsAbsence(picked.noRecord) {
		o.streams.Warnf("the logs of any Pods that are gone are missing, since the record cannot be read: %v", picked.noRecord)
	}
	return picked, nil
}

// newestOfBoth gives either a live run or a record.
func (o *logsOptions) newestOfBoth(ctx context.Context, search *records.Search, live newestLive) (picked pickedRun, _ error) {
	newer := *search
	if picked.live = live.finished; live.finished != nil { // The archive need not look further back.
		newer.Filter.Since = live.finished.run().summary().FinishedAt
	} else if live.running != nil {
		newer.Filter.Since = live.running.run().created
	}
	switch saved, _, err := newer.First(ctx); {
	case err == nil && (picked.live == nil || !isNewer(picked.summary(), saved)):
		picked = pickedRun{record: saved}
	case err != nil && live.finished == nil && live.running == nil:
		return picked, err
	case err != nil && !records.IsAbsence(err):
		o.streams.Warnf("cannot tell whether the archive has a newer run: %v", err)
	}
	if live.running != nil && (picked.live == nil && picked.record == nil || isNewer(live.running.run().summary(), picked.summary())) {
		picked = pickedRun{live: live.running}
	}
	var err error
	if picked.record != nil {
		picked.record, err = search.Get(ctx, *picked.record)
	}
	return picked, err
}

// recordOf looks only under the names of a live object's owners and its own, which is quick. A run that goes on has no record yet.
func recordOf(ctx context.Context, search records.Search, line lineage) (_ *record.Run, err error) {
	search.OnlyRuns = true
	for i := len(line) - 1; i >= 0; i-- {
		obj := line[i]
		if obj.Outcome == "" && !obj.unread {
			continue
		}
		search.Filter = archive.Filter{Resource: obj.resource(), Name: obj.name, UID: string(obj.uid), Since: obj.earliestRecord()}
		found, _, failure := search.First(ctx)
		if failure == nil {
			return search.Get(ctx, *found)
		}
		err = cmp.Or(err, failure)
	}
	return nil, err
}

// sayWhich is silent if the user has named the run itself, and nothing else.
func (o *logsOptions) sayWhich(search *records.Search, picked pickedRun, isPart bool) {
	f, run := search.Filter, picked.summary()
	lead, state := "The newest match is", run.Outcome+" "+cli.Date(run.FinishedAt)+", "
	switch {
	case isPart:
		lead = fmt.Sprintf("%s/%s is part of", f.Resource, f.Name)
	case search.NamesOne() && f.Labels == nil && !asksAboutTheEnd(f):
		return
	}
	if run.Outcome == "" && picked.live.run().unread {
		state = ""
	} else if run.Outcome == "" {
		state = "not finished, "
	}
	text := fmt.Sprintf("%s %s (%sUID %.*s).", lead, records.Name(run), state, records.ShortUID, run.UID)
	fmt.Fprintln(o.streams.ErrOut, escape.Line(text))
}
