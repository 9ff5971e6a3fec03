package policy

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const readyCondition = "Ready"

// The reasons of the Ready condition. Those for False are also the reasons of Events.
const (
	policyAccepted     = "Accepted"
	InvalidPolicy      = "InvalidPolicy"
	limitExceeded      = "LimitExceeded"
	resourceNotAllowed = "ResourceNotAllowed"
)

type policyStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	Rules              int                `json:"rules"` // for a printer column
	Conditions         []metav1.Condition `json:"conditions"`
	// These are null while nothing waits, which removes them in a merge patch.
	InGrace   *int    `json:"inGrace"`
	GraceEnds *string `json:"graceEnds"`
}

// reportedStatus is what of a policy's status can go out of date.
type reportedStatus struct {
	ready     metav1.Condition
	inGrace   int
	graceEnds string
}

func readStatus(policy map[string]any) reportedStatus {
	var status policyStatus
	fields, _ := policy["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status) != nil || len(status.Conditions) != 1 {
		return reportedStatus{}
	}
	return reportedStatus{status.Conditions[0], ptr.Deref(status.InGrace, 0), ptr.Deref(status.GraceEnds, "")}
}

func keepingWarning(reason, fault string) Warning {
	const longest = 900 // bytes; an Event's message should stay under 1 KiB
	return warningf(reason, "%.*s; until that is mended, ttlgc deletes nothing in this namespace by a default", longest, fault)
}

// PolicyProblem says what is wrong with a policy by itself, if anything is.
func (c *Config) PolicyProblem(p *RetentionPolicy) (Warning, bool) {
	if fault := c.faultOf(p); fault != "" {
		return keepingWarning(InvalidPolicy, fault), true
	}
	if _, unwatched := c.limitedKinds(p, false); len(unwatched) > 0 {
		return Warning{Reason: resourceNotAllowed, Message: describeUnwatched(unwatched)}, true
	}
	return Warning{}, false
}

// ProblemAmong is PolicyProblem for one of a namespace's policies, which together may also pass a limit.
func (c *Config) ProblemAmong(settings Settings, p *RetentionPolicy) (Warning, bool) {
	if settings.Excess() != "" {
		return keepingWarning(limitExceeded, settings.Excess()), true
	}
	return c.PolicyProblem(p)
}

func (c *Config) describeInForce(p *RetentionPolicy) string {
	if len(p.rules) == 0 {
		return "it has no rules"
	}
	if onlyLonger, _ := c.limitedKinds(p, true); len(onlyLonger) > 0 {
		return "its rules are in force, but " + describeOnlyLonger(onlyLonger)
	}
	return "its rules are in force"
}

// PolicyWarnings lists the faults in a policy and in its annotations.
func (c *Judge) PolicyWarnings(namespace string, settings Settings, p *RetentionPolicy) []Warning {
	if c.Excludes(namespace) {
		return nil
	}
	warnings := annotationWarnings(&ttlSetting{}, &p.holds, func() string { return kubectlTarget(PolicyResource, namespace, p.Name) })
	if problem, found := c.ProblemAmong(settings, p); found {
		warnings = append(warnings, problem)
	}
	return append(warnings, p.approval.warnings(namespace)...)
}

// StatusPatch is the merge patch that brings a policy's status up to date, or nil if none is needed.
// A policy in an excluded namespace gets none, since another release may be in charge there.
func (c *Judge) StatusPatch(namespace string, settings Settings, p *RetentionPolicy, waiting Waiting, now time.Time) []byte {
	status := reportedStatus{inGrace: waiting.Objects, ready: metav1.Condition{
		Type: readyCondition, Status: metav1.ConditionTrue, ObservedGeneration: p.generation,
		Reason: policyAccepted, Message: c.describeInForce(p), LastTransitionTime: p.reported.ready.LastTransitionTime,
	}}
	ready := &status.ready
	if waiting.Objects > 0 {
		status.graceEnds = "on approval"
		until := "someone approves"
		if !waiting.Until.IsZero() {
			status.graceEnds, until = timestamp(waiting.Until), timestamp(waiting.Until)
		}
		ready.Message += fmt.Sprintf("; a change has made %d %s overdue, and ttlgc waits until %s: take it back, or run `%s`",
			waiting.Objects, plural(int64(waiting.Objects), "object"), until, waiting.Unapproved.ApproveCommand(namespace))
	}
	if problem, found := c.ProblemAmong(settings, p); found {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, problem.Reason, problem.Message
	}
	if status == p.reported || c.Excludes(namespace) {
		return nil
	}
	if ready.Status != p.reported.ready.Status {
		ready.LastTransitionTime = metav1.NewTime(now)
	}
	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"` // keeps it from landing on another policy of that name
		} `json:"metadata"`
		Status policyStatus `json:"status"`
	}
	patch.Metadata.UID = p.UID
	patch.Status = policyStatus{ObservedGeneration: p.generation, Rules: len(p.rules), Conditions: []metav1.Condition{*ready}}
	if status.inGrace > 0 {
		patch.Status.InGrace, patch.Status.GraceEnds = &status.inGrace, &status.graceEnds
	}
	body, _ := json.Marshal(patch) // these types always encode
	return body
}
