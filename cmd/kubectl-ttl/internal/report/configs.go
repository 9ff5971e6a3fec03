package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/proposal"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// configs are those that a report goes by.
type configs struct {
	planned *verdict.Judge // The forecast goes by this one.
	basis   findings.Basis
	today   *verdict.Judge // It is nil unless the daemon is running, and may be the planned one.
	daemon  findings.Daemon
	// unwatched are the resources that the running daemon fails to watch.
	unwatched []string
	unseen    []string
}

func (o *options) readConfigs(ctx context.Context, namespace string) (*configs, error) {
	c := &configs{basis: findings.Installed, unseen: []string{}}
	installed, unread := o.conn.InstalledConfig(ctx)
	switch {
	case unread == nil:
		o.readDaemon(c, installed)
	case o.conn.ConfigMap != "":
		return nil, unread
	case apierrors.IsNotFound(unread):
		c.daemon = findings.Absent
		if doubt := o.conn.DoubtAbsence(ctx, "report "+scopeFlag(namespace)); doubt != "" {
			c.doubtDaemon(strings.Join(strings.Fields(doubt), " ") + ".")
		}
	default:
		c.doubtDaemon(fmt.Sprintf("ttlgc's config could not be read (%s).", causeOf(unread)))
	}
	var err error
	switch c.planned = installed; {
	case o.conn.ConfigFile != "":
		c.basis = findings.File
		if c.planned, _, err = o.conn.LoadFile(o.conn.ConfigFile); err != nil {
			return nil, err
		}
		view.WarnOfConfig(o.streams, o.conn.ConfigFile, c.planned.Config)
		if c.planned.DryRun() {
			o.streams.Warnf("%s is a dry run; the forecast is what it would delete without that", o.conn.ConfigFile)
		}
	case unread != nil || o.format == "config":
		candidate, err := proposal.Candidate(namespace)
		if err != nil {
			return nil, err
		}
		c.planned, c.basis = verdict.NewJudge(candidate), findings.Proposed
	default:
		return c, nil
	}
	// A new config reaches no further than the namespaces that the daemon works in.
	if facts := o.conn.DaemonFacts; facts != nil && len(facts.Installation().Namespaces) > 0 {
		c.planned = verdict.InstalledJudge(c.planned.Config, grace.Installation{Namespaces: facts.Installation().Namespaces})
	}
	return c, nil
}

func (o *options) readDaemon(c *configs, installed *verdict.Judge) {
	switch facts := o.conn.DaemonFacts; {
	case facts == nil:
		c.doubtDaemon("With --no-config, the daemon's status is not read.")
	case apierrors.IsForbidden(facts.WhyUnknown):
		c.doubtDaemon(fmt.Sprintf("The daemon's status could not be read (%s).", causeOf(facts.WhyUnknown)))
	case facts.NotParking() != "", installed.DryRun(), marks.HoldsOf(facts.ConfigMap).Indefinite():
		c.daemon = findings.Idle
	default:
		c.daemon, c.today = findings.Running, installed
		for _, resource := range installed.Kinds().Resources() {
			if slices.Contains(facts.Daemon.NotReady, resource) {
				c.unwatched = append(c.unwatched, resource)
			}
		}
	}
	if len(c.unwatched) > 0 {
		c.unseen = append(c.unseen,
			"The daemon cannot watch "+strings.Join(c.unwatched, ", ")+" for now, so it deletes none of those, whatever the forecast says.")
	}
}

func (c *configs) doubtDaemon(why string) {
	c.daemon = findings.Unknown
	c.unseen = append(c.unseen, why+" If ttlgc is running, it may delete some of what counts as never deleted.")
}

// ruleInWords is empty for a source of deadlines that is no rule of the config.
func ruleInWords(judge *verdict.Judge, name string) string {
	var parts []string
	for _, rule := range judge.Rules() {
		if rule.Name != name {
			continue
		}
		if rule.TTL.Present {
			parts = append(parts, lifetimesInWords(rule.TTL.Value))
		}
		if rule.PodTTL.Present {
			parts = append(parts, "Pods "+lifetimesInWords(rule.PodTTL.Value))
		}
		if rule.Spec.KeepAtMost != "" {
			parts = append(parts, "keeps at most "+rule.Spec.KeepAtMost)
		}
		if rule.Spec.KeepLast > 0 {
			parts = append(parts, fmt.Sprintf("keeps the last %d of each group", rule.Spec.KeepLast))
		}
	}
	return strings.Join(parts, "; ")
}

func lifetimesInWords(value ttl.Value) string {
	var parts []string
	if value.Bare.Set {
		parts = append(parts, value.Bare.Value.String())
	}
	for _, outcome := range kinds.Outcomes() {
		// A cancelled run goes as a failed one does, unless it has a lifetime of its own.
		if own := value.Of(outcome); own.Set && own != value.Bare && (outcome != kinds.Cancelled || own != value.Of(kinds.Failed)) {
			parts = append(parts, fmt.Sprintf("%s if %s", own.Value, outcome))
		}
	}
	return strings.Join(parts, ", or ")
}
