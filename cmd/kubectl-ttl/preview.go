package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// result is what an edit will lead to.
type result struct {
	text       string
	warnings   []string
	deletesNow bool         // or might
	needs      verdict.Edit // of the daemon, before the edit protects anything
	pushesOut  string       // set if that is another member of one of its groups
	// loses are the objects that go at once because of the edit, or might. With unlisted, there may be any number.
	loses    []*subject
	unlisted bool
}

// preview returns one result for each pending edit.
func (s *invocation) preview(ctx context.Context, j *judge, pending []pendingEdit, configKnown bool) ([]result, error) {
	results := make([]result, len(pending))
	var objects []found
	var before []*subject
	var places []int
	for i, one := range pending {
		if one.isWorkload() {
			objects, before, places = append(objects, one.found), append(before, one.before), append(places, i)
			continue
		}
		var err error
		if results[i], err = s.previewInherited(ctx, j, one.found); err != nil {
			return nil, err
		}
	}
	owners := s.fetchOwners(ctx, j, objects, func(*slim.Object) bool { return true })
	all, siblings, err := s.subjectsAndSiblings(ctx, j, slices.Concat(objects, owners))
	if err != nil {
		return nil, err
	}
	after, byUID := all[:len(objects)], subjectsByUID(all)
	pushedOut := j.pushedOut(before, after, slices.Concat(siblings, all[len(objects):]), s.namespaces)
	for i, one := range after {
		r := j.previewObject(one, configKnown)
		if (r.deletesNow || j.goesAtOnce(one)) && !j.goesAtOnce(before[i]) {
			r.loses = []*subject{one}
		}
		j.previewOwners(&r, one, byUID, after)
		if lost := j.inGroupsOf(one, pushedOut); len(lost) > 0 {
			r.deletesNow = true
			r.pushesOut = fmt.Sprintf("it joins a keepLast or keepAtMost group and pushes out %s, which ttlgc deletes at once",
				strings.Join(lost, ", "))
			r.warnings = append(r.warnings, r.pushesOut)
		}
		results[places[i]] = r
	}
	return results, nil
}

func (j *judge) goesAtOnce(one *subject) bool { return j.judgement(one).GoesAtOnce() }

// pushedOut returns the siblings that become due when some objects are edited. It leaves all ranked as after the edit.
func (j *judge) pushedOut(before, after, siblings []*subject, namespaces map[string]*team.Namespace) []*subject {
	due := func(one *subject) bool { return j.verdict(one).State == verdict.Due }
	j.rank(slices.Concat(before, siblings), namespaces)
	safeBefore := slices.DeleteFunc(slices.Clone(siblings), due)
	j.rank(slices.Concat(after, siblings), namespaces)
	return slices.DeleteFunc(safeBefore, func(one *subject) bool { return !due(one) })
}

// inGroupsOf names those of the others that share a group with one.
func (j *judge) inGroupsOf(one *subject, others []*subject) (names []string) {
	groups := j.groups(one)
	for _, other := range others {
		if groups.Overlaps(j.groups(other)) {
			names = append(names, other.String())
		}
	}
	return names
}

func (j *judge) previewObject(one *subject, configKnown bool) result {
	unread := one.namespace == nil && one.record.Namespace() != ""
	if unread { // the daemon can read it, so that is no protection
		one.namespace = new(team.Namespace).With(j.settings.in(one.record.Namespace()))
	}
	v := j.verdict(one)
	r := result{text: j.headline(v), deletesNow: v.State == verdict.Due, warnings: j.judgement(one).Explainer().OtherDeleters()}
	r.needs = v.Edit
	switch {
	case v.State == verdict.Due:
		r.text = fmt.Sprintf("expired %s, so ttlgc deletes it at once", j.when(v.ExpiresAt))
	case v.State == verdict.Unfinished:
		r.text = "unfinished; its TTL counts from when it finishes"
	case v.State == verdict.Terminating:
		r.text = "it is already being deleted, which no annotation undoes"
	case v.Reason == verdict.ReasonNoTTL && (!configKnown || unread):
		r.text, r.deletesNow = "its expiry depends on the config or its Namespace, which could not be read", true
	case v.Reason != "" && v.ExpiresAt.IsZero():
		r.text += ": " + j.summary(one)
	}
	r.warnings = append(r.warnings, j.judgement(one).Explainer().Caps()...)
	if !v.ExpiresAt.IsZero() || v.State == verdict.Unfinished && !one.record.HasHold() {
		r.warnings = append(r.warnings, j.judgement(one).Explainer().Volumes()...)
	}
	return r
}

// previewOwners adds what the edit of a child means for its owners, which its hold keeps too.
func (j *judge) previewOwners(r *result, child *subject, byUID map[types.UID]*subject, edited []*subject) {
	if warning, doomed := j.ownerWarning(child); doomed {
		r.warnings = append(r.warnings, warning.Message)
	}
	owner := byUID[child.record.SoleOwner()]
	for depth := 0; owner != nil && depth < deepestTree; depth++ {
		if needs := j.verdict(owner).Edit; needs.Protects() {
			r.needs = needs
		}
		owner = byUID[owner.record.SoleOwner()]
	}
	top := j.topOwner(child, byUID)
	if top != nil && !slices.Contains(edited, top) && j.config.GoesWithOwner(child.record, child.namespace) {
		v := j.verdict(top)
		r.text, r.deletesNow = fmt.Sprintf("it goes with %s, which is %s", top, j.headline(v)), v.State == verdict.Due
		if j.goesAtOnce(top) {
			r.loses = append(r.loses, top)
		}
	}
}

// previewInherited judges the objects that inherit from a Namespace, a policy or a scheduler, before and after its edit.
// The judge has the edited policy or scheduler from then on.
func (s *invocation) previewInherited(ctx context.Context, j *judge, edited found) (result, error) {
	namespace := cmp.Or(edited.namespace, edited.name)
	targets := s.everyKind(j.config, namespace)
	if edited.scheduler != nil {
		targets = slices.DeleteFunc(targets, func(t target) bool { return t.definition.Resource != edited.scheduler.Runs })
	}
	subjects, err := s.surveySubjects(ctx, j, targets)
	if err != nil {
		s.warnf("%v", err)
		return result{text: "what it applies to could not be listed", deletesNow: true, unlisted: true}, ctx.Err()
	}
	safeBefore := slices.DeleteFunc(slices.Clone(subjects), j.goesAtOnce)
	after := maps.Clone(s.namespaces)
	if edited.isNamespace() {
		after[namespace] = team.SlimNamespace(edited.obj)
	} else {
		j.settings.put(edited.obj)
	}
	j.rank(subjects, after)
	loses := slices.DeleteFunc(safeBefore, func(one *subject) bool { return !j.goesAtOnce(one) })
	if edited.scheduler != nil {
		made := edited.madeRun()
		subjects = slices.DeleteFunc(subjects, func(one *subject) bool { return !made(one) })
		s.warnOfHistoryLimits(j, subjects)
	}
	r := j.summarizeAll(subjects)
	r.loses, r.deletesNow = loses, len(loses) > 0
	if edited.scheduler != nil && len(subjects) == 0 {
		r.text, r.warnings = "it has no runs yet", team.SlimScheduler(edited.scheduler, edited.obj).Limits()
	}
	if edited.isNamespace() && !j.config.Excludes(namespace) {
		for _, warning := range feedback.NamespaceWarnings(j.config.Config, namespace, after[namespace]) {
			r.warnings = append(r.warnings, warning.Message)
		}
	}
	return r, nil
}

// summarizeAll counts the subjects by state, and says what else will delete them.
func (j *judge) summarizeAll(subjects []*subject) result {
	var r result
	states := map[verdict.State]int{}
	var next time.Time
	ineffective, inGrace := 0, 0
	for _, one := range subjects {
		v := j.verdict(one)
		states[v.State]++
		if v.Grace {
			inGrace++
		}
		if v.ExpiresAt.After(j.now) && (next.IsZero() || v.ExpiresAt.Before(next)) {
			next = v.ExpiresAt
		}
		if slices.ContainsFunc(v.Warnings, func(w marks.Warning) bool { return w.Reason == verdict.OverrideIneffective }) {
			ineffective++
		}
	}
	r.text = fmt.Sprintf("%d due now, %d scheduled, %d kept", states[verdict.Due], states[verdict.Scheduled], states[verdict.Kept])
	if inGrace > 0 {
		r.text += fmt.Sprintf("; %d of the scheduled are overdue, and wait in grace", inGrace)
	}
	if !next.IsZero() {
		r.text += "; the next expires " + j.when(next)
	}
	if parking := j.parkingUnderWay(subjects); parking != "" {
		r.needs, r.warnings = verdict.Park, append(r.warnings, parking)
	}
	if ineffective > 0 {
		r.warnings = append(r.warnings,
			fmt.Sprintf("something else will delete %s in it all the same; `kubectl ttl list -o yaml` says what",
				count(ineffective, "object")))
	}
	return r
}
