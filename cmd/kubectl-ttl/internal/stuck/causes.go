package stuck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/words"
)

// These are the causes of a run that does not finish.
const (
	Suspended     = "suspended"
	ImagePull     = "image pull"
	MissingConfig = "missing config" // A Secret or ConfigMap is missing, or a key of one.
	CrashLoop     = "crash loop"
	Unschedulable = "unschedulable"
	NotStarting   = "not starting"
	NodeLost      = "node lost"
	NoPod         = "no Pod"
	Queued        = "queued"
	NoStatus      = "no status"
	Running       = "running"
)

// trouble is what one object says of itself. It is zero for a finished one.
type trouble struct {
	cause, detail string
	guessed       bool // It rests on what the status lacks, so an unfinished dependent knows better.
}

func because(cause, detail string) trouble {
	return trouble{cause: cause, detail: words.Shorten(strings.TrimSuffix(words.OneLine(detail), "."))}
}

func guess(cause, detail string) trouble {
	t := because(cause, detail)
	t.guessed = true
	return t
}

func (t trouble) outranks(other trouble) bool {
	order := []string{
		Suspended, ImagePull, MissingConfig, CrashLoop, Unschedulable, NotStarting, NodeLost, NoPod, Queued, NoStatus, Running,
	}
	if other.cause == Queued && !other.guessed && t.cause == Suspended {
		return false // A queue holds a run by suspending it, and with it all its parts.
	}
	return slices.Index(order, t.cause) < slices.Index(order, other.cause)
}

func podTrouble(status *corev1.PodStatus) trouble {
	for _, c := range status.Conditions {
		switch {
		case c.Type != corev1.PodScheduled || c.Status != corev1.ConditionFalse:
		case c.Reason == corev1.PodReasonSchedulingGated:
			return because(Queued, "a scheduling gate holds it")
		default:
			return because(Unschedulable, c.Message)
		}
	}
	if status.Phase == corev1.PodUnknown || status.Reason == "NodeLost" {
		return because(NodeLost, status.Message)
	}
	worst := trouble{cause: Running}
	containers := slices.Concat(status.InitContainerStatuses, status.ContainerStatuses)
	for _, container := range containers {
		if t := containerTrouble(container); t.outranks(worst) {
			worst = t
		}
	}
	runs := slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
	switch {
	case worst.cause != Running || runs || status.Phase == corev1.PodRunning:
		return worst
	case len(status.Conditions) == 0 && len(containers) == 0:
		return because(NoStatus, "no scheduler or Node has taken it up")
	}
	return because(NotStarting, "no container has started, as when a volume, Secret or ConfigMap cannot be mounted; its Events say why")
}

func containerTrouble(c corev1.ContainerStatus) trouble {
	// Between two back-offs, a container that keeps crashing shows as terminated.
	if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 && c.RestartCount > 0 {
		return crashLoop(c, ended)
	}
	waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
	switch waiting.Reason {
	case "", "ContainerCreating", "PodInitializing":
		return trouble{cause: Running}
	case "ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable":
		if c.Image == "" {
			return because(ImagePull, waiting.Message)
		}
		return because(ImagePull, "cannot pull "+c.Image)
	case "CrashLoopBackOff":
		return crashLoop(c, c.LastTerminationState.Terminated)
	case "CreateContainerConfigError":
		if strings.Contains(waiting.Message, "not found") || strings.Contains(waiting.Message, "couldn't find key") {
			return because(MissingConfig, waiting.Message)
		}
	}
	return because(NotStarting, cmp.Or(waiting.Message, waiting.Reason))
}

func crashLoop(c corev1.ContainerStatus, last *corev1.ContainerStateTerminated) trouble {
	detail := fmt.Sprintf("container %s has restarted %s", c.Name, findings.Count(int(c.RestartCount), "time"))
	switch {
	case last == nil:
	case last.Reason == "OOMKilled":
		detail += ", and last ran out of memory"
	default:
		detail += fmt.Sprintf(", and last exited with %d", last.ExitCode)
	}
	return because(CrashLoop, detail)
}
