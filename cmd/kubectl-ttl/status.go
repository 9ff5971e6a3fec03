package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
)

// exitNotWorking is the status command's. Any other error gives 1.
const exitNotWorking = 2

// statusReport is the command's JSON output.
type statusReport struct {
	Working     bool          `json:"working"`
	Problems    []string      `json:"problems"`
	Alive       bool          `json:"alive"`
	Leader      string        `json:"leader,omitempty"`
	Version     string        `json:"version,omitempty"`
	Namespaces  []string      `json:"namespaces,omitempty"`
	Paused      bool          `json:"paused"`
	PausedBy    []string      `json:"pausedBy,omitempty"`
	DryRun      bool          `json:"dryRun"`
	ConfigHash  string        `json:"configHash,omitempty"`
	ConfigValid bool          `json:"configValid"`
	ConfigError string        `json:"configError,omitempty"`
	Approved    bool          `json:"approved"`
	Grace       string        `json:"grace,omitempty"`
	FormerGrace string        `json:"formerGrace,omitempty"` // a longer one, which applies until the config is approved or it has run out
	InGrace     int           `json:"inGrace"`
	GraceEndsAt string        `json:"graceEndsAt,omitempty"`
	NotReady    []string      `json:"notReady,omitempty"`
	Forbidden   []string      `json:"forbidden,omitempty"`
	Unread      []team.Unread `json:"unread,omitempty"`
	Archive     string        `json:"archive"` // off, working, failing, or missing where a rule needs one
}

func newStatusCommand(s *invocation) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether ttlgc is working, and what waits in grace",
		Long: `Say whether ttlgc is working, and what waits in grace.

Exit status:
  0  it is working, be it in a dry run
  1  an error
  2  no leader is alive, deleting is paused, the config is invalid, a kind is not ready, or records cannot be saved`,
		Example: "  kubectl ttl status",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return s.showStatus(cmd.Context(), format) },
	}
	format.addFlag(cmd, "json", "yaml")
	return cmd
}

func (s *invocation) showStatus(ctx context.Context, format outputFormat) error {
	facts, err := s.settledDaemon(ctx)
	if err != nil {
		return err
	}
	report := facts.report(s.now)
	if format.structured() {
		err = format.write(s.out, report)
	} else {
		err = s.printStatus(report)
	}
	if err == nil && !report.Working {
		return exitError{exitNotWorking, errors.New("ttlgc is not working: " + strings.Join(report.Problems, "; "))}
	}
	return err
}

func (f *daemonFacts) report(now time.Time) statusReport {
	daemon := cmp.Or(f.Daemon, &status.Daemon{})
	r := statusReport{
		Problems: []string{}, Alive: f.unknown == nil && f.dead == "",
		Leader: f.leader, Version: daemon.Version, Namespaces: daemon.Namespaces,
		PausedBy: daemon.Pauses, DryRun: daemon.DryRun, ConfigHash: daemon.ConfigHash, ConfigError: daemon.ConfigError,
		InGrace: daemon.InGrace, GraceEndsAt: timestamp(daemon.GraceEnds), NotReady: daemon.NotReady, Forbidden: daemon.Forbidden,
		Unread: daemon.Unread,
	}
	// The ConfigMap itself is newer than any report.
	if hold := marks.HoldsOf(f.configMap).Describe(now); hold != "" && !slices.Contains(r.PausedBy, hold) {
		r.PausedBy = append(r.PausedBy, hold)
	}
	config, refused, _ := f.config()
	if refused != nil {
		r.ConfigError = refused.Error()
	}
	if config != nil {
		r.ConfigHash, r.Approved = cmp.Or(r.ConfigHash, config.Hash()), config.Grace.Approved(now)
		if config.GracePeriod() != 0 {
			r.Grace = config.GracePeriod().String()
		}
		if former, _ := config.Grace.FormerGrace(now); former != 0 {
			r.FormerGrace = former.String()
		}
	}
	switch {
	case daemon.ArchiveFailing:
		r.Archive = "failing"
	case daemon.Archive:
		r.Archive = "working"
	case config != nil && config.Archives():
		r.Archive = "missing"
	default:
		r.Archive = "off"
	}
	r.Paused, r.ConfigValid = len(r.PausedBy) > 0, r.ConfigError == ""
	problem := func(applies bool, text string) {
		if applies {
			r.Problems = append(r.Problems, text)
		}
	}
	problem(f.unknown != nil, fmt.Sprintf("no leader is known (%v)", f.unknown))
	problem(f.dead != "", "no leader is alive ("+f.dead+")")
	problem(r.Paused, "deleting is paused")
	problem(!r.ConfigValid, "the config is invalid")
	problem(r.Alive && len(r.NotReady) > 0, "it cannot watch "+strings.Join(r.NotReady, ", "))
	problem(r.Alive && r.Archive == "failing", "it cannot save to the archive; its log says why")
	problem(r.Alive && r.Archive == "missing", "a rule has archive: true, but the daemon runs without --archive")
	r.Working = len(r.Problems) == 0
	return r
}

func (s *invocation) printStatus(r statusReport) error {
	either := func(condition bool, yes, no string) string { return map[bool]string{true: yes, false: no}[condition] }
	waiting := "none"
	if r.InGrace > 0 {
		waiting = fmt.Sprintf("%s, until %s", count(r.InGrace, "object"), cmp.Or(r.GraceEndsAt, "someone approves"))
	}
	t := newTable(s.out)
	t.row("Leader:", either(r.Alive, strings.TrimSuffix("alive, "+r.Leader, ", "), "NOT alive; what follows is as last reported"))
	t.row("Version:", r.Version)
	t.row("Scope:", cmp.Or(strings.Join(r.Namespaces, ", "), "all namespaces"))
	t.row("Paused:", either(r.Paused, "yes: "+strings.Join(r.PausedBy, "; "), "no"))
	t.row("Dry run:", either(r.DryRun, "yes, so nothing is deleted", "no"))
	t.row("Config:", r.ConfigHash+either(r.Approved, ", approved", "")+
		either(r.ConfigValid, ", valid", " is in force; the latest is INVALID"))
	for line := range strings.Lines(r.ConfigError) {
		t.row(" ", strings.TrimSpace(line))
	}
	t.row("Grace:", cmp.Or(r.Grace, "off")+
		either(r.FormerGrace == "", "", ", but "+r.FormerGrace+" until that has run out or you run `kubectl ttl approve`"))
	t.row("In grace:", waiting)
	if r.InGrace > 0 {
		t.row(" ", "A change, or ttlgc's first start, has made them overdue. `kubectl ttl list -A --grace` names them.")
		t.row(" ", "To delete them now, run `kubectl ttl approve -A`, or `kubectl ttl approve -n NAMESPACE` for your own.")
	}
	t.row("Archive:", r.Archive)
	t.row("Kinds not ready:", cmp.Or(strings.Join(r.NotReady, ", "), "none"))
	if len(r.Forbidden) > 0 {
		t.row("No right to read:", strings.Join(r.Forbidden, ", ")+"; omitRights names them, so their TTLs and holds have no effect")
	}
	for _, unread := range r.Unread {
		t.row("Cannot read:", unread.Resource+either(unread.Namespace == "", "", " in "+unread.Namespace)+
			", so what they could hold is kept: "+unread.Cause)
	}
	return t.Flush()
}
