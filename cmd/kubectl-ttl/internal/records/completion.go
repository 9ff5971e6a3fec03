package records

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

const (
	completionPatience = 3 * time.Second
	// mostCompleted is how many of the newest records are read for their names.
	mostCompleted = 100
)

// complete offers kinds and schedulers, and then the names that the archive has, in either of kubectl's forms.
func (r *Reader) complete(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	r.streams.ErrOut = io.Discard
	ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience+clusterPatience)
	defer cancel()
	if r.open(ctx) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	kind, name, slashed := strings.Cut(typed, "/")
	lead := kind + "/"
	if !slashed && len(args) > 0 && !strings.Contains(args[len(args)-1], "/") {
		kind, name, lead = args[len(args)-1], typed, ""
	} else if !slashed {
		return r.offerKinds(typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	ctx, cancel = context.WithTimeout(ctx, completionPatience)
	defer cancel()
	names, more := r.recordedNames(ctx, kind, name)
	var offers []string
	for _, name := range names {
		offers = append(offers, lead+name)
	}
	if more && len(offers) > 0 { // Otherwise the shell would fill in what only the newest have in common.
		offers = append(offers, typed)
	}
	if r.ClusterGone == nil {
		live, _ := r.conn.CompleteObjects(&r.Selection)(cmd, []string{kind}, name)
		for _, name := range live {
			offers = append(offers, lead+name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(offers))), cobra.ShellCompDirectiveNoFileComp
}

// offerKinds leaves out those that the cluster is known not to serve.
func (r *Reader) offerKinds(typed string) (offers []string) {
	offer := func(resource, kind string, versions []string) {
		if r.ClusterGone == nil {
			if _, served, _ := r.conn.Served.Find(resource, versions...); !served {
				return
			}
		}
		for _, name := range []string{ObjectName(resource, kind, ""), resource + "/"} {
			if strings.HasPrefix(name, typed) {
				offers = append(offers, name)
				return
			}
		}
	}
	for _, kind := range r.judge.Kinds() {
		offer(kind.Resource, kind.Kind, kind.Versions)
	}
	for _, scheduler := range kinds.Schedulers() {
		offer(scheduler.Resource, scheduler.Kind, scheduler.Versions)
	}
	return slices.Compact(slices.Sorted(slices.Values(offers)))
}

// recordedNames gives what it has found when its time is up. It does not look among descendants, which could take long.
func (r *Reader) recordedNames(ctx context.Context, kind, start string) (names []string, more bool) {
	search, err := r.Search(ctx, []string{kind, start + "*"})
	if err != nil {
		return nil, false
	}
	_, more, err = search.pages(ctx, mostCompleted, func(runs []record.Run) error {
		for _, run := range runs {
			if search.Filter.Scheduler == (archive.Named{}) {
				names = append(names, run.Name)
			} else if run.Scheduler != nil {
				names = append(names, run.Scheduler.Name)
			}
		}
		return nil
	})
	// A scheduler's name is any text that was in an owner reference, and a shell may expand what it is offered.
	names = slices.DeleteFunc(names, func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 })
	return names, more || err != nil
}
