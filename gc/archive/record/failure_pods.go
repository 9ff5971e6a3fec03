package record

import (
	"cmp"
	"slices"

	"github.com/ttlgc/ttlgc/gc/archive/tasks"
)

const outOfMemory = "OOMKilled"

// judgedPod is a Pod with the attempts of its containers. Those of one container come together, and in order.
type judgedPod struct {
	*tasks.Member
	attempts []*Container
	// jobFailed is set only for a Pod that was deleted. A Job that fails deletes the Pods that are still at work.
	jobFailed bool
}

// podsOf gives them the oldest first. It stands in for the manifests that the tree lacks.
func podsOf(r *Record, tree *tasks.Tree) (pods []*judgedPod) {
	byName, byID := map[string]*tasks.Member{}, map[[2]string]*judgedPod{}
	for _, m := range tree.Members {
		if m.Pod != nil {
			byName[m.Name] = m
		}
	}
	for i := range r.Containers {
		c := &r.Containers[i]
		pod := byID[[2]string{c.Pod, c.PodUID}]
		if pod == nil {
			if pod = (&judgedPod{Member: tree.ByUID(c.PodUID)}); c.PodUID == "" {
				pod.Member = byName[c.Pod]
			}
			if pod.Member == nil || pod.Pod == nil {
				pod.Member = &tasks.Member{Name: c.Pod, UID: c.PodUID, CreatedAt: c.StartedAt, Pod: &tasks.Pod{Slot: c.Pod}}
			}
			if job := tree.JobOf(pod.Member); job != nil && job.State == tasks.Failed && !pod.Pod.DeletedAt.IsZero() {
				if pod.jobFailed = true; !job.EndedAt.IsZero() && job.EndedAt.Before(pod.Pod.DeletedAt) {
					pod.Pod.DeletedAt = job.EndedAt
				}
			}
			pods, byID[[2]string{c.Pod, c.PodUID}] = append(pods, pod), pod
		}
		if !pod.Pod.Containers[c.Name].Debugger {
			pod.attempts = append(pod.attempts, c)
		}
	}
	return pods
}

func (p *judgedPod) succeeded() bool {
	return p.State == tasks.Succeeded || p.State == tasks.Open && !slices.ContainsFunc(p.attempts, func(c *Container) bool {
		return !c.Previous && !c.Sidecar && (c.ExitCode == nil || *c.ExitCode != 0)
	})
}

// failure picks the container that tells most of a Pod's end.
func (p *judgedPod) failure() (best Failure, failed bool) {
	if p.State == tasks.Succeeded && !slices.ContainsFunc(p.attempts, p.jobStopped) { // A program may answer the signal to stop with 0.
		return best, false
	}
	for rest := p.attempts; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].Name == rest[0].Name {
			count++
		}
		f, found := p.failureOf(rest[:count])
		if f.Task, f.Pod = p.Task, p.Member; found && (!failed || p.comesBefore(f, best)) {
			best, failed = f, true
		}
		rest = rest[count:]
	}
	if best.Kind == Disrupted { // Its weight has only served to choose the container.
		best.Weight = Decisive
	}
	return best, failed
}

// comesBefore compares a container with one that is earlier in the spec.
func (p *judgedPod) comesBefore(f, other Failure) bool {
	standing := func(f Failure) int {
		c := f.Container
		return slices.Index([]bool{!c.Sidecar && !p.Pod.Containers[c.Name].Helper, true}, true)
	}
	if order := cmp.Or(cmp.Compare(f.Weight, other.Weight), cmp.Compare(standing(f), standing(other)),
		cmp.Compare(f.Kind, other.Kind)); order != 0 {
		return order < 0
	}
	if f.Kind != Exited || p.Pod.Containers[other.Container.Name].Step != "" {
		return false
	}
	return cmp.Or(f.At.Compare(other.At), cmp.Compare(f.innocence(), other.innocence())) < 0
}

// failureOf takes the attempts of one container.
func (p *judgedPod) failureOf(attempts []*Container) (Failure, bool) {
	last := attempts[len(attempts)-1]
	endedWell := last.ExitCode != nil && *last.ExitCode == 0
	neverStarted := last.NeverRan() || p.Pod.Containers[last.Name].NeverStarted && last.ExitCode == nil && last.StartedAt.IsZero()
	switch {
	case last.PodReason != "":
		weight := Decisive
		if endedWell || neverStarted { // The Pod's other containers may have more to show.
			weight = Survivable
		}
		return Failure{Kind: Disrupted, Weight: weight, Container: last, At: cmp.Or(p.Pod.DisruptedAt, last.FinishedAt)}, true
	case endedWell && !p.endedAfterDeletion(last) && !p.jobStopped(last):
		return Failure{}, false
	}
	for i, c := range slices.Backward(attempts) {
		// In the second of the deletion, a sidecar's exit or a new exit code is more likely the answer to that.
		isNew := i > 0 && attempts[i-1].Failure() != "" && attempts[i-1].Failure() != c.Failure()
		isAnswer := p.endedAfterDeletion(c) || p.endedSinceDeletion(c) && (isNew || c.Sidecar)
		if c.Failure() != "" && !isAnswer {
			weight := Decisive
			if c != last || c.Sidecar { // The kubelet started it again.
				weight = Survivable
			}
			return Failure{Kind: Exited, Weight: weight, Container: c, At: c.FinishedAt}, true
		}
	}
	switch {
	case last.Sidecar && last.HasEnded():
		return Failure{}, false
	case !neverStarted:
		return Failure{Kind: Interrupted, Weight: Incidental, Container: last, At: cmp.Or(p.Pod.DeletedAt, last.FinishedAt)}, true
	case slices.Contains([]string{"", "PodInitializing", "ContainerCreating", UnknownEnd}, last.Reason):
		if slices.ContainsFunc(p.attempts, func(c *Container) bool { return c.Init && !c.Sidecar && c.IsRunning() }) {
			return Failure{}, false // It waits for that one.
		}
		return Failure{Kind: Waiting, Weight: Incidental, Container: last, At: p.CreatedAt}, true
	}
	return Failure{Kind: Blocked, Container: last, At: p.CreatedAt}, true
}

// endedAfterDeletion is false within the same second, since a failure often brings about its Pod's deletion that fast.
func (p *judgedPod) endedAfterDeletion(c *Container) bool {
	return !p.Pod.DeletedAt.IsZero() && c.FinishedAt.After(p.Pod.DeletedAt)
}

func (p *judgedPod) endedSinceDeletion(c *Container) bool {
	return !p.Pod.DeletedAt.IsZero() && !c.FinishedAt.Before(p.Pod.DeletedAt)
}

func (p *judgedPod) jobStopped(c *Container) bool {
	return p.jobFailed && !c.Sidecar && p.endedSinceDeletion(c)
}

func (c Container) wasSignalled() bool {
	const killed, terminated = 137, 143
	return c.ExitCode != nil && (*c.ExitCode == killed || *c.ExitCode == terminated) && c.Reason != outOfMemory
}
