package tasks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/archive/internal/argo"
)

// Pod is what only a Pod's manifest tells.
type Pod struct {
	// Slot is the same for the Pods that take each other's place.
	Slot string
	// Restart counts how often the operator had started the whole run anew before it made this Pod.
	Restart int
	// Expendable says that the run is built to outlive its failure.
	Expendable bool
	// DeletedAt is when its deletion was asked for, and DisruptedAt when it was evicted or the like. The first can be too late,
	// since the API server moves it when the kubelet completes the deletion.
	DeletedAt, DisruptedAt time.Time
	// Unscheduled is what the scheduler said of a Pod that got no Node.
	Unscheduled string
	// Containers has those of which there is something to tell, by name.
	Containers map[string]Container
}

// Container adds to what a record lists of one.
type Container struct {
	// Helper marks one that only serves the others, and often ends badly because they did.
	Helper bool
	// Debugger marks an ephemeral container, whose end does not count for its Pod.
	Debugger bool
	// NeverStarted marks one that was still waiting when its Pod ended. The kubelet then makes up an end, and drops why it waited.
	NeverStarted bool
	// Step is its name in a Tekton task. Steps run in their order, and those after a failure exit with 1 at once.
	Step string
	// Message is what the kubelet said of its last end, or of why it waits.
	Message     string
	MemoryLimit string // It is set only if it ran out of memory.
}

func (t *Tree) readPod(m *Member, obj *unstructured.Unstructured) {
	manifest, pod := obj.Object, &Pod{Containers: map[string]Container{}}
	m.Pod, m.State = pod, map[string]State{"Succeeded": Succeeded, "Failed": Failed}[textAt(manifest, "status", "phase")]
	pod.Restart, _ = strconv.Atoi(cmp.Or(markOf(manifest, "jobset.sigs.k8s.io/restart-attempt"),
		markOf(manifest, "volcano.sh/job-version")))
	pod.Expendable = markOf(manifest, "spark-role") == "executor"
	if deletion := obj.GetDeletionTimestamp(); deletion != nil {
		pod.DeletedAt = deletion.Add(-secondsAt(manifest, "metadata", "deletionGracePeriodSeconds"))
	}
	for _, condition := range mapsAt(manifest, "status", "conditions") {
		switch textAt(condition, "type") + "=" + textAt(condition, "status") {
		case "PodScheduled=False":
			pod.Unscheduled = cmp.Or(textAt(condition, "message"), textAt(condition, "reason"))
		case "DisruptionTarget=True":
			pod.DisruptedAt = timeAt(condition, "lastTransitionTime")
		}
	}
	isArgo, isTekton := markOf(manifest, argoNodeName) != "", markOf(manifest, "tekton.dev/taskRun") != ""
	switch owner := m.parent; {
	case isArgo:
		m.Task = stepOf(markOf(manifest, argoNodeName), markOf(manifest, "workflows.argoproj.io/workflow"), "")
		key := nodeKey(owner, markOf(manifest, argo.NodeID))
		if node := t.byKey[key]; node != nil {
			m.Task, m.parent = node.Task, key
		}
		pod.Slot = owner + m.String()
	case markOf(manifest, "jobset.sigs.k8s.io/job-index") != "": // A restart makes new Jobs.
		pod.Slot = m.String()
	case isTekton, markOf(manifest, "job-name") != "", markOf(manifest, "batch.kubernetes.io/job-name") != "":
		pod.Slot = owner + m.Replica
	default:
		pod.Slot = m.Name
	}
	pod.readContainers(manifest, isArgo, isTekton)
}

func (p *Pod) readContainers(manifest map[string]any, isArgo, isTekton bool) {
	limits := map[string]string{}
	for _, list := range []string{"initContainers", "containers", "ephemeralContainers"} {
		for _, spec := range mapsAt(manifest, "spec", list) {
			name := textAt(spec, "name")
			isOperators := isArgo && name == "wait" || isTekton && strings.HasPrefix(name, "sidecar-")
			c := Container{Helper: isOperators, Debugger: list == "ephemeralContainers"}
			if step, isStep := strings.CutPrefix(name, "step-"); isTekton && isStep {
				c.Step = step
			}
			if limits[name] = textAt(spec, "resources", "limits", "memory"); c != (Container{}) {
				p.Containers[name] = c
			}
		}
	}
	statuses := slices.Concat(mapsAt(manifest, "status", "initContainerStatuses"), mapsAt(manifest, "status", "containerStatuses"))
	for _, status := range statuses {
		name := textAt(status, "name")
		c := p.Containers[name]
		end, _ := valueAt(status, "state", "terminated").(map[string]any)
		if end == nil {
			end, _ = valueAt(status, "lastState", "terminated").(map[string]any)
		}
		switch {
		case end == nil:
			c.Message = textAt(status, "state", "waiting", "message")
		case textAt(end, "reason") == "ContainerStatusUnknown":
			c.NeverStarted = textAt(status, "containerID") == "" && valueAt(status, "lastState", "terminated") == nil
		case c.Step == "" && textAt(end, "reason") != "Completed": // Tekton keeps its own results in a step's message.
			c.Message = textAt(end, "message")
		}
		if textAt(end, "reason") == "OOMKilled" {
			c.MemoryLimit = limits[name]
		}
		if c != (Container{}) {
			p.Containers[name] = c
		}
	}
}
