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
func (s *State) hashSuffices() bool {
	log := s.installation.ChangeLog
	if log.covers(s) {
		return !slices.Contains(log.Earlier, s.config.Hash())
	}
	return !slices.Contains(log.earlierThan(s), s.config.Hash())
}

func (s *State) approvedByHash() bool {
	text := strings.TrimSpace(s.installation.Approved)
	return text != "" && text == s.Approval() || text == s.hashAndTime() && s.installation.ChangeLog.covers(s)
}

func (s *State) hashAndTime() string {
	return s.config.Hash() + "@" + words.Timestamp(time.Unix(s.installation.ChangeLog.Config.At, 0))
}

// Approval is the value of ApprovedAnnotation on the daemon's ConfigMap that approves this installed config.
// It is empty for a config that comes back, until the daemon has recorded that change.
func (s *State) Approval() string {
	switch {
	case s.hashSuffices():
		return s.config.Hash()
	case s.installation.ChangeLog.covers(s):
		return s.hashAndTime()
	}
	return ""
}

// ApprovalUpTo is the value of ApprovedAnnotation that approves the changes up to a time: on a Namespace or
// a RetentionPolicy for that namespace, and on the daemon's ConfigMap for all.
func ApprovalUpTo(change time.Time) string { return words.Timestamp(change) }

// Approved reports whether the latest change of this installed config has been approved, in any form.
func (s *State) Approved(now time.Time) bool {
	log := s.installation.ChangeLog
	return s.hashApproved || s.recorded && log.Config.At <= s.approvedForAll(now)
}

// approvedForAll is the time, in Unix seconds, up to which every change is approved, or 0.
func (s *State) approvedForAll(now time.Time) int64 {
	upTo, _ := s.approvalOfAll.Counts(s.installation.ChangeLog.Config.Premature, now)
	return upTo
}
