// Package report has the command report, which shows what clutters a cluster and what to do about it. It only reads.
//
// A survey reads the cluster into a census, which follows owners to each object's run and fate, and adds those up as findings.
package report

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/page"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/proposal"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/stuck"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// Commands returns the commands of this family.
func Commands(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
	return []*cobra.Command{newReportCommand(streams, conn)}
}

type options struct {
	streams *cli.Streams
	conn    *cluster.Connection

	selection  cluster.Selection
	format     cli.Format
	label      string
	stuckAfter string
}

func newReportCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &options{streams: streams, conn: conn}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show what clutters the cluster, and what ttlgc would remove",
		Long: "Show the finished runs and the storage that they leave behind, the work that is stuck, and what ttlgc would remove.\n" +
			"It only reads, needs no install and no config, and says what it could not see.\n" +
			"The forecast goes by --config, or the installed config, or else a few cautious rules.",
		Example: `  # Is ttlgc worth installing here?
  kubectl ttl report -A

  # Whose is it?
  kubectl ttl report -A --by team

  # The cautious rules, as values for the chart
  kubectl ttl report -A -o config > ttlgc-values.yaml

  # One file with charts, to send to someone
  kubectl ttl report -A -o html > report.html`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if problems := validation.IsQualifiedName(o.label); cmd.Flags().Changed("by") && len(problems) > 0 {
				return fmt.Errorf("--by: %q is not the key of a label, such as team: %s", o.label, strings.Join(problems, "; "))
			}
			return o.run(cmd.Context())
		},
	}
	cmd.Flags().BoolVarP(&o.selection.AllNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
	cmd.Flags().StringVar(&o.label, "by", "", "Also group by the label with this `key`, on a run or else on its Namespace")
	cmd.Flags().StringVar(&o.stuckAfter, "stuck-after", "7d", "Call a run stuck once it has been unfinished for this `duration`")
	o.format.AddFlag(cmd, "wide", "json", "yaml", "config", "html")
	return cmd
}

func (o *options) run(ctx context.Context) error {
	stuckAfter, err := ttl.ParseDuration(o.stuckAfter)
	switch {
	case err != nil:
		return fmt.Errorf("--stuck-after: %q: %w", o.stuckAfter, err)
	case o.format == "config" && o.conn.ConfigFile != "":
		return errors.New("-o config prints a proposal, which does not go by a file: drop --config")
	case o.conn.ConfigMap != "" && o.conn.NoConfig:
		return errors.New("give only one of --config-map and --no-config")
	}
	report, err := o.find(ctx, stuckAfter)
	if err != nil {
		return err
	}
	switch {
	case o.format.Structured():
		return o.format.Write(o.streams.Out, report)
	case o.format == "html":
		return page.Write(o.streams.Out, report)
	case o.format == "config":
		return o.printProposal(report)
	}
	return printer{o.streams, report, o.format == "wide", o.conn.ConfigFile}.print()
}

func (o *options) find(ctx context.Context, stuckAfter time.Duration) (*findings.Report, error) {
	// Every finished object is held until the end, and by default the heap would grow to twice their size.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	namespace, err := o.conn.Namespace(o.selection)
	if err != nil {
		return nil, err
	}
	configs, err := o.readConfigs(ctx, namespace)
	if err != nil {
		return nil, err
	}
	s, err := o.survey(ctx, configs, namespace)
	if err != nil {
		return nil, err
	}
	report := &findings.Report{
		At: o.conn.Now.UTC().Truncate(time.Second), Cluster: o.conn.ContextName(), Namespace: namespace, Daemon: configs.daemon,
		Label: o.label, Stuck: s.stuck.Stuck(o.conn.Now, stuckAfter), Unseen: append(configs.unseen, s.unseen()...),
	}
	for i := range report.Stuck.Unfinished {
		switch run := &report.Stuck.Unfinished[i]; {
		case run.Cause != stuck.Running:
		case s.census.podsUnseen:
			run.Cause, run.Detail = "unknown", "its Pods could not be listed"
		default:
			run.Detail = "no fault shows, so it may be meant to run this long"
		}
	}
	s.census.fill(report, s.judge)
	report.Forecast.Basis = configs.basis
	for i, rule := range report.Forecast.Rules {
		report.Forecast.Rules[i].Says = ruleInWords(configs.planned, rule.Name)
	}
	return report, nil
}

func (o *options) printProposal(report *findings.Report) error {
	for _, sentence := range report.Unseen {
		o.streams.Warnf("%s", sentence)
	}
	switch report.Daemon {
	case findings.Absent:
	case findings.Unknown:
		o.streams.Warnf("if ttlgc is already installed, these values would replace its rules")
	default:
		o.streams.Warnf("ttlgc is already installed, and these values would replace its rules; " +
			"`kubectl ttl plan --config FILE` shows what that changes")
	}
	_, err := fmt.Fprint(o.streams.Out, proposal.Values(report))
	return err
}
