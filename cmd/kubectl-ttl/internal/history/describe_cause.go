package history

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/archive/tasks"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// mostListed bounds the lines on other failures, and the descendants that a prefix names.
const mostListed = 5

// first returns nil if all that went wrong was made good.
func (t *teller) first() *record.Failure {
	if len(t.failures) == 0 || t.failures[0].Weight == record.MadeGood || t.run.Outcome == string(kinds.Succeeded) {
		return nil
	}
	return &t.failures[0]
}

// ledWithAccount reports whether the run's own words are the best cause that there is, and so come first.
func (t *teller) ledWithAccount() bool {
	if len(t.tree.Members) == 0 || t.run.Outcome == string(kinds.Succeeded) {
		return false
	}
	first := t.first()
	return first == nil || first.Weight == record.Incidental || tasks.IsDeadline(t.run.Reason)
}

func (t *teller) tellCause(ctx context.Context) {
	first := t.first()
	if account := accountOf(t.run.Reason, t.run.Message); account != "" && t.ledWithAccount() {
		t.say("It said: %s", account)
	}
	switch {
	case first != nil:
		t.tellFailure(ctx, *first, headingOf(*first))
	case len(t.run.Containers) == 0:
		t.say("The record shows no Pod of it.")
	default:
		t.say("The record shows no Pod that failed for good.")
	}
	if first == nil {
		t.tellWarning(t.run.UID, t.run.Reason)
	}
	t.tellOthers(first)
	if len(t.run.Gaps) > 0 {
		t.say("This goes only by what the record shows. The notes below say what it lacks.")
	}
	if cause := t.run.CauseAmong(t.failures); t.run.Cause != cause && t.run.Cause != t.run.Outcome && t.run.Cause != t.run.Reason {
		t.say("`history` has %q for it, since it goes by the exit codes alone for this record.", t.run.Cause)
	}
}

func headingOf(f record.Failure) string {
	switch {
	case f.TimedOut:
		return "Ran out of time"
	case f.Weight == record.Incidental:
		return "Unfinished at its end"
	case f.Kind == record.Interrupted:
		return "Stopped first"
	}
	return "Failed first"
}

// tellFailure says where, why, and what the log ends with.
func (t *teller) tellFailure(ctx context.Context, f record.Failure, heading string) {
	t.say("%s: %s.", heading, placeOf(f))
	if f.TimedOut {
		t.say("The deadline passed at %s.", cli.Date(f.At))
	}
	c := f.Container
	if c == nil {
		t.say("The record shows no Pod of it that failed.")
		t.tellWitness(f)
		t.tellWarning(f.Witness.UID, f.Witness.Reason)
		return
	}
	t.told[podOf(*c)] = true
	t.say("%s", whyOf(f))
	facts := f.Pod.Pod.Containers[c.Name]
	if facts.MemoryLimit != "" {
		t.say("Its memory limit was %s.", facts.MemoryLimit)
	}
	t.tellStop(f)
	t.tellWitness(f)
	var log []byte
	if !c.NeverRan() && f.Kind != record.Waiting {
		log = t.tellLog(ctx, *c)
	}
	// With FallbackToLogsOnError, the message is only the log's end.
	if !c.Previous && f.Kind != record.Disrupted && !bytes.Contains(log, []byte(facts.Message)) {
		t.say("Its status said: %s", accountOf("", facts.Message))
	}
	if c.ExitCode == nil && c.StartedAt.IsZero() && f.Pod.Pod.Unscheduled == "" {
		t.tellWarning(f.Pod.UID, c.PodReason)
	}
}

// tellStop gives the kubelet's word that an exit was no container's own idea, as after a failed probe or a deletion.
func (t *teller) tellStop(f record.Failure) {
	c := f.Container
	for _, event := range t.run.Events {
		if f.Kind == record.Exited && event.UID == f.Pod.UID && event.Reason == "Killing" && !event.At.Before(c.StartedAt) &&
			!event.At.After(c.FinishedAt) && strings.Contains(strings.ToLower(event.Message)+" ", "container "+c.Name+" ") {
			t.say("By then the kubelet was stopping it: %s", accountOf("", event.Message))
			return
		}
	}
}

func placeOf(f record.Failure) string {
	parts := []string{f.String()}
	if c := f.Container; c != nil {
		container := strings.ToLower(sortOf(*c)) + " " + c.Name
		if step := f.Pod.Pod.Containers[c.Name].Step; step != "" {
			parts = append(parts, "step "+step)
		}
		if c.Attempt > 1 || c.Previous && c.Attempt == 1 {
			container += fmt.Sprint(", attempt ", c.Attempt)
		}
		if parts = append(parts, "Pod "+c.Pod); c.Node != "" {
			parts = append(parts, container+", on Node "+c.Node)
		}
	} else if f.Witness.Kind != "" {
		parts = append(parts, f.Witness.Kind+" "+f.Witness.Name)
	}
	return cmp.Or(strings.TrimPrefix(strings.Join(parts, ", "), ", "), "its entrypoint")
}

func whyOf(f record.Failure) string {
	c, at := *f.Container, ""
	if moment := cmp.Or(c.FinishedAt, f.Pod.Pod.DisruptedAt); !moment.IsZero() {
		at = " at " + cli.Date(moment)
	}
	switch {
	case f.Kind == record.Disrupted:
		return fmt.Sprintf("The whole Pod was ended%s: %s", at, accountOf(c.PodReason, c.PodMessage))
	case c.Node == "" && c.NeverRan():
		return strings.TrimSuffix("It was never scheduled. "+accountOf("", f.Pod.Pod.Unscheduled), " ")
	case f.Kind == record.Blocked:
		return fmt.Sprintf("It could not start (%s).", c.Reason)
	case f.Kind == record.Waiting:
		return "It had not started yet."
	case c.IsRunning() && !c.Previous:
		return "It was still running."
	case f.Kind == record.Interrupted && c.ExitCode != nil && f.WasDeleted():
		return fmt.Sprintf("It was stopped by its Pod's deletion, and exited with %d%s.", *c.ExitCode, at)
	case f.Kind == record.Interrupted && c.ExitCode != nil && c.Reason != record.Stopped:
		return fmt.Sprintf("It was told to stop, and exited with %d%s.", *c.ExitCode, at)
	}
	return fmt.Sprintf("It %s%s.", describeEnd(c), at)
}

// tellWitness leaves out an Argo step's words where they only repeat the exit code.
func (t *teller) tellWitness(f record.Failure) {
	if w := f.Witness; w != nil && w.Reason+w.Message != "" && (f.Container == nil || !strings.Contains(w.Message, "(exit code ")) {
		t.say("The %s said: %s", cmp.Or(w.Kind, "step"), accountOf(w.Reason, w.Message))
	}
}

// bareError matches a warning like "Error: ImagePullBackOff", which the kubelet sends after the one that says why.
var bareError = regexp.MustCompile(`^Error: \w+$`)

// tellWarning gives an object's last one that adds to the reason already told. That often is all that says why it got no further.
func (t *teller) tellWarning(uid, told string) {
	last := ""
	for _, event := range t.run.Events {
		if event.UID == uid && event.Type == corev1.EventTypeWarning && event.Reason != told &&
			(last == "" || !bareError.MatchString(event.Message)) {
			last = accountOf(event.Reason, event.Message)
		}
	}
	if last != "" {
		t.say("Its last warning was: %s", last)
	}
}

// tellOthers counts the rest by their role and their end.
func (t *teller) tellOthers(first *record.Failure) {
	type group struct{ role, end string }
	var order []group
	members := map[group][]record.Failure{}
	for i, f := range t.failures {
		if first != nil && i == 0 {
			continue
		}
		key := group{f.Role, endOf(f)}
		if members[key] = append(members[key], f); len(members[key]) == 1 {
			order = append(order, key)
		}
	}
	if len(order) > 0 {
		t.say("Besides:")
	}
	for _, key := range order[:min(len(order), mostListed)] {
		one, who := members[key][0], cli.Count(len(members[key]), "task")
		switch {
		case one.Pod != nil && len(members[key]) == 1:
			who = "Pod " + one.Pod.Name
		case one.Pod != nil:
			who = fmt.Sprintf("Pod %s and %d more", one.Pod.Name, len(members[key])-1)
		}
		t.say("  %s: %s", strings.TrimPrefix(key.role+", "+who, ", "), key.end)
	}
	if len(order) > mostListed {
		t.say("  and %s", cli.Count(len(order)-mostListed, "more such line"))
	}
}

func endOf(f record.Failure) string {
	end := f.Brief()
	switch {
	case f.TimedOut:
	case f.Kind == record.Waiting:
		end = "had not started"
	case f.Kind == record.Interrupted:
		end = "stopped, or still running"
	case f.Kind == record.Reported:
		end = cmp.Or(end, "failed")
	case f.Kind == record.Exited && f.WasDeleted():
		end += ", as its Pod was being deleted"
	}
	if f.Weight == record.MadeGood {
		end += ", which was made good or tolerated"
	}
	return end
}

// tellNamed tells of the descendants that the user asked for.
func (t *teller) tellNamed(ctx context.Context) {
	if t.named.Resource == "" || len(t.tree.Members) == 0 {
		return
	}
	var named []*tasks.Member
	for _, m := range t.tree.Members[1:] {
		if m.Resource != "" && t.named.Matches(m.Resource, m.Name) {
			named = append(named, m)
		}
	}
	for _, f := range t.failures { // The record may have only a Pod's containers.
		if f.Pod != nil && f.Pod.Resource == "" && t.named.Matches(kinds.PodResource, f.Pod.Name) {
			named = append(named, f.Pod)
		}
	}
	for _, m := range named[:min(len(named), mostListed)] {
		t.streams.Printf("")
		t.tellMember(ctx, m)
	}
	if len(named) > mostListed {
		t.say("That name fits %s.", cli.Count(len(named)-mostListed, "more descendant"))
	}
}

func (t *teller) tellMember(ctx context.Context, m *tasks.Member) {
	name := records.ObjectName(cmp.Or(m.Resource, kinds.PodResource), m.Kind, m.Name)
	withTask := strings.TrimSuffix(name+" ("+m.String()+")", " ()")
	if m.Pod != nil {
		t.told[podID{m.Name, m.UID}] = true
	}
	i := slices.IndexFunc(t.failures, func(f record.Failure) bool {
		return f.Pod == m || f.Witness == m || m.Pod == nil && f.Pod != nil && slices.Contains(slices.Collect(t.tree.Above(f.Pod)), m)
	})
	switch {
	case m.State == tasks.Succeeded:
		t.say("%s succeeded.", withTask)
	case i < 0:
		t.say("The record shows no failure of %s.", withTask)
	case i == 0 && t.first() != nil:
		t.say("The above is of %s.", name)
	case t.failures[i].Weight == record.MadeGood:
		t.tellFailure(ctx, t.failures[i], "In "+name+", but made good or tolerated")
	default:
		t.tellFailure(ctx, t.failures[i], "In "+name)
	}
}
