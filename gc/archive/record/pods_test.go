package record

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// The statuses have the shapes in which a kubelet 1.34 writes them.
func TestWhatAStatusSaysOfItsAttempts(t *testing.T) {
	const (
		lost    = "{terminated: {exitCode: 137, reason: ContainerStatusUnknown}}"
		failed  = "{terminated: {exitCode: 3, reason: Error, finishedAt: '2030-01-01T12:00:00Z'}}"
		killed  = "{terminated: {exitCode: 137, reason: Error, finishedAt: '2030-01-01T12:00:00Z'}}"
		backOff = "{waiting: {reason: CrashLoopBackOff}}"
	)
	deletedAt := func(second int) string {
		return fmt.Sprintf("deletionTimestamp: '2030-01-01T12:00:%dZ', deletionGracePeriodSeconds: 30", second)
	}
	for name, tc := range map[string]struct{ metadata, status, container, want, cause string }{
		"a restart": {"", "", "restartCount: 2, state: {running: {}}, lastState: " + failed,
			"2 previous 3 Error; 3 Running", "exit 3, Error"},
		"CrashLoopBackOff": {"", "", "restartCount: 1, state: " + backOff + ", lastState: " + failed, "2 3 Error", "exit 3, Error"},
		"an image that never came": {"", "", "state: {waiting: {reason: ErrImagePull}}",
			"1 ErrImagePull (the container did not start)", "ErrImagePull"},
		"an eviction that loses the container": {"", "reason: Evicted,", "restartCount: 1, state: " + lost + ", lastState: " + lost,
			"1 ContainerStatusUnknown", "Evicted"},
		"and the Pod's deletion after it": {deletedAt(30), "reason: Evicted,", "restartCount: 1, state: " + lost + ", lastState: " + lost,
			"1 ContainerStatusUnknown", "Evicted"},
		"an eviction that sees the exit": {"", "reason: Evicted,", "state: " + killed, "1 137 Error", "Evicted"},
		"a drain": {deletedAt(30), "conditions: [{type: DisruptionTarget, status: 'True', reason: EvictionByEvictionAPI}],",
			"state: " + killed, "1 137 Stopped", "EvictionByEvictionAPI"},
		"a kill by the deletion":     {deletedAt(29), "", "state: " + killed, "1 137 Stopped", ""},
		"a kill before the deletion": {deletedAt(40), "", "state: " + killed, "1 137 Error", "exit 137, Error"},
		"a deletion in a back-off": {deletedAt(30), "", "restartCount: 1, state: " + lost + ", lastState: " + failed,
			"2 3 Error", "exit 3, Error"},
	} {
		var pod corev1.Pod
		err := utilyaml.Unmarshal(fmt.Appendf(nil, `
metadata: {%s}
spec: {nodeName: node, initContainers: [{name: proxy, restartPolicy: Always}], containers: [{name: main}]}
status: {%s containerStatuses: [{name: main, %s}],
  initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 143, reason: Error}}}]}`,
			tc.metadata, tc.status, tc.container), &pod)
		if err != nil {
			t.Fatal(err)
		}
		run := Run{Record: Record{Containers: ContainersOf(&pod)}}
		if sidecar := run.Containers[0]; !sidecar.Sidecar || sidecar.Reason != Stopped {
			t.Errorf("%s: the sidecar is %+v", name, sidecar)
		}
		var got []string
		for _, c := range run.Containers[1:] {
			got = append(got, describe(c))
		}
		if run.Summarize(); strings.Join(got, "; ") != tc.want || run.Cause != tc.cause {
			t.Errorf("%s: got %q with the cause %q, want %q and %q", name, got, run.Cause, tc.want, tc.cause)
		}
	}
}

func describe(c Container) string {
	text := fmt.Sprint(c.Attempt)
	if c.Previous {
		text += " previous"
	}
	if c.ExitCode != nil {
		text += fmt.Sprint(" ", *c.ExitCode)
	}
	if text += " " + c.Reason; c.Log.Why != "" {
		text += " (" + c.Log.Why + ")"
	}
	return text
}

func TestTheKubeletsErrorsAreToldFromALog(t *testing.T) {
	for reply, log := range map[string]string{
		"unable to retrieve container logs for containerd://1f":                          "",
		`failed to open log file "/var/log/pods/x/0.log": no such file or directory`:     "",
		"one\ntwo\nfailed to create fsnotify watcher: too many open files":               "one\ntwo\n",
		`half a linefailed to read log file "/var/log/pods/x/0.log": input/output error`: "half a line",
		"failed to open log file \"a\": denied\n":                                        "failed to open log file \"a\": denied\n",
		"got rpc error: code = X desc = down":                                            "got rpc error: code = X desc = down",
	} {
		if got, _ := CutKubeletError([]byte(reply)); string(got) != log || IsKubeletError([]byte(reply)) != (log == "") {
			t.Errorf("%q leaves the log %q, want %q", reply, got, log)
		}
	}
}
