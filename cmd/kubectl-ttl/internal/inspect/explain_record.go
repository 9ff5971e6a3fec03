package inspect

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/history"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// explainFromRecord is for an object that explain could not read. It returns that error again unless there is a record.
func (o *explainOptions) explainFromRecord(ctx context.Context, args []string, liveErr error) error {
	references, _ := cluster.SplitArguments(args)
	isGone := apierrors.IsNotFound(liveErr) || errors.Is(liveErr, cluster.ErrNotServed)
	if len(references) != 1 || references[0].Name == "" || !isGone && !o.archive.IsDirect() {
		return liveErr
	}
	var run *record.Run
	o.archive.Selection = o.selection
	search, err := o.archive.Search(ctx, args)
	if err == nil && !search.NamesOne() { // A scheduler has no record of its own.
		return liveErr
	}
	if err == nil {
		run, err = search.Newest(ctx)
	}
	switch {
	case !isGone && o.archive.ClusterGone == nil:
		return liveErr
	case err != nil:
		return fmt.Errorf("%w\n%w", liveErr, err)
	case !isGone:
		o.streams.Warnf("the cluster cannot be reached, so this is from the archive alone: %v", o.archive.ClusterGone)
	}
	if !o.format.Structured() {
		history.PrintSummary(ctx, o.streams, o.conn, search, o.archive.ClusterGone, run)
		return nil
	}
	gone := view.Item{
		Resource: run.Resource, Namespace: run.Namespace, Name: run.Name, State: stateGone, Archive: true,
		Outcome: kinds.Outcome(run.Outcome), FinishedAt: cli.Timestamp(run.FinishedAt), Message: escape.Line(history.DescribeDeletion(run)),
	}
	if named := search.Filter.Descendant; named.Name != "" { // The run's outcome and TTL are not its own.
		gone = view.Item{
			Resource: named.Resource, Namespace: run.Namespace, Name: named.Name, State: stateGone, Archive: true,
			Message: escape.Line("It is in the record of " + records.Name(run) + "."),
		}
	} else if note := run.Deletion; note != nil {
		gone.TTL, gone.Source, gone.Rule = note.TTL, ttl.Source(note.Source), note.Rule
	}
	if !isGone {
		gone.Message += " Whether it is still there is unknown, since the cluster cannot be reached."
	}
	return o.format.Write(o.streams.Out, map[string][]view.Item{"items": {gone}})
}

// stateGone is that of an object which only the archive still knows.
const stateGone verdict.State = "gone"
