package node

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Each script's last line names its Pod, so that no other log can pass for it.
const (
	firstLine   = "first line"
	failedCode  = 3
	stoppedCode = 7

	failAtOnce   = `echo first line; echo "last line of $POD"; exit 3`
	untilStopped = `trap 'echo "last line of $POD"; exit 7' TERM; echo first line; sleep 3600 & wait`
	// countAttempts sets $n, from 1.
	countAttempts = `echo >>/scratch/attempts; n=$(wc -l </scratch/attempts); echo "attempt $n"; `
)

// The test plays the operator of a Workflow or a JobSet.
func startWorkflow(n *harness.Node) *cluster.Object {
	n.T.Helper()
	return n.Create(workload.New("Workflow", "etl").In(n.Home).State("running"))
}

func fail(n *harness.Node, run *cluster.Object) {
	n.T.Helper()
	finished := workload.New(run.GetKind(), run.GetName()).State("failed").At(time.Now()).Object()
	current := n.Get(run)
	current.SetLabels(finished.GetLabels())
	n.SetStatus(current, finished)
}

// savedRun is a run's ZIP, with checks on it and on what the plugin makes of it.
type savedRun struct {
	harness.SavedRecord
	n *harness.Node
}

// saved waits for a run's record.
func saved(n *harness.Node, run *cluster.Object) savedRun {
	n.T.Helper()
	return savedRun{n.Store.Saved(run), n}
}

// failf also prints the record, if this is the test's first failure.
func (r savedRun) failf(format string, args ...any) {
	r.n.T.Helper()
	if !r.n.T.Failed() {
		r.n.T.Logf("%s has the record.json %s", r.Key, r.Members["record.json"])
	}
	r.n.T.Errorf("%s: %s", r.Name, fmt.Sprintf(format, args...))
}

// attempts returns those of a Pod's container main, the first one first.
func (r savedRun) attempts(pod string) []record.Container {
	attempts := slices.DeleteFunc(slices.Clone(r.Containers), func(c record.Container) bool { return c.Pod != pod || c.Name != "main" })
	slices.SortStableFunc(attempts, func(a, b record.Container) int { return a.Attempt - b.Attempt })
	return attempts
}

// keeps expects the last attempt of a Pod's container main to have its exit code, and its log from the first line to the last.
func (r savedRun) keeps(pod string, exitCode int32) {
	r.n.T.Helper()
	attempts := slices.DeleteFunc(r.attempts(pod), func(c record.Container) bool { return c.Previous })
	if len(attempts) != 1 {
		r.failf("%s has %d last attempts, want 1", pod, len(attempts))
		return
	}
	r.has(attempts[0], exitCode, firstLine+"\nlast line of "+pod+"\n")
}

// has expects an attempt to have that exit code, and a log that ends so.
func (r savedRun) has(attempt record.Container, exitCode int32, end string) {
	r.n.T.Helper()
	if log := r.Members[attempt.Log.File]; attempt.ExitCode == nil || *attempt.ExitCode != exitCode || !strings.HasSuffix(log, end) {
		text, _ := json.Marshal(attempt) // It came as JSON.
		r.failf("want the exit code %d and a log that ends in %q, got %q in %s", exitCode, end, log, text)
	}
}

// plugin runs a command of `kubectl ttl` on the run. It reads through the archive's API, as a tenant's would.
func (r savedRun) plugin(command string, more ...string) string {
	r.n.T.Helper()
	return r.n.Kubectl(fmt.Sprintf("ttl %s %s/%s -n %s", command, r.Resource, r.Name, r.Namespace), more...).Out
}

// history returns what `kubectl ttl history` lists in a namespace.
func history(n *harness.Node) []record.Run {
	n.T.Helper()
	var list struct{ Items []record.Run }
	n.Must(json.Unmarshal([]byte(n.Kubectl("ttl history -o json -n "+n.Home).Out), &list))
	return list.Items
}
