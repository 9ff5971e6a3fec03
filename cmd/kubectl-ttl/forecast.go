package main

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// plan is the command's JSON output.
type plan struct {
	Hash    string     `json:"hash"`
	Summary []*planRow `json:"summary"`
	// Changes is null if the installed config could not be read. Deletions then lists all that would go.
	Changes     []change    `json:"changes"`
	Deletions   []change    `json:"deletions,omitempty"`
	UnusedRules []string    `json:"unusedRules"`
	Exceptions  []exception `json:"exceptions"`
	// VolumeClaims go with the objects that have a deadline.
	VolumeClaims []volumeClaim `json:"volumeClaims"`
}

// planRow counts finished objects. Each horizon includes those before it.
type planRow struct {
	Namespace  string `json:"namespace"`
	Resource   string `json:"resource"`
	Now        int    `json:"now"`
	WithinHour int    `json:"withinHour"`
	WithinDay  int    `json:"withinDay"`
	WithinWeek int    `json:"withinWeek"`
	Later      int    `json:"later"`
	Kept       int    `json:"kept"`
	InGrace    int    `json:"inGrace"`   // also counted under the horizon at which their grace ends, if it does
	WithOwner  int    `json:"withOwner"` // counted nowhere else
}

type change struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Change    string `json:"change"`
	Before    string `json:"before,omitempty"` // expiry under the installed config
	After     string `json:"after,omitempty"`
	Grace     bool   `json:"grace,omitempty"`     // After has passed, and it waits
	WithOwner bool   `json:"withOwner,omitempty"` // the times are its owner's
}

const (
	newlyDeleted = "newly-deleted"
	sooner       = "sooner"
	later        = "later"
	newlyKept    = "newly-kept"
)

// exception is an object that would be deleted, though another cleaner was told to keep it.
type exception struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Setting   string `json:"setting"`
}

// fate is what one config does to one finished object.
type fate struct {
	*subject
	verdict   verdict.Verdict // its topmost owner's, if it goes with that
	withOwner bool
}

// deadline disregards grace. It is zero for what is kept.
func (f fate) deadline() time.Time {
	if f.verdict.Postponed() {
		return f.verdict.OverdueSince
	}
	return f.verdict.ExpiresAt
}

// foreseeWaits has the judge put off, as the daemon will, the newer objects under a rule that a change makes suspect.
func (j *judge) foreseeWaits(subjects []*subject) {
	examiner, namespaces := grace.NewExaminer(), map[string]*team.Namespace{}
	for _, one := range subjects {
		examiner.Note(j.config.Grace, one.record, j.judgement(one).Verdict().ForGrace, j.now)
		if one.namespace != nil {
			namespaces[one.record.Namespace()] = one.namespace
		}
	}
	j.config = j.config.Foreseen(examiner, namespaces, j.now)
}

// fates expects sorted subjects, and leaves out what is running or on its way out.
func (j *judge) fates(subjects []*subject) (fates []fate) {
	byUID := subjectsByUID(subjects)
	for _, one := range subjects {
		own := fate{subject: one, verdict: j.verdict(one)}
		if own.verdict.State == verdict.Unfinished || own.verdict.State == verdict.Terminating {
			continue
		}
		if owner := j.topOwner(one, byUID); owner != nil && own.deadline().IsZero() {
			if inherited := (fate{one, j.verdict(owner), true}); !inherited.deadline().IsZero() {
				own = inherited
			}
		}
		fates = append(fates, own)
	}
	return fates
}

// doomed returns the subjects that ttlgc would itself delete, now or later.
func doomed(fates []fate) (subjects []*subject) {
	for _, one := range fates {
		if !one.withOwner && !one.deadline().IsZero() {
			subjects = append(subjects, one.subject)
		}
	}
	return subjects
}

func forecast(fates []fate, now time.Time) []*planRow {
	rows := []*planRow{}
	var row *planRow
	for _, one := range fates {
		namespace, resource := one.record.Namespace(), one.record.Resource()
		if row == nil || row.Namespace != namespace || row.Resource != resource {
			row = &planRow{Namespace: namespace, Resource: resource}
			rows = append(rows, row)
		}
		row.count(one, now)
	}
	return rows
}

func (row *planRow) count(one fate, now time.Time) {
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

// compare lists the objects whose deadline differs, in the order of sortSubjects.
func compare(proposed, installed []fate, now time.Time) []change {
	after, before := fatesByUID(proposed), fatesByUID(installed)
	var subjects []*subject
	for _, one := range proposed {
		subjects = append(subjects, one.subject)
	}
	for _, one := range installed {
		if _, watched := after[one.record.UID]; !watched {
			subjects = append(subjects, one.subject)
		}
	}
	sortSubjects(subjects)
	changes := []change{}
	for _, one := range subjects {
		will, would := after[one.record.UID], before[one.record.UID]
		if what := difference(will.deadline(), would.deadline(), now); what != "" {
			changes = append(changes, change{
				Resource: one.record.Resource(), Namespace: one.record.Namespace(), Name: one.record.Name, Change: what,
				Before: timestamp(would.deadline()), After: timestamp(will.deadline()), Grace: will.verdict.Grace,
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

func fatesByUID(fates []fate) map[types.UID]fate {
	byUID := map[types.UID]fate{}
	for _, one := range fates {
		byUID[one.record.UID] = one
	}
	return byUID
}

func (j *judge) unusedRules(names []string, subjects []*subject) []string {
	unused := slices.Clone(names)
	for _, one := range subjects {
		if len(unused) == 0 {
			break
		}
		matched := j.judgement(one).MatchedRules()
		unused = slices.DeleteFunc(unused, func(name string) bool { return slices.Contains(matched, name) })
	}
	return unused
}

// findExceptions takes the other cleaners' settings by the object's UID, and by the Namespace's name.
func findExceptions(fates []fate, onObjects map[types.UID][]otherSetting, onNamespaces map[string][]otherSetting) []exception {
	exceptions := []exception{}
	for _, one := range fates {
		record, deadline := one.record, one.deadline()
		inherited := slices.DeleteFunc(slices.Clone(onNamespaces[record.Namespace()]), func(o otherSetting) bool {
			return !o.appliesFromNamespace(record.Resource())
		})
		for i := range inherited {
			inherited[i].text += " on its Namespace"
		}
		settings := slices.Concat(onObjects[record.UID], inherited)
		if i := slices.IndexFunc(settings, func(o otherSetting) bool { return o.outlasts(deadline) }); i >= 0 && !deadline.IsZero() {
			exceptions = append(exceptions, exception{record.Resource(), record.Namespace(), record.Name, settings[i].text})
		}
	}
	return exceptions
}
