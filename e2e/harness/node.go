package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// MainInSandbox is the TestMain of a package that uses RealNode. The test program runs itself again inside a sandbox,
// and stays outside to clean up after it, however it ends.
func MainInSandbox(m *testing.M) int {
	if cluster.InSandbox() {
		return m.Run()
	}
	if os.Getenv("E2E_CONTAINERD") == "" {
		fmt.Fprintln(os.Stderr, "Run this through `make test-node`, which checks the machine and fetches the tools.")
		return 1
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	if err := cluster.RunInSandbox(ctx, os.Args...); err != nil {
		fmt.Fprintln(os.Stderr, "the sandbox:", errors.Join(context.Cause(ctx), err))
		return 1
	}
	return 0
}

// Node is an Env whose cluster runs Pods. It has no Proxy.
type Node struct {
	*Env
	// Home is the namespace of the test's or subtest's own objects.
	Home  string
	Store Store
	pods  *podHistory
}

// RealNode starts a cluster with a real kubelet, which has the image that `make image` built under the chart's default name.
func RealNode(t *testing.T) *Node {
	t.Helper()
	e := &Env{Test: Test{T: t, Ctx: t.Context()}}
	var err error
	e.Cluster, err = cluster.StartWithNode(e.Ctx)
	e.Must(err)
	t.Cleanup(e.Cluster.Stop)
	e.Typed = kubernetes.NewForConfigOrDie(e.Cluster.Admin)
	e.Must(e.Cluster.ImportLayout(e.Ctx, cluster.Tool("E2E_IMAGE"), "docker.io/library/ttlgc"))
	n := &Node{Env: e, Home: metav1.NamespaceDefault, Store: DirectoryStore(e), pods: watchPods(e)}
	for _, folder := range []string{n.StorePath(), n.gates()} {
		e.Must(errors.Join(os.Mkdir(folder, 0), os.Chmod(folder, 0o777))) // Pods run as other users.
	}
	t.Cleanup(func() {
		if t.Failed() {
			n.reportDaemonLogs()
		}
	})
	return n
}

// StorePath is the Store's folder, for a hostPath volume.
func (n *Node) StorePath() string { return strings.TrimPrefix(n.Store.URL, "file://") }

// reportDaemonLogs reads the Node's own files, which also have the attempts before a restart.
func (n *Node) reportDaemonLogs() {
	files, _ := filepath.Glob("/var/log/pods/" + cluster.HomeNamespace + "_*/*/*.log") // The pattern is valid.
	for _, file := range files {
		text, _ := exec.Command("tail", "-n", "60", file).Output() // A Pod may be going.
		n.T.Logf("%s ends:\n%s", file, text)
	}
}

// Case runs a subtest in a new namespace of the same name. If it fails, it prints what the kubelet said of each Pod there.
func (n *Node) Case(name string, subtest func(*Node)) { n.run(name, false, subtest) }

// ParallelCase is Case for a subtest that runs beside its siblings, once its parent's function has returned.
func (n *Node) ParallelCase(name string, subtest func(*Node)) { n.run(name, true, subtest) }

func (n *Node) run(name string, parallel bool, subtest func(*Node)) {
	n.T.Run(name, func(t *testing.T) {
		if parallel {
			t.Parallel()
		}
		e := &Env{Test: Test{T: t, Ctx: n.Ctx}, Cluster: n.Cluster, Typed: n.Typed}
		own := &Node{Env: e, Home: name, Store: DirectoryStore(e), pods: n.pods}
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the Pods went through these states:\n%s", own.pods.describe(own.Home))
			}
		})
		e.Namespace(name, "")
		e.Eventually("the namespace admits Pods", func() bool {
			_, err := e.Typed.CoreV1().ServiceAccounts(name).Get(e.Ctx, "default", metav1.GetOptions{})
			return err == nil
		})
		subtest(own)
	})
}

func (n *Node) gates() string { return filepath.Join(n.Cluster.Dir, "gates") }

// AtGate, as a line of a script, waits for OpenGate.
const AtGate = `until [ -e "/gates/$NAMESPACE" ]; do sleep 1; done`

// OpenGate lets the scripts in Home pass AtGate.
func (n *Node) OpenGate() {
	n.T.Helper()
	n.Must(os.WriteFile(filepath.Join(n.gates(), n.Home), nil, 0o644))
}

// PodSpec is the YAML of a Pod whose container main runs a shell script. The script finds its Pod's name in $POD, and /scratch
// outlasts a restart. The Pod shares the Node's network, since one of its own costs more time than all the rest.
func (n *Node) PodSpec(restartPolicy corev1.RestartPolicy, script string) string {
	return fmt.Sprintf(`{restartPolicy: %s, hostNetwork: true, automountServiceAccountToken: false,
  volumes: [{name: gates, hostPath: {path: %q}}, {name: scratch, emptyDir: {sizeLimit: 1Mi}}],
  containers: [{name: main, image: %q, args: [%q],
    env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
          {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}],
    volumeMounts: [{name: gates, mountPath: /gates}, {name: scratch, mountPath: /scratch}]}]}`,
		restartPolicy, n.gates(), cluster.ShellImage, script)
}

// Job describes one in Home that runs a script, and is not tried again.
func (n *Node) Job(name string, restartPolicy corev1.RestartPolicy, script string) workload.Builder {
	return workload.Job(name).In(n.Home).
		With("{status: null, spec: {backoffLimit: 0, template: {spec: %s}}}", n.PodSpec(restartPolicy, script))
}

// Pod describes one in Home that runs a script.
func (n *Node) Pod(name string, restartPolicy corev1.RestartPolicy, script string) workload.Builder {
	return workload.New("Pod", name).In(n.Home).With("{status: null, spec: %s}", n.PodSpec(restartPolicy, script))
}

// AsObject names a Pod for the calls that take any object.
func AsObject(pod *corev1.Pod) *cluster.Object {
	obj := workload.New("Pod", pod.Name).In(pod.Namespace).Object()
	obj.SetUID(pod.UID)
	return obj
}
