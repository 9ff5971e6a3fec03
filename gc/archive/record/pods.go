package record

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// LongestAccount bounds what an object says of its end, in bytes.
const LongestAccount = 2000

// These are Reasons of a container without an exit code. The second is the kubelet's word.
const (
	stillRunning = "Running"
	UnknownEnd   = "ContainerStatusUnknown"
)

const (
	neverScheduled = "the Pod was never scheduled"
	neverStarted   = "the container did not start"
)

// ContainersOf lists the attempts that a Pod's status tells of, in the order in which they ran. Previous then says that the kubelet
// serves the attempt as the previous one. Those that can have no log are marked so, and the others' Log is empty.
func ContainersOf(pod *corev1.Pod) (all []Container) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	add := func(c Container) {
		var status corev1.ContainerStatus
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name }); i >= 0 {
			status = statuses[i]
		}
		c.Pod, c.PodUID, c.Node, c.Attempt = pod.Name, string(pod.UID), pod.Spec.NodeName, int(status.RestartCount)+1
		all = append(all, attemptsOf(pod, c, status)...)
	}
	for _, container := range pod.Spec.InitContainers {
		restarts := container.RestartPolicy
		add(Container{Name: container.Name, Init: true, Sidecar: restarts != nil && *restarts == corev1.ContainerRestartPolicyAlways})
	}
	for _, container := range pod.Spec.Containers {
		add(Container{Name: container.Name})
	}
	for _, container := range pod.Spec.EphemeralContainers {
		add(Container{Name: container.Name})
	}
	return all
}

// attemptsOf gives a container's latest attempt, after the one before it if the status has that.
func attemptsOf(pod *corev1.Pod, latest Container, status corev1.ContainerStatus) (attempts []Container) {
	state, before := status.State, status.LastTerminationState.Terminated
	if (state.Running != nil || isReal(state.Terminated)) && isReal(before) {
		previous := latest.endedAs(before)
		previous.Attempt, previous.Previous = latest.Attempt-1, true
		attempts = append(attempts, previous)
	}
	switch {
	case state.Running != nil:
		latest.Reason, latest.StartedAt = stillRunning, state.Running.StartedAt.UTC()
	case isReal(state.Terminated):
		if latest = latest.endedAs(state.Terminated); wasStopped(pod, latest) {
			latest.Reason = Stopped
		}
	case isReal(before): // It waits for a restart, as in CrashLoopBackOff.
		latest = latest.endedAs(before)
	case state.Terminated != nil || before != nil:
		// The kubelet has lost sight of it, as after an eviction. It then also counts a restart, unless the Pod is being deleted.
		if latest.Reason = UnknownEnd; pod.DeletionTimestamp == nil || pod.Status.Reason != "" {
			latest.Attempt = max(1, latest.Attempt-1)
		}
	case state.Waiting != nil:
		latest.Reason, latest.Log = state.Waiting.Reason, Log{State: Unavailable, Why: neverStarted}
	case pod.Status.Phase == corev1.PodPending:
		latest.Log = Log{State: Unavailable, Why: neverStarted}
	}
	if pod.Spec.NodeName == "" {
		latest.Log = Log{State: Unavailable, Why: neverScheduled}
	}
	latest.PodReason, latest.PodMessage = disruptionOf(pod)
	return append(attempts, latest)
}

// isReal is false for the end, with the exit code 137, that the kubelet makes up for a container that it cannot find.
func isReal(end *corev1.ContainerStateTerminated) bool { return end != nil && end.Reason != UnknownEnd }

func (c Container) endedAs(end *corev1.ContainerStateTerminated) Container {
	c.ExitCode, c.Reason, c.StartedAt, c.FinishedAt = &end.ExitCode, end.Reason, end.StartedAt.UTC(), end.FinishedAt.UTC()
	return c
}

// wasStopped recognises a container that the kubelet ended by a signal, since its Pod was done or was being deleted.
func wasStopped(pod *corev1.Pod, c Container) bool {
	if c.Reason != "Error" || !c.wasSignalled() {
		return false
	}
	if pod.DeletionTimestamp == nil || pod.DeletionGracePeriodSeconds == nil || c.Sidecar {
		return c.Sidecar
	}
	askedAt := pod.DeletionTimestamp.Add(-time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
	return !c.FinishedAt.Before(askedAt)
}

// disruptionOf says why something other than its containers ended a Pod.
func disruptionOf(pod *corev1.Pod) (reason, message string) {
	reason, message = pod.Status.Reason, pod.Status.Message
	for _, condition := range pod.Status.Conditions {
		if reason == "" && condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			reason, message = condition.Reason, condition.Message
		}
	}
	if reason == "" {
		return "", ""
	}
	return reason, fmt.Sprintf("%.*s", LongestAccount, message)
}

// IsRunning is true for an attempt that had started and not ended.
func (c Container) IsRunning() bool { return c.Reason == stillRunning }

// HasEnded is true for an attempt that is known to be over, be it without an exit code.
func (c Container) HasEnded() bool { return c.ExitCode != nil || c.Reason == UnknownEnd }

// NeverRan is true for an attempt that can have no log.
func (c Container) NeverRan() bool { return c.Log.Why == neverScheduled || c.Log.Why == neverStarted }
