package grace

import (
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/words"
)

// The ApprovedAnnotation of the daemon's ConfigMap has one of three forms:
//
//	HASH       approves that config, unless it has been in force before
//	HASH@TIME  approves the change, recorded for that very time, by which that config came into force
//	TIME       approves every change up to then, of the config and of each namespace

// approvalOfAll is the zero approval unless the annotation has the third form.
func (i *Installation) approvalOfAll() marks.Approval {
	upTo, _ := marks.ParseApproval(i.Approved)
	return upTo
}

// hashSuffices reports whether the first form would approve the config.
func (c *State) hashSuffices() bool {
	history := c.installation.ChangeLog
	if history.records(c) {
		return !slices.Contains(history.Earlier, c.config.Hash())
	}
	return !slices.Contains(history.earlierThan(c), c.config.Hash())
}

func (c *State) approvedByHash() bool {
	text := strings.TrimSpace(c.installation.Approved)
	return text != "" && text == c.Approval() || text == c.hashAndTime() && c.installation.ChangeLog.records(c)
}

func (c *State) hashAndTime() string {
	return c.config.Hash() + "@" + words.Timestamp(time.Unix(c.installation.ChangeLog.Config.At, 0))
}

// Approval is the value of ApprovedAnnotation on the daemon's ConfigMap that approves this installed config.
// It is empty for a config that comes back, until the daemon has recorded that change.
func (c *State) Approval() string {
	switch {
	case c.hashSuffices():
		return c.config.Hash()
	case c.installation.ChangeLog.records(c):
		return c.hashAndTime()
	}
	return ""
}

// ApprovalUpTo is the value of ApprovedAnnotation that approves the changes up to a time: on a Namespace or
// a RetentionPolicy for that namespace, and on the daemon's ConfigMap for all.
func ApprovalUpTo(change time.Time) string { return words.Timestamp(change) }

// Approved reports whether the latest change of this installed config has been approved, in any form.
func (c *State) Approved(now time.Time) bool {
	history := c.installation.ChangeLog
	return c.hashApproved || c.recorded && history.Config.At <= c.approvedForAll(now)
}

// approvedForAll is the time, in Unix seconds, up to which every change is approved, or 0.
func (c *State) approvedForAll(now time.Time) int64 {
	upTo, _ := c.approvalOfAll.Counts(c.installation.ChangeLog.Config.Premature, now)
	return upTo
}
