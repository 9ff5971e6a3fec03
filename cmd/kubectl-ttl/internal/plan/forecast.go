package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// report is the command's JSON output.
type report struct {
	Hash    string        `json:"hash"`
	Summary []*summaryRow `json:"summary"`
	// Changes is null if the installed config could not be read. Deletions then lists all that would go.
	Changes   []change `json:"changes"`
	Deletions []change `json:"deletions,omitempty"`
	cautions
}

// summaryRow counts finished objects. Each horizon includes those before it.
type summaryRow struct {
	Namespace  string `json:"namespace"`
	Resource   string `json:"resource"`
	Now        int    `json:"now"`
	WithinHour int    `json:"withinHour"`
	WithinDay  int    `json:"withinDay"`
	WithinWeek int    `json:"withinWeek"`
	Later      int    `json:"later"`
	Kept       int    `json:"kept"`
	InGrace    int    `json:"inGrace"`   // These also count under the horizon at which their grace ends, if it does.
	WithOwner  int    `json:"withOwner"` // These count nowhere else.
}

type change struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Change    string `json:"change"`
	Before    string `json:"before,omitempty"` // This is the expiry under the installed config.
	After     string `json:"after,omitempty"`
	Grace     bool   `json:"grace,omitempty"`     // After has passed, and the object waits.
	WithOwner bool   `json:"withOwner,omitempty"` // The times are its owner's.
}

const (
	newlyDeleted = "newly-deleted"
	sooner       = "sooner"
	later        = "later"
	newlyKept    = "newly-kept"
)

// scenario is the cluster's objects under one config and one set of policies.
type scenario struct {
	eval     *snapshot.Evaluator
	subjects []*snapshot.Subject
}

// prediction is what one config does to one finished object.
type prediction struct {
	*snapshot.Subject
	verdict   verdict.Verdict // It is the topmost owner's, if the object goes with that.
	withOwner bool
}

// deadline disregards grace. It is zero for what is kept.
func (f prediction) deadline() time.Time { return f.verdict.Deadline() }

// foreseeWaits has the evaluator put off, as the daemon will, the newer objects under a rule that a change makes suspect.
func (s *scenario) foreseeWaits() {
	examiner, namespaces := grace.NewExaminer(), map[string]*team.Namespace{}
	for _, one := range s.subjects {
		examiner.Note(s.eval.Judge.Grace, one.Object, s.eval.Judgement(one).Verdict().ForGrace, s.eval.Now)
		if one.Namespace != nil {
			namespaces[one.Object.Namespace()] = one.Namespace
		}
	}
	s.eval.Judge = s.eval.Judge.Foreseen(examiner, namespaces, s.eval.Now)
}

// predictions expects sorted subjects, and leaves out what is running or on its way out.
func (s *scenario) predictions() (predictions []prediction) {
	byUID := snapshot.SubjectsByUID(s.subjects)
	for _, one := range s.subjects {
		own := prediction{Subject: one, verdict: s.eval.Verdict(one)}
		if own.verdict.State == verdict.Unfinished || own.verdict.State == verdict.Terminating {
			continue
		}
		if owner := s.eval.TopOwner(one, byUID); owner != nil && own.deadline().IsZero() {
			if inherited := (prediction{one, s.eval.Verdict(owner), true}); !inherited.deadline().IsZero() {
				own = inherited
			}
		}
		predictions = append(predictions, own)
	}
	return predictions
}

// deletedByTTLGC returns the subjects that ttlgc would itself delete, now or later.
func deletedByTTLGC(predictions []prediction) (subjects []*snapshot.Subject) {
	for _, one := range predictions {
		if !one.withOwner && !one.deadline().IsZero() {
			subjects = append(subjects, one.Subject)
		}
	}
	return subjects
}

func forecast(predictions []prediction, now time.Time) []*summaryRow {
	rows := []*summaryRow{}
	var row *summaryRow
	for _, one := range predictions {
		namespace, resource := one.Object.Namespace(), one.Object.Resource()
		if row == nil || row.Namespace != namespace || row.Resource != resource {
			row = &summaryRow{Namespace: namespace, Resource: resource}
			rows = append(rows, row)
		}
		row.count(one, now)
	}
	return rows
}

func (row *summaryRow) count(one prediction, now time.Time) {
	const day = 24 * time.Hour
	if one.verdict.Grace && !one.withOwner {
		row.InGrace++
	}
	switch left := one.verdict.ExpiresAt.Sub(now); {
	case one.withOwner:
		row.WithOwner++
	case one.deadline().IsZero():
		row.Kept++
	case left > 7*day, one.verdict.ExpiresAt.IsZero():
		row.Later++
	case left <= 0:
		row.Now++
		fallthrough
	case left <= time.Hour:
		row.WithinHour++
		fallthrough
	case left <= day:
		row.WithinDay++
		fallthrough
	default:
		row.WithinWeek++
	}
}

// compare lists the objects whose deadline differs, in the order of snapshot.SortSubjects.
func compare(proposed, installed []prediction, now time.Time) []change {
	after, before := predictionsByUID(proposed), predictionsByUID(installed)
	var subjects []*snapshot.Subject
	for _, one := range proposed {
		subjects = append(subjects, one.Subject)
	}
	for _, one := range installed {
		if _, watched := after[one.Object.UID()]; !watched {
			subjects = append(subjects, one.Subject)
		}
	}
	snapshot.SortSubjects(subjects)
	changes := []change{}
	for _, one := range subjects {
		will, would := after[one.Object.UID()], before[one.Object.UID()]
		if what := difference(will.deadline(), would.deadline(), now); what != "" {
			changes = append(changes, change{
				Resource: one.Object.Resource(), Namespace: one.Object.Namespace(), Name: one.Object.Name(), Change: what,
				Before: cli.Timestamp(would.deadline()), After: cli.Timestamp(will.deadline()), Grace: will.verdict.Grace,
				WithOwner: will.withOwner || would.withOwner,
			})
		}
	}
	return changes
}

func difference(after, before, now time.Time) string {
	switch {
	case after.Equal(before):
		return ""
	case before.IsZero():
		return newlyDeleted
	case after.IsZero():
		return newlyKept
	case !after.After(now) && !before.After(now):
		return ""
	case after.Before(before):
		return sooner
	}
	return later
}

func predictionsByUID(predictions []prediction) map[types.UID]prediction {
	byUID := map[types.UID]prediction{}
	for _, one := range predictions {
		byUID[one.Object.UID()] = one
	}
	return byUID
}
