package policy

import (
	"slices"
	"strings"
	"time"
)

// The ApprovedAnnotation of the daemon's ConfigMap has one of three forms:
//
//	HASH       approves that config, unless it has been in force before
//	HASH@TIME  approves the change, recorded for that very time, by which that config came into force
//	TIME       approves every change up to then, of the config and of each namespace

// approvalOfAll is the zero approval unless the annotation has the third form.
func (i *Installation) approvalOfAll() approval {
	upTo, _ := parseApproval(i.Approved)
	return upTo
}

// hashSuffices reports whether the first form would approve the config.
func (c *GraceState) hashSuffices() bool {
	history := c.installation.History
	if history.records(c) {
		return !slices.Contains(history.Earlier, c.config.Hash())
	}
	return !slices.Contains(history.earlierThan(c), c.config.Hash())
}

func (c *GraceState) approvedByHash() bool {
	text := strings.TrimSpace(c.installation.Approved)
	return text != "" && text == c.Approval() || text == c.hashAndTime() && c.installation.History.records(c)
}

func (c *GraceState) hashAndTime() string {
	return c.config.Hash() + "@" + timestamp(time.Unix(c.installation.History.Config.At, 0))
}

// Approval is the value of ApprovedAnnotation on the daemon's ConfigMap that approves this installed config.
// It is empty for a config that comes back, until the daemon has recorded that change.
func (c *GraceState) Approval() string {
	switch {
	case c.hashSuffices():
		return c.config.Hash()
	case c.installation.History.records(c):
		return c.hashAndTime()
	}
	return ""
}

// ApprovalUpTo is the value of ApprovedAnnotation that approves the changes up to a time: on a Namespace or
// a RetentionPolicy for that namespace, and on the daemon's ConfigMap for all.
func ApprovalUpTo(change time.Time) string { return timestamp(change) }

// Approved reports whether the latest change of this installed config has been approved, in any form.
func (c *GraceState) Approved(now time.Time) bool {
	history := c.installation.History
	return c.hashApproved || c.recorded && history.Config.At <= c.approvedForAll(now)
}

// approvedForAll is the time, in Unix seconds, up to which every change is approved, or 0.
func (c *GraceState) approvedForAll(now time.Time) int64 {
	upTo, _ := c.approvalOfAll.counts(c.installation.History.Config.Premature, now)
	return upTo
}
