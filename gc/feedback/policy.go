// Package feedback is what ttlgc tells a team about its Namespace, its RetentionPolicies and its schedulers,
// in Events and in the status of a policy.
package feedback

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

const readyCondition = "Ready"

// The reasons of the Ready condition. Those for False are also the reasons of Events.
const (
	policyAccepted     = "Accepted"
	InvalidPolicy      = "InvalidPolicy"
	limitExceeded      = "LimitExceeded"
	resourceNotAllowed = "ResourceNotAllowed"
)

func keepingWarning(reason, fault string) marks.Warning {
	const longest = 900 // bytes; an Event's message should stay under 1 KiB
	return marks.Warningf(reason, "%.*s; until that is mended, ttlgc deletes nothing in this namespace by a default", longest, fault)
}

// PolicyProblem says what is wrong with a policy by itself, if anything is.
func PolicyProblem(c *config.Config, p *config.RetentionPolicy) (marks.Warning, bool) {
	if fault := c.FaultOf(p); fault != "" {
		return keepingWarning(InvalidPolicy, fault), true
	}
	if _, unwatched := c.LimitedKinds(p, false); len(unwatched) > 0 {
		return marks.Warning{Reason: resourceNotAllowed, Message: config.DescribeUnwatched(unwatched)}, true
	}
	return marks.Warning{}, false
}

// ProblemAmong is PolicyProblem for one of a namespace's policies, which together may also pass a limit.
func ProblemAmong(c *config.Config, rules team.Rules, p *config.RetentionPolicy) (marks.Warning, bool) {
	if rules.Excess() != "" {
		return keepingWarning(limitExceeded, rules.Excess()), true
	}
	return PolicyProblem(c, p)
}

func describeInForce(c *config.Config, p *config.RetentionPolicy) string {
	if len(p.Rules) == 0 {
		return "it has no rules"
	}
	if onlyLonger, _ := c.LimitedKinds(p, true); len(onlyLonger) > 0 {
		return "its rules are in force, but " + config.DescribeOnlyLonger(onlyLonger)
	}
	return "its rules are in force"
}

// PolicyWarnings lists the faults in a policy and in its annotations.
func PolicyWarnings(c *config.Config, namespace string, rules team.Rules, p *config.RetentionPolicy) []marks.Warning {
	if c.ExcludesNamespace(namespace) {
		return nil
	}
	warnings := marks.AnnotationWarnings(
		&marks.TTL{},
		&p.Holds,
		func() string { return words.KubectlTarget(config.PolicyResource, namespace, p.Name) },
	)
	if problem, found := ProblemAmong(c, rules, p); found {
		warnings = append(warnings, problem)
	}
	return slices.Concat(warnings, unitWarnings(p), p.Approval.Warnings(namespace))
}

// unitWarnings names only the first small number with no unit, so that one policy cannot raise a flood of Events.
func unitWarnings(p *config.RetentionPolicy) []marks.Warning {
	for _, r := range p.Rules {
		for _, field := range []struct{ key, text string }{
			{"ttl", r.Spec.TTL}, {"podTTL", r.Spec.PodTTL}, {"keepLastFor", r.Spec.KeepLastFor},
		} {
			if advice := ttl.BareNumbers(field.text); len(advice) > 0 {
				return []marks.Warning{marks.Warningf(marks.TTLWithoutUnit, "the %s of rule %q: %s", field.key, r.Name, advice[0])}
			}
		}
	}
	return nil
}

// StatusPatch is the merge patch that brings a policy's status up to date, or nil if none is needed.
// A policy in an excluded namespace gets none, since another release may be in charge there.
func StatusPatch(
	c *config.Config,
	namespace string,
	rules team.Rules,
	p *config.RetentionPolicy,
	waiting grace.Waiting,
	now time.Time,
) []byte {
	status := config.ReportedStatus{InGrace: waiting.Objects, Ready: metav1.Condition{
		Type: readyCondition, Status: metav1.ConditionTrue, ObservedGeneration: p.Generation,
		Reason: policyAccepted, Message: describeInForce(c, p), LastTransitionTime: p.Reported.Ready.LastTransitionTime,
	}}
	ready := &status.Ready
	if waiting.Objects > 0 {
		status.GraceEnds = "on approval"
		until := "someone approves"
		if !waiting.Until.IsZero() {
			status.GraceEnds, until = words.Timestamp(waiting.Until), words.Timestamp(waiting.Until)
		}
		ready.Message += fmt.Sprintf("; a change has made %d %s overdue, and ttlgc waits until %s: take it back, or run `%s`",
			waiting.Objects, words.Plural(int64(waiting.Objects), "object"), until, waiting.Unapproved.ApproveCommand(namespace))
	}
	if problem, found := ProblemAmong(c, rules, p); found {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, problem.Reason, problem.Message
	}
	if status == p.Reported || c.ExcludesNamespace(namespace) {
		return nil
	}
	if ready.Status != p.Reported.Ready.Status {
		ready.LastTransitionTime = metav1.NewTime(now)
	}
	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"` // keeps it from landing on another policy of that name
		} `json:"metadata"`
		Status config.PolicyStatus `json:"status"`
	}
	patch.Metadata.UID = p.UID
	patch.Status = config.PolicyStatus{ObservedGeneration: p.Generation, Rules: len(p.Rules), Conditions: []metav1.Condition{*ready}}
	if status.InGrace > 0 {
		patch.Status.InGrace, patch.Status.GraceEnds = &status.InGrace, &status.GraceEnds
	}
	body, _ := json.Marshal(patch) // these types always encode
	return body
}
