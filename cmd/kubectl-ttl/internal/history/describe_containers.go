package history

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/internal/attempts"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// podID tells apart the Pods of one name.
type podID struct{ name, uid string }

func podOf(c record.Container) podID { return podID{c.Pod, c.PodUID} }

// describeContainers returns lines that tell each Pod's containers, after what ended that Pod, if anything did.
func describeContainers(all []record.Container) (lines []string) {
	var pods []podID
	byPod, namesakes := map[podID][]record.Container{}, map[string]int{}
	for _, c := range all {
		if byPod[podOf(c)] == nil {
			pods = append(pods, podOf(c))
			namesakes[c.Pod]++
		}
		byPod[podOf(c)] = append(byPod[podOf(c)], c)
	}
	for _, pod := range pods {
		name, fate := "Pod "+pod.name, ""
		if namesakes[pod.name] > 1 {
			name += fmt.Sprintf(" (UID %.*s)", records.ShortUID, pod.uid)
		}
		for _, c := range byPod[pod] {
			fate = cmp.Or(fate, strings.Trim(c.PodReason+": "+c.PodMessage, ": "))
		}
		if fate != "" {
			lines = append(lines, fmt.Sprintf("%s was ended as a whole: %s", name, fate))
		}
		for _, group := range attempts.ByContainer(byPod[pod]) {
			lines = append(lines, describeAttempts(group, name)...)
		}
	}
	return lines
}

// describeAttempts takes those of one container in one Pod.
func describeAttempts(group []record.Container, pod string) (lines []string) {
	last := group[len(group)-1]
	who := sortOf(last) + " " + last.Name
	if last.Attempt <= 1 { // It ran once, or the record does not count.
		for i, c := range group {
			which := ""
			if i < len(group)-1 {
				which = ", in its previous attempt,"
			}
			lines = append(lines, fmt.Sprintf("%s%s of %s %s. Its log is %s.", who, which, pod, describeEnd(c), describeLog(c.Log)))
		}
		return lines
	}
	heading := fmt.Sprintf("%s of %s had %s", who, pod, cli.Count(last.Attempt, "attempt"))
	if len(group) < last.Attempt {
		heading += fmt.Sprintf(", of which the record has %d", len(group))
	}
	lines = append(lines, heading+":")
	for len(group) > 0 {
		first, alike := group[0], 1
		end, log := describeEnd(first), describeLog(first.Log)
		for alike < len(group) && group[alike].Attempt == first.Attempt+alike &&
			describeEnd(group[alike]) == end && describeLog(group[alike].Log) == log {
			alike++
		}
		if alike == 1 {
			lines = append(lines, fmt.Sprintf("  Attempt %d %s. Its log is %s.", first.Attempt, end, log))
		} else {
			lines = append(lines, fmt.Sprintf("  Each of attempts %d to %d %s. Each log is %s.",
				first.Attempt, first.Attempt+alike-1, end, log))
		}
		group = group[alike:]
	}
	return lines
}

func sortOf(c record.Container) string {
	switch {
	case c.Sidecar:
		return "Sidecar"
	case c.Init:
		return "Init container"
	}
	return "Container"
}

func describeEnd(c record.Container) string {
	end := "left no exit code"
	if c.ExitCode != nil {
		end = fmt.Sprintf("exited with %d", *c.ExitCode)
	}
	ended := c.HasEnded() || c.Previous || c.PodReason != "" || !c.FinishedAt.IsZero()
	switch {
	case c.Reason == record.Stopped && c.Sidecar:
		return "was stopped with its Pod, as a sidecar is, and " + end
	case c.Reason == record.Stopped:
		return "was stopped by its Pod's deletion, and " + end
	case c.NeverRan():
		end = "did not start"
	case !ended:
		end = "had not ended"
	case c.IsRunning():
		return "was last seen running, and " + end
	}
	if c.Reason != "" {
		end += " (" + c.Reason + ")"
	}
	return end
}

func describeLog(log record.Log) string {
	return strings.TrimSuffix(string(log.State)+": "+log.Why, ": ")
}
