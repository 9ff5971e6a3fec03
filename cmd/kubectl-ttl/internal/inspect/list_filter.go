package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// listFilter is the flags of list that go by the verdict.
type listFilter struct {
	states, reasons []string
	grace           bool
	within          string
	horizon         time.Duration
}

func stateNames() []string {
	return cli.AsStrings([]verdict.State{verdict.Unfinished, verdict.Scheduled, verdict.Due, verdict.Terminating, verdict.Kept})
}

func reasonNames() []string { return cli.AsStrings(verdict.Reasons()) }

func (f *listFilter) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.states, "state", nil, "Only these `states`: "+strings.Join(stateNames(), ", "))
	cmd.Flags().StringSliceVar(&f.reasons, "reason", nil, "Only objects kept for these `reasons`, such as no-ttl or hold")
	cmd.Flags().BoolVar(&f.grace, "grace", false, "Only objects that wait in grace")
	cmd.Flags().StringVar(&f.within, "within", "", "Only objects that are due, or will be within this `duration`, such as 24h or 7d")
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(stateNames(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(reasonNames(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *listFilter) check() (err error) {
	if f.within != "" {
		if f.horizon, err = ttl.ParseDuration(f.within); err != nil {
			err = fmt.Errorf("--within %q: %w", f.within, err)
		}
	}
	return errors.Join(err, cli.OneOf("--state", stateNames(), f.states...), cli.OneOf("--reason", reasonNames(), f.reasons...))
}

func (f *listFilter) passes(v verdict.Verdict, now time.Time) bool {
	expiresInTime := v.State != verdict.Terminating && !v.ExpiresAt.IsZero() && !v.ExpiresAt.After(now.Add(f.horizon))
	return (len(f.states) == 0 || slices.Contains(f.states, string(v.State))) &&
		(len(f.reasons) == 0 || slices.Contains(f.reasons, string(v.Reason))) &&
		(!f.grace || v.Grace) && (f.within == "" || expiresInTime)
}

func sortColumns() []string { return []string{"name", "expires", "finished", "ttl", "state"} }

// sortColumn also takes a column as the table's header or the JSON output spells it.
func sortColumn(typed string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(typed), "."), "at")
}

// sortBy keeps the order among equals. What has no value comes last.
func sortBy(eval *snapshot.Evaluator, column string, subjects []*snapshot.Subject) {
	if column == "name" {
		return
	}
	keys := map[*snapshot.Subject]int64{}
	for _, one := range subjects {
		keys[one] = sortKey(column, eval.Verdict(one))
	}
	slices.SortStableFunc(subjects, func(a, b *snapshot.Subject) int { return cmp.Compare(keys[a], keys[b]) })
}

func sortKey(column string, v verdict.Verdict) int64 {
	switch {
	case column == "expires" && !v.ExpiresAt.IsZero():
		return v.ExpiresAt.Unix()
	case column == "finished" && !v.FinishedAt.IsZero():
		return v.FinishedAt.Unix()
	case column == "ttl" && v.HasTTL:
		return int64(v.TTL) - 1 // This sorts the TTL never before a missing one.
	case column == "state":
		return int64(slices.Index(stateNames(), string(v.State)))
	}
	return math.MaxInt64
}
