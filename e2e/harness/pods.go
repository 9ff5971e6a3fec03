package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
)

// podHistory has what a watch has shown of every Pod, also of those that are gone, in the order of their creation.
type podHistory struct {
	mu   sync.Mutex
	pods []*watchedPod
}

type watchedPod struct {
	last    *corev1.Pod
	changes []string // Each is a time and a summary.
}

func watchPods(e *Env) *podHistory {
	h := &podHistory{}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(e.Typed.CoreV1().RESTClient(), "pods", "", fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { h.note(obj, "") },
			UpdateFunc: func(_, obj any) { h.note(obj, "") },
			DeleteFunc: func(obj any) { h.note(obj, "gone, ") },
		},
	})
	go informer.RunWithContext(e.Ctx)
	return h
}

func (h *podHistory) note(obj any, event string) {
	pod, known := obj.(*corev1.Pod)
	if !known {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.pods, func(other *watchedPod) bool { return other.last.UID == pod.UID })
	if i < 0 {
		i, h.pods = len(h.pods), append(h.pods, &watchedPod{last: &corev1.Pod{}})
	}
	watched := h.pods[i]
	if summary := event + summarize(pod); summary != summarize(watched.last) {
		watched.changes = append(watched.changes, time.Now().UTC().Format("15:04:05.000 ")+summary)
	}
	watched.last = pod
}

func summarize(pod *corev1.Pod) string {
	summary := strings.TrimSpace(string(pod.Status.Phase) + " " + pod.Status.Reason)
	if pod.DeletionTimestamp != nil {
		summary += ", terminating"
	}
	if SandboxIsDown(pod) {
		summary += ", no sandbox"
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		states, _ := json.Marshal([]corev1.ContainerState{status.State, status.LastTerminationState}) // They came as JSON.
		summary += fmt.Sprintf("; %s after %d restarts, now and before: %s", status.Name, status.RestartCount, states)
	}
	return summary
}

// SandboxIsDown is true before a Pod's start, and again once the kubelet has cleaned up after its end.
func SandboxIsDown(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionFalse
	})
}

func (h *podHistory) describe(namespace string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var text strings.Builder
	for _, pod := range h.pods {
		if pod.last.Namespace == namespace {
			fmt.Fprintf(&text, "%s\n  %s\n", pod.last.Name, strings.Join(pod.changes, "\n  "))
		}
	}
	return text.String()
}

// Pods returns the last state of each Pod that has ever been in a namespace, and whose name starts so.
func (n *Node) Pods(namespace, prefix string) (pods []*corev1.Pod) {
	n.pods.mu.Lock()
	defer n.pods.mu.Unlock()
	for _, pod := range n.pods.pods {
		if pod.last.Namespace == namespace && strings.HasPrefix(pod.last.Name, prefix) {
			pods = append(pods, pod.last)
		}
	}
	return pods
}

// AwaitPod waits for a Pod in Home whose name starts so, and whose last state passes a test.
func (n *Node) AwaitPod(prefix, what string, holds func(*corev1.Pod) bool) (found *corev1.Pod) {
	n.T.Helper()
	n.Eventually("a Pod "+prefix+"* "+what, func() bool {
		pods := n.Pods(n.Home, prefix)
		if i := slices.IndexFunc(pods, holds); i >= 0 {
			found = pods[i]
		}
		return found != nil
	})
	return found
}

// Started waits until a Pod's containers have run, whether or not they still do.
func (n *Node) Started(prefix string) *corev1.Pod {
	n.T.Helper()
	return n.AwaitPod(prefix, "has started", func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodPending
	})
}

// Ended waits until a Pod has succeeded or failed.
func (n *Node) Ended(prefix string) *corev1.Pod {
	n.T.Helper()
	return n.AwaitPod(prefix, "has ended", func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
}

// Printed waits until the kubelet serves a log of the container main that has the text.
func (n *Node) Printed(prefix, text string) *corev1.Pod {
	n.T.Helper()
	pod := n.Started(prefix)
	n.Eventually(pod.Name+" prints "+text, func() bool {
		log, _ := n.Typed.CoreV1().Pods(n.Home).GetLogs(pod.Name, &corev1.PodLogOptions{Container: "main"}).DoRaw(n.Ctx)
		return strings.Contains(string(log), text)
	})
	return pod
}
