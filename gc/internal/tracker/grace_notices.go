package tracker

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/events"
)

// announce raises an Event for each wait, on the Namespace and on the policy or scheduler that it stops,
// and brings the status of the policies up to date.
func (t *Tracker) announce(all []grace.Waiting) {
	before := t.grace.waiting
	if len(before) == 0 { // no Event has a wait left to be about
		t.grace.notices = map[types.UID]*events.Raised{}
	}
	t.grace.waiting = map[string][]grace.Waiting{}
	for _, waiting := range all {
		t.grace.waiting[waiting.Namespace] = append(t.grace.waiting[waiting.Namespace], waiting)
	}
	for name, waits := range t.grace.waiting {
		if slices.ContainsFunc(waits, func(w grace.Waiting) bool { return w.Unapproved.Unrecorded }) { // the next examination settles it
			t.grace.waiting[name] = before[name]
			continue
		}
		if known := t.namespaces[name]; known != nil && !t.dryRun() {
			t.raiseGraceEvents(known, waits)
		}
		if !sets.New(waits...).Equal(sets.New(before[name]...)) {
			t.reportPolicies(name)
		}
	}
	for name := range before {
		if _, still := t.grace.waiting[name]; !still {
			t.reportPolicies(name)
		}
	}
}

// raiseGraceEvents sends one Event for each change. The count in it is that of the moment.
func (t *Tracker) raiseGraceEvents(known *knownNamespace, waits []grace.Waiting) {
	raise := func(about corev1.ObjectReference, waits []grace.Waiting) {
		if t.grace.notices[about.UID] == nil {
			t.grace.notices[about.UID] = &events.Raised{}
		}
		total := grace.SumOf(waits)
		t.options.Events.RaiseOnce(about, fmt.Sprint(total.Unapproved.Latest()), total.Notice(), t.grace.notices[about.UID])
	}
	raise(known.reference(), waits)
	bySetting := map[corev1.ObjectReference][]grace.Waiting{}
	for _, waiting := range waits {
		if about, found := t.settingOf(known, waiting.Origin); found {
			bySetting[about] = append(bySetting[about], waiting)
		}
	}
	for about, waits := range bySetting {
		raise(about, waits)
	}
}

// settingOf finds the policy or the scheduler that an origin lies in.
func (t *Tracker) settingOf(known *knownNamespace, origin grace.Origin) (_ corev1.ObjectReference, found bool) {
	resource, name, uid := "", "", types.UID("")
	if p := known.settings.Policy(origin.Policy); p != nil {
		resource, name, uid = config.PolicyResource, p.Name, p.UID
	} else if s := known.settings.Scheduler(origin.Scheduler); s != nil {
		resource, name, uid = s.Kind.Resource, s.Name, s.UID
	}
	f := t.settingsFeedOf(resource, known.Name)
	if f == nil {
		return corev1.ObjectReference{}, false
	}
	api := f.query.Resource
	return corev1.ObjectReference{
		APIVersion: api.GroupVersion().String(), Kind: api.Kind, Namespace: known.Name, Name: name, UID: uid,
	}, true
}
