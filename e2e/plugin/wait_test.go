package plugin

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestPluginWait(t *testing.T) {
	e := harness.New(t, "Workflow")
	e.Daemon()
	proxy, err := e.Cluster.StartProxy() // The plugin gets one of its own.
	e.Must(err)
	t.Cleanup(proxy.Close)
	kubeconfig, err := e.Cluster.WriteKubeconfig(proxy.Route(e.Cluster.Admin))
	e.Must(err)

	// waiting returns once the command has listed, and is watching from there.
	waiting := func(line string) func() harness.Result {
		before := len(proxy.Requests())
		args := append(strings.Fields("wait --timeout=2m "+line), "--kubeconfig", kubeconfig)
		finish := e.Begin(e.Cluster.Command(e.Ctx, racedPlugin(), args...))
		e.Eventually("the plugin is watching", func() bool {
			requests := proxy.Requests()[before:]
			return len(requests) > 0 && requests[len(requests)-1].Query.Has("watch")
		})
		return finish
	}
	running := func(name string) workload.Builder { return workload.Job(name).State("running").FixedStart() }
	end := func(job *cluster.Object, state string) {
		e.SetStatus(job, workload.Job("").State(state).FixedStart().Object())
	}

	e.Run("outcomes that are already known", func() {
		e.Create(workload.Job("good"))
		e.Create(workload.New("Workflow", "bad").State("failed"))
		e.Equal("job.batch/good succeeded\n", e.Kubectl("ttl wait job/good --for=succeeded").Out)
		e.Kubectl("ttl wait job/good wf/bad --for=finished --timeout=0")
		e.Kubectl("ttl wait job/never-was --for=deleted")
		e.Try("ttl wait job/good wf/bad job/missing --for=succeeded --timeout=1h").Fails(2, "workflow.argoproj.io/bad ended as failed")
		e.Try("ttl wait job good missing --timeout=1s").Fails(3, "job.batch/missing")
		e.Try("ttl wait job/good --for=deleted --timeout=0").Fails(3, "job.batch/good")
		e.Try("ttl wait job/good --for=complete").Fails(1, "is not one of")
		e.Try("ttl wait job/good --as nobody").Fails(1, "forbidden")
	})
	e.Run("an object that comes, fails and goes while the connection is cut", func() {
		finish := waiting("job/later --for=failed")
		proxy.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
		proxy.CutWatches()
		job := e.Create(running("later").TTL("0"))
		end(job, "failed")
		e.Gone(job)
		proxy.Intercept(nil)
		e.Equal("job.batch/later failed\n", finish().Succeeds().Out)
	})
	e.Run("deleted first", func() {
		job := e.Create(running("doomed"))
		finish := waiting("job/doomed")
		e.Remove(job)
		finish().Fails(4, "deleted before")
	})
	e.Run("a selector", func() {
		finish := waiting("jobs -l batch=7 --for=succeeded")
		first, second := e.Create(running("first").Label("batch", "7")), e.Create(running("second").Label("batch", "7"))
		leaves := e.Create(running("leaves").Label("batch", "7"))
		e.Create(workload.Job("unrelated").State("failed"))
		end(first, "succeeded")
		e.Patch(leaves, `{"metadata": {"labels": {"batch": "8"}}}`)
		end(second, "succeeded")
		e.Equal("job.batch/first succeeded\njob.batch/second succeeded\n", finish().Succeeds().Out)
	})
	e.Run("-f, until deleted", func() {
		job := e.Create(running("from-file"))
		finish := waiting("--for=deleted -f " + e.File("run.yaml",
			"kind: ConfigMap\napiVersion: v1\n---\n"+e.Kubectl("get job from-file -o yaml").Out))
		e.Annotate(job, "ttl", "0")
		end(job, "succeeded")
		e.Equal("job.batch/from-file deleted\n", finish().Succeeds().Out)
	})
}

// racedPlugin is the build with the race detector, if `make test` has made one.
func racedPlugin() string {
	plugin := cluster.Tool("E2E_BIN", "kubectl-ttl")
	if _, err := os.Stat(plugin + ".race"); err == nil {
		return plugin + ".race"
	}
	return plugin
}
