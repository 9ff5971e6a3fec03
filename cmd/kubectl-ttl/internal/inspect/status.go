package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
)

// exitNotWorking is the exit status for a daemon that is not working. Any other error gives 1.
const exitNotWorking = 2

// statusReport is the command's JSON output.
type statusReport struct {
	Working     bool            `json:"working"`
	Problems    []string        `json:"problems"`
	Alive       bool            `json:"alive"`
	Leader      string          `json:"leader,omitempty"`
	Version     string          `json:"version,omitempty"`
	Namespaces  []string        `json:"namespaces,omitempty"`
	Paused      bool            `json:"paused"`
	PausedBy    []string        `json:"pausedBy,omitempty"`
	DryRun      bool            `json:"dryRun"`
	ConfigHash  string          `json:"configHash,omitempty"`
	ConfigValid bool            `json:"configValid"`
	ConfigError string          `json:"configError,omitempty"`
	Approved    bool            `json:"approved"`
	Grace       string          `json:"grace,omitempty"`
	FormerGrace string          `json:"formerGrace,omitempty"` // This longer grace applies until approval, or until it has run out.
	InGrace     int             `json:"inGrace"`
	GraceEndsAt string          `json:"graceEndsAt,omitempty"`
	NotReady    []string        `json:"notReady,omitempty"`
	Forbidden   []string        `json:"forbidden,omitempty"`
	Unread      []team.Unread   `json:"unread,omitempty"`
	Backlog     *status.Backlog `json:"backlog,omitempty"`
	archiveReport

	unknown bool // Nothing says whether a leader is alive.
}

type statusOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection

	format cli.Format
}

func newStatusCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &statusOptions{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether ttlgc is working, what waits or is stuck, and what is saved",
		Long: `Say whether ttlgc is working, what waits or is stuck, and what is saved.

Exit status:
  0  it is working, be it in a dry run
  1  an error, or it is not installed
  2  no leader is alive, deleting is paused, the config is invalid, a kind is not ready,
     records cannot be saved, no rule uses the archive, or the archive's API is down`,
		Example: "  kubectl ttl status",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	o.format.AddFlag(cmd, "json", "yaml")
	return cmd
}

func (o *statusOptions) run(ctx context.Context) error {
	facts, err := o.conn.SettledDaemon(ctx)
	if apierrors.IsNotFound(err) {
		return o.explainAbsence(ctx, err)
	}
	if err != nil {
		return err
	}
	report := newStatusReport(facts, askArchiveAPI(ctx, o.conn.Client), o.conn.Now)
	if o.format.Structured() {
		err = o.format.Write(o.streams.Out, report)
	} else {
		err = o.print(report)
	}
	if err == nil && !report.Working {
		return cli.WithExitStatus(exitNotWorking, errors.New("ttlgc is not working: "+strings.Join(report.Problems, "; ")))
	}
	return err
}

func newStatusReport(f *cluster.DaemonFacts, api apiReport, now time.Time) statusReport {
	daemon := cmp.Or(f.Daemon, &status.Daemon{})
	r := statusReport{
		Problems: []string{}, Alive: f.WhyUnknown == nil && f.WhyDead == "", unknown: f.WhyUnknown != nil,
		Leader: f.Leader, Version: daemon.Version, Namespaces: daemon.Namespaces,
		PausedBy: daemon.Pauses, DryRun: daemon.DryRun, ConfigHash: daemon.ConfigHash, ConfigError: daemon.ConfigError,
		InGrace: daemon.InGrace, GraceEndsAt: cli.Timestamp(daemon.GraceEnds), NotReady: daemon.NotReady, Forbidden: daemon.Forbidden,
		Unread: daemon.Unread, Backlog: daemon.Backlog,
	}
	// The ConfigMap itself is newer than any report.
	if hold := marks.HoldsOf(f.ConfigMap).Describe(now); hold != "" && !slices.Contains(r.PausedBy, hold) {
		r.PausedBy = append(r.PausedBy, hold)
	}
	judge, refused, _ := f.Config()
	if refused != nil {
		r.ConfigError = refused.Error()
	}
	if judge != nil {
		r.ConfigHash, r.Approved = cmp.Or(r.ConfigHash, judge.Hash()), judge.Grace.Approved(now)
		if judge.GracePeriod() != 0 {
			r.Grace = judge.GracePeriod().String()
		}
		if former, _ := judge.Grace.FormerGrace(now); former != 0 {
			r.FormerGrace = former.String()
		}
	}
	r.archiveReport = newArchiveReport(daemon, judge, api)
	r.Paused, r.ConfigValid = len(r.PausedBy) > 0, r.ConfigError == ""
	problem := func(applies bool, text string) {
		if applies {
			r.Problems = append(r.Problems, text)
		}
	}
	problem(f.WhyUnknown != nil, fmt.Sprintf("no leader is known (%v)", f.WhyUnknown))
	problem(apierrors.IsNotFound(f.WhyUnknown),
		"a leader that starts without ConfigMap "+status.ConfigMapName+" keeps in grace all that could be, "+
			"until `helm upgrade` restores it")
	problem(f.WhyDead != "", "no leader is alive ("+f.WhyDead+")")
	problem(r.Paused, "deleting is paused")
	problem(!r.ConfigValid, "the config is invalid")
	problem(r.Alive && len(r.NotReady) > 0, "it cannot watch "+strings.Join(r.NotReady, ", "))
	if r.Alive {
		r.Problems = append(r.Problems, r.archiveProblems()...)
	}
	r.Working = len(r.Problems) == 0
	return r
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func (o *statusOptions) print(r statusReport) error {
	waiting := "none"
	if r.InGrace > 0 {
		waiting = fmt.Sprintf("%s, until %s", cli.Count(r.InGrace, "object"), cmp.Or(r.GraceEndsAt, "someone approves"))
	}
	t := cli.NewTable(o.streams.Out)
	t.Row("Leader:", either(r.Alive, cli.Plain.Cell(strings.TrimSuffix("alive, "+r.Leader, ", ")),
		cli.Bad.Cell(either(r.unknown, "not known", "NOT alive")+"; what follows is as last reported")))
	t.Row("Version:", r.Version)
	t.Row("Scope:", cmp.Or(strings.Join(r.Namespaces, ", "), "all namespaces"))
	t.Row("Paused:", either(r.Paused, cli.Bad.Cell("yes: "+strings.Join(r.PausedBy, "; ")), cli.Plain.Cell("no")))
	t.Row("Dry run:", either(r.DryRun, "yes, so nothing is deleted", "no"))
	t.Row("Config:", r.ConfigHash+either(r.Approved, ", approved", "")+
		either(r.ConfigValid, ", valid", " is in force; the latest is INVALID"))
	for line := range strings.Lines(r.ConfigError) {
		t.Row(" ", strings.TrimSpace(line))
	}
	t.Row("Grace:", cmp.Or(r.Grace, "off")+
		either(r.FormerGrace == "", "", ", but "+r.FormerGrace+" until that has run out or you run `kubectl ttl approve`"))
	t.Row("In grace:", waiting)
	if r.InGrace > 0 {
		t.Row(" ", "A change, or ttlgc's first start, has made them overdue.")
		t.Row(" ", "`kubectl ttl list -A --grace` names them.")
		t.Row(" ", "`kubectl ttl approve -A` deletes them now, or with -n NAMESPACE your own.")
	}
	r.addBacklogRows(t, o.conn.Now)
	r.addArchiveRows(t, r.DryRun, o.conn.Now)
	t.Row("Kinds not ready:", cmp.Or(strings.Join(r.NotReady, ", "), "none"))
	if len(r.Forbidden) > 0 {
		t.Row("No right to read:", strings.Join(r.Forbidden, ", ")+"; omitRights names them, so their TTLs and holds have no effect")
	}
	for _, unread := range r.Unread {
		t.Row("Cannot read:", unread.Resource+either(unread.Namespace == "", "", " in "+unread.Namespace)+
			", so what they could hold is kept: "+unread.Cause)
	}
	return t.Flush()
}
