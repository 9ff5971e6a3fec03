package main

import (
	"context"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/policy"
)

// result is what an edit will lead to.
type result struct {
	text       string
	warnings   []string
	deletesNow bool // or might
}

// foresee returns one result for each pending edit.
func (s *invocation) foresee(ctx context.Context, j *judge, pending []pendingEdit, configKnown bool) ([]result, error) {
	results := make([]result, len(pending))
	var objects []found
	var places []int
	for i, one := range pending {
		if !one.isNamespace() {
			objects, places = append(objects, one.found), append(places, i)
			continue
		}
		var err error
		if results[i], err = s.foreseeNamespace(ctx, j, one.obj); err != nil {
			return nil, err
		}
	}
	subjects, err := s.subjectsOf(ctx, j, objects)
	for i, one := range subjects {
		results[places[i]] = j.foreseeObject(one, configKnown)
	}
	return results, err
}

func (j *judge) foreseeObject(one *subject, configKnown bool) result {
	unread := one.namespace == nil
	if unread { // the daemon can read it, so that is no protection
		one.namespace = &policy.Namespace{}
	}
	v := j.verdict(one)
	r := result{text: j.headline(v), deletesNow: v.State == policy.Due, warnings: j.config.Rivals(one.record, one.namespace, one.newest, j.now)}
	switch {
	case v.State == policy.Due:
		r.text = fmt.Sprintf("expired %s (%s), so ttlgc deletes it at once", relative(v.ExpiresAt, j.now), timestamp(v.ExpiresAt))
	case v.State == policy.Unfinished:
		r.text = "unfinished; its TTL counts from when it finishes"
	case v.State == policy.Terminating:
		r.text = "it is already being deleted, which no annotation undoes"
	case v.Reason == policy.ReasonNoTTL && (!configKnown || unread):
		r.text, r.deletesNow = "its expiry depends on the config or its Namespace, which could not be read", true
	case v.Reason != "" && v.ExpiresAt.IsZero():
		r.text += ": " + j.summary(one)
	}
	return r
}

// foreseeNamespace judges what is in a Namespace before and after its edit.
func (s *invocation) foreseeNamespace(ctx context.Context, j *judge, edited metav1.Object) (result, error) {
	var subjects []*subject
	err := s.survey(ctx, s.everyKind(j.config, edited.GetName()), func(t target, obj metav1.Object) {
		subjects = append(subjects, j.subject(t.servedKind, obj, true))
	})
	if err != nil {
		s.warnf("%v", err)
		return result{text: "what is in it could not be listed", deletesNow: true}, ctx.Err()
	}
	s.readNamespaces(ctx, subjects)
	j.rank(subjects, s.namespaces)
	wasDue := map[*subject]bool{}
	for _, one := range subjects {
		wasDue[one] = j.verdict(one).State == policy.Due
	}
	after := maps.Clone(s.namespaces)
	after[edited.GetName()] = policy.SlimNamespace(edited)
	j.rank(subjects, after)

	var r result
	states := map[policy.State]int{}
	var next policy.Verdict
	ineffective := 0
	for _, one := range subjects {
		v := j.verdict(one)
		states[v.State]++
		r.deletesNow = r.deletesNow || v.State == policy.Due && !wasDue[one]
		if v.ExpiresAt.After(j.now) && (next.ExpiresAt.IsZero() || v.ExpiresAt.Before(next.ExpiresAt)) {
			next = v
		}
		for _, warning := range v.Warnings {
			if warning.Reason == policy.OverrideIneffective {
				ineffective++
				break
			}
		}
	}
	r.text = fmt.Sprintf("%d due now, %d scheduled, %d kept", states[policy.Due], states[policy.Scheduled], states[policy.Kept])
	if !next.ExpiresAt.IsZero() {
		r.text += fmt.Sprintf("; the next expires %s (%s)", relative(next.ExpiresAt, j.now), timestamp(next.ExpiresAt))
	}
	if ineffective > 0 {
		r.warnings = []string{fmt.Sprintf("something else will delete %s in it all the same; `kubectl ttl list -o yaml` says what", count(ineffective, "object"))}
	}
	return r, nil
}
