package edit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// result is what an edit will lead to.
type result struct {
	text       string
	warnings   []string
	deletesNow bool         // It is also set if that cannot be ruled out.
	needs      verdict.Edit // The daemon must make this edit before the change protects anything.
	pushesOut  string       // It is set if what goes at once is another member of one of its groups.
	// loses are the objects that go at once because of the edit, or might. With unlisted, there may be any number.
	loses    []*snapshot.Subject
	unlisted bool
	// losesPodsOf is the run that stays, but whose Pods go at once.
	losesPodsOf *snapshot.Subject
}

// preview returns one result for each pending edit.
func (e *editor) preview(ctx context.Context, pending []pendingEdit, configKnown bool) ([]result, error) {
	results := make([]result, len(pending))
	var objects []cluster.Fetched
	var before []*snapshot.Subject
	var indexes []int
	for i, one := range pending {
		if one.IsWorkload() {
			objects, before, indexes = append(objects, one.Fetched), append(before, one.before), append(indexes, i)
			continue
		}
		var err error
		if results[i], err = e.previewInherited(ctx, one.Fetched); err != nil {
			return nil, err
		}
		for _, warning := range e.annotationWarnings(one.Fetched) {
			if e.change.refusePast && results[i].deletesNow { // A refusal shows no result, and this may be its cause.
				e.streams.Warnf("%s: %s", one.Target, warning.Message)
			}
			results[i].warnings = append(results[i].warnings, warning.Message)
		}
	}
	owners := e.snap.FetchOwners(ctx, e.eval, objects, func(*slim.Object) bool { return true })
	all, siblings, err := e.snap.SubjectsAndSiblings(ctx, e.eval, slices.Concat(objects, owners))
	if err != nil {
		return nil, err
	}
	after, byUID := all[:len(objects)], snapshot.SubjectsByUID(all)
	pushedOut := findPushedOut(e.eval, before, after, slices.Concat(siblings, all[len(objects):]), e.snap.Namespaces)
	for i, one := range after {
		r := previewObject(e.eval, one, configKnown)
		if (r.deletesNow || e.eval.GoesAtOnce(one)) && !e.eval.GoesAtOnce(before[i]) {
			r.loses = []*snapshot.Subject{one}
		}
		previewPods(e.eval, &r, before[i], one)
		previewOwners(e.eval, &r, one, byUID, after)
		if lost := inGroupsOf(e.eval, one, pushedOut); len(lost) > 0 {
			r.deletesNow = true
			r.pushesOut = fmt.Sprintf("it joins a keepLast or keepAtMost group and pushes out %s, which ttlgc deletes at once",
				strings.Join(lost, ", "))
			r.warnings = append(r.warnings, r.pushesOut)
		}
		results[indexes[i]] = r
	}
	return results, nil
}

// findPushedOut returns the siblings that become due when some objects are edited. It leaves all ranked as after the edit.
func findPushedOut(eval *snapshot.Evaluator, before, after, siblings []*snapshot.Subject,
	namespaces map[string]*team.Namespace) []*snapshot.Subject {
	due := func(one *snapshot.Subject) bool { return eval.Verdict(one).State == verdict.Due }
	eval.Rank(slices.Concat(before, siblings), namespaces)
	safeBefore := slices.DeleteFunc(slices.Clone(siblings), due)
	eval.Rank(slices.Concat(after, siblings), namespaces)
	return slices.DeleteFunc(safeBefore, func(one *snapshot.Subject) bool { return !due(one) })
}

// inGroupsOf names those of the others that share a group with a subject.
func inGroupsOf(eval *snapshot.Evaluator, one *snapshot.Subject, others []*snapshot.Subject) (names []string) {
	groups := eval.Groups(one)
	for _, other := range others {
		if groups.Overlaps(eval.Groups(other)) {
			names = append(names, other.String())
		}
	}
	return names
}

func previewObject(eval *snapshot.Evaluator, one *snapshot.Subject, configKnown bool) result {
	unread := one.Namespace == nil && one.Object.Namespace() != ""
	if unread { // The daemon can read the Namespace, so this doubt is no protection.
		one.Namespace = new(team.Namespace).With(eval.Rules.In(one.Object.Namespace()))
	}
	v := eval.Verdict(one)
	r := result{text: view.Headline(v, eval.Now), deletesNow: v.State == verdict.Due, needs: v.Edit}
	r.warnings = eval.Judgement(one).Explainer().OtherDeleters()
	switch {
	case v.State == verdict.Due:
		r.text = fmt.Sprintf("expired %s, so ttlgc deletes it at once", view.When(v.ExpiresAt, eval.Now))
	case v.State == verdict.Unfinished:
		r.text = "unfinished; its TTL counts from when it finishes"
	case v.State == verdict.Terminating:
		r.text = "it is already being deleted, which no annotation undoes"
	case v.Reason == verdict.ReasonNoTTL && (!configKnown || unread):
		r.text, r.deletesNow = "its expiry depends on the config or its Namespace, which could not be read", true
	case v.Reason != "" && v.ExpiresAt.IsZero():
		r.text += ": " + eval.Summary(one)
	}
	r.warnings = append(r.warnings, eval.Judgement(one).Explainer().Caps()...)
	if !v.ExpiresAt.IsZero() || v.State == verdict.Unfinished && !one.Object.HasHold() {
		r.warnings = append(r.warnings, eval.Judgement(one).Explainer().Volumes()...)
	}
	return r
}

// previewPods adds that a run which stays loses its Pods, as when it is released after its podTTL has passed.
func previewPods(eval *snapshot.Evaluator, r *result, before, after *snapshot.Subject) {
	if !r.deletesNow && eval.Judgement(after).PodsGoAtOnce() && !eval.Judgement(before).PodsGoAtOnce() {
		r.text += "; its podTTL has passed, so ttlgc deletes its Pods at once"
		r.deletesNow, r.losesPodsOf = true, after
	}
}

// previewOwners adds what the edit of a child means for its owners, which its hold keeps too.
func previewOwners(eval *snapshot.Evaluator, r *result, child *snapshot.Subject, byUID map[types.UID]*snapshot.Subject,
	edited []*snapshot.Subject) {
	if warning, outlived := eval.OwnerWarning(child); outlived {
		r.warnings = append(r.warnings, warning.Message)
	}
	for _, warning := range eval.PrunedWithOwner(child) {
		r.warnings = append(r.warnings, warning.Message)
	}
	owner := byUID[child.Object.SoleOwner()]
	for depth := 0; owner != nil && depth < verdict.DeepestTree; depth++ {
		if needs := eval.Verdict(owner).Edit; needs.Protects() {
			r.needs = needs
		}
		owner = byUID[owner.Object.SoleOwner()]
	}
	top := eval.TopOwner(child, byUID)
	if top != nil && !slices.Contains(edited, top) && eval.Judge.GoesWithOwner(child.Object, child.Namespace) &&
		eval.Verdict(child).Run == nil { // A Pod that goes by a podTTL has a deadline of its own.
		v := eval.Verdict(top)
		r.text, r.deletesNow = fmt.Sprintf("it goes with %s, which is %s", top, view.Headline(v, eval.Now)), v.State == verdict.Due
		if eval.GoesAtOnce(top) {
			r.loses = append(r.loses, top)
		}
	}
}

// previewInherited judges the objects that inherit from a Namespace, a policy or a scheduler, before and after its edit.
// The evaluator has the edited policy or scheduler from then on.
func (e *editor) previewInherited(ctx context.Context, edited cluster.Fetched) (result, error) {
	namespace := cmp.Or(edited.Namespace, edited.Name)
	targets := e.conn.EveryKind(e.eval.Judge, namespace)
	if edited.Scheduler != nil {
		e.snap.ReadRules(ctx, e.eval.Judge, targets)
		withPods := e.eval.Judge.UsesPodTTL(e.eval.Rules.In(namespace))
		targets = slices.DeleteFunc(targets, func(t cluster.Target) bool {
			return t.Definition.Resource != edited.Scheduler.Runs && (!withPods || t.Definition.Resource != kinds.PodResource)
		})
	}
	subjects, err := e.snap.ScanSubjects(ctx, e.eval, targets)
	if err != nil {
		e.streams.Warnf("%v", err)
		return result{text: "what it applies to could not be listed", deletesNow: true, unlisted: true}, ctx.Err()
	}
	safeBefore := slices.DeleteFunc(slices.Clone(subjects), e.eval.GoesAtOnce)
	after := maps.Clone(e.snap.Namespaces)
	if edited.IsNamespace() {
		after[namespace] = team.SlimNamespace(edited.Object)
	} else {
		e.eval.Rules.Put(edited.Object)
	}
	e.eval.Rank(subjects, after)
	loses := slices.DeleteFunc(safeBefore, func(one *snapshot.Subject) bool { return !e.eval.GoesAtOnce(one) })
	var pods []*snapshot.Subject
	if edited.Scheduler != nil {
		made := snapshot.IsRunOf(edited)
		pods = slices.DeleteFunc(slices.Clone(subjects), func(one *snapshot.Subject) bool {
			run := e.eval.Verdict(one).Run
			return run == nil || !made(&snapshot.Subject{Object: run})
		})
		subjects = slices.DeleteFunc(subjects, func(one *snapshot.Subject) bool { return !made(one) })
		view.WarnOfHistoryLimits(e.streams, e.eval, subjects)
	}
	r := summarizeAll(e.eval, subjects)
	if len(pods) > 0 {
		r.text += "; of their Pods, by podTTL: " + summarizeAll(e.eval, pods).text
	}
	r.loses, r.deletesNow = loses, len(loses) > 0
	if edited.Scheduler != nil && len(subjects) == 0 {
		r.text, r.warnings = "it has no runs yet", team.SlimScheduler(edited.Scheduler, edited.Object).Limits()
	}
	return r, nil
}

// annotationWarnings are what the daemon will say of an edited Namespace or scheduler in Events.
func (e *editor) annotationWarnings(edited cluster.Fetched) []marks.Warning {
	switch namespace := cmp.Or(edited.Namespace, edited.Name); {
	case e.eval.Judge.Excludes(namespace):
	case edited.IsNamespace():
		return feedback.NamespaceWarnings(e.eval.Judge.Config, namespace, team.SlimNamespace(edited.Object))
	case edited.Scheduler != nil:
		return feedback.SchedulerWarnings(e.eval.Judge.Config, namespace, team.SlimScheduler(edited.Scheduler, edited.Object))
	}
	return nil
}

// summarizeAll counts the subjects by state, and says what else will delete them.
func summarizeAll(eval *snapshot.Evaluator, subjects []*snapshot.Subject) result {
	var r result
	states := map[verdict.State]int{}
	var next time.Time
	ineffective, inGrace := 0, 0
	for _, one := range subjects {
		v := eval.Verdict(one)
		states[v.State]++
		if v.Grace {
			inGrace++
		}
		if v.ExpiresAt.After(eval.Now) && (next.IsZero() || v.ExpiresAt.Before(next)) {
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
		r.text += "; the next expires " + view.When(next, eval.Now)
	}
	if parking := view.ParkingUnderWay(eval, subjects); parking != "" {
		r.needs, r.warnings = verdict.Park, append(r.warnings, parking)
	}
	if ineffective > 0 {
		r.warnings = append(r.warnings,
			fmt.Sprintf("something else will delete %s in it all the same; `kubectl ttl list -o yaml` says what",
				cli.Count(ineffective, "object")))
	}
	return r
}
