package policy

import (
	"fmt"
	"strings"
	"time"
)

const (
	// graceMargin is how long before a change a deadline must lie to count as made by that change.
	graceMargin = time.Minute
	// approvalSlack allows for the clocks of whoever approves, of the daemon and of the API server.
	approvalSlack = 2 * time.Second
)

// Installation is what a verdict needs to know of the daemon, besides its config.
type Installation struct {
	History    *History // nil counts as empty: the config is then a change that is being made now
	Approved   string   // the value of ApprovedAnnotation on the daemon's ConfigMap
	DryRun     bool     // by its flag
	NoArchive  bool     // it has no store for records
	Namespaces []string // all that it works in, or empty for the whole cluster
}

// InstalledAs returns a copy whose verdicts are those of that daemon. Only such a copy applies grace.
func (c *Config) InstalledAs(installation Installation) *Config {
	if installation.History == nil {
		installation.History = &History{}
	}
	installed := *c
	installed.installation = installation
	return &installed
}

// Grace is how long what a change makes overdue is kept, and whether that is for as long as nobody approves.
func (c *Config) Grace() (grace time.Duration, untilApproved bool) {
	return time.Duration(c.grace), c.grace == forever
}

func (c *Config) digest(dryRun bool) string {
	if dryRun {
		return c.hash + "-dry-run"
	}
	return c.hash
}

// Unapproved is the latest change of each source that nobody has approved for an object, or zero.
type Unapproved struct {
	Config, Namespace time.Time
	// Unrecorded says that the daemon has yet to see one of them. Its time is then the present.
	Unrecorded bool
}

// Latest is the change that grace counts from.
func (u Unapproved) Latest() time.Time { return laterOf(u.Config, u.Namespace) }

func (j *judgement) unapproved() (u Unapproved) {
	installation := &j.config.installation
	history, approvedUpTo := installation.History, int64(0)
	since := func(change Change, recorded bool) time.Time {
		u.Unrecorded = u.Unrecorded || !recorded
		switch {
		case !recorded:
			return j.now.Truncate(time.Second) // as precise as its record will be
		case change.At <= approvedUpTo:
			return time.Time{}
		}
		return time.Unix(change.At, 0).UTC()
	}
	if j.namespace != "" {
		change, recorded := history.changeOf(&j.ns)
		approvedUpTo, _ = j.ns.approvals(change, j.now)
		u.Namespace = since(change, recorded)
	}
	if strings.TrimSpace(installation.Approved) != j.config.hash {
		u.Config = since(history.Config, history.Config.Digest == j.config.digest(installation.DryRun))
	}
	return u
}

// graceEnd returns until when a change keeps the object from the deadline that a default, a count
// or maxTTL gives it. It is zero if no change does, and endOfTime if only an approval ends the wait.
func (j *judgement) graceEnd(deadline time.Time) (time.Time, Unapproved) {
	w := j.winner
	if j.config.grace == 0 || j.config.installation.History == nil ||
		!w.valid() || w.lifetime == forever || j.finishedAt.IsZero() || !w.source.isDefault() && !w.capped {
		return time.Time{}, Unapproved{}
	}
	if !deadline.Before(j.now.Add(approvalSlack - graceMargin)) { // spares most objects the search for changes
		return time.Time{}, Unapproved{}
	}
	changes := j.unapproved()
	switch latest := changes.Latest(); {
	case !deadline.Before(latest.Add(-graceMargin)):
		return time.Time{}, Unapproved{}
	case j.config.grace == forever:
		return endOfTime, changes
	default:
		return asDeadline(latest.Add(time.Duration(j.config.grace))), changes
	}
}

// applyGrace postpones a verdict's expiry to the end of its grace.
func (j *judgement) applyGrace(v *Verdict) {
	if v.ExpiresAt.IsZero() || j.config.grace == 0 {
		return
	}
	end, changes := j.graceEnd(j.overdueFrom())
	if !end.After(j.now) {
		return
	}
	if v.Reason == "" {
		v.Grace, v.OverdueSince, v.Unapproved = true, v.ExpiresAt, changes
	}
	v.ExpiresAt = laterOf(v.ExpiresAt, end)
	if end.Equal(endOfTime) {
		v.ExpiresAt = time.Time{}
	}
}

func (j *judgement) explainGrace(v Verdict) []string {
	changed, approve := "the config", "kubectl ttl approve"
	if !v.Unapproved.Namespace.IsZero() {
		changed, approve = "Namespace "+j.namespace, approve+" -n "+j.namespace
	}
	if !v.Unapproved.Namespace.IsZero() && !v.Unapproved.Config.IsZero() {
		changed = "the config and of " + changed
	}
	until := "until someone approves"
	if !v.ExpiresAt.IsZero() {
		until = "until " + timestamp(v.ExpiresAt)
	}
	return []string{
		fmt.Sprintf("It is in grace: that deadline, %s, lies before an unapproved change of %s at %s.",
			timestamp(v.OverdueSince), changed, timestamp(v.Unapproved.Latest())),
		fmt.Sprintf("It waits %s. Taking the change back keeps it, and `%s` ends the wait.", until, approve),
	}
}
