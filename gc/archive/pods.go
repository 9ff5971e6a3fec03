package archive

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ContainersOf lists each attempt of a Pod's containers, in the order in which they ran.
// Those that can have no log are marked so, and the others' Log is empty.
func ContainersOf(pod *corev1.Pod) (all []Container) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	add := func(name string, init bool) {
		var status corev1.ContainerStatus
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
			status = statuses[i]
		}
		latest := Container{Pod: pod.Name, Name: name, Init: init, Node: pod.Spec.NodeName}
		if status.LastTerminationState.Terminated != nil {
			previous := latest.in(status.LastTerminationState)
			previous.Previous = true
			all = append(all, previous)
		}
		switch latest = latest.in(status.State); {
		case pod.Spec.NodeName == "":
			latest.Log = Log{State: Unavailable, Why: "the Pod was never scheduled"}
		case status.State.Waiting != nil:
			latest.Log = Log{State: Unavailable, Why: "the container did not start"}
		}
		all = append(all, latest)
	}
	for _, container := range pod.Spec.InitContainers {
		add(container.Name, true)
	}
	for _, container := range pod.Spec.Containers {
		add(container.Name, false)
	}
	for _, container := range pod.Spec.EphemeralContainers {
		add(container.Name, false)
	}
	return all
}

func (c Container) in(state corev1.ContainerState) Container {
	switch {
	case state.Terminated != nil:
		ended := state.Terminated
		c.ExitCode, c.Reason, c.StartedAt, c.FinishedAt = &ended.ExitCode, ended.Reason, ended.StartedAt.UTC(), ended.FinishedAt.UTC()
	case state.Running != nil:
		c.Reason, c.StartedAt = stillRunning, state.Running.StartedAt.UTC()
	case state.Waiting != nil:
		c.Reason = state.Waiting.Reason
	}
	return c
}

const stillRunning = "Running"

// LongestKubeletError bounds the replies that IsKubeletError recognises, in bytes.
const LongestKubeletError = 1024

// IsKubeletError recognises a whole reply with which a kubelet says, under the status 200, that it has no log.
func IsKubeletError(reply []byte) bool {
	text := strings.TrimSuffix(string(reply), "\n")
	return len(reply) < LongestKubeletError && !strings.Contains(text, "\n") &&
		(strings.HasPrefix(text, "unable to retrieve container logs for ") ||
			strings.HasPrefix(text, "failed to try resolving symlinks in path "))
}
