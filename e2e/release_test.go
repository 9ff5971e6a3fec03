package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// make runs a target with the developer's own Go set-up. Only this platform is built: each takes minutes.
func (e *env) make(args ...string) {
	e.t.Helper()
	platform := runtime.GOOS + "/" + runtime.GOARCH
	args = append(args, "-C", cluster.Tool("E2E_ROOT"), "DIST="+e.Dir, "DIST_PLATFORMS="+platform, "IMAGE_PLATFORMS="+platform)
	e.succeeded(e.begin(exec.CommandContext(e.ctx, "make", args...))())
}

func TestArchivesAndInstall(t *testing.T) {
	e := newEnv(t)
	e.make("dist", "VERSION=1.2.3", "DOWNLOAD_URL=https://example.com/v/")
	name := fmt.Sprintf("ttlgc_1.2.3_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(e.Dir, name)
	checksums := ""
	for _, file := range []string{"ttlgc-1.2.3.tgz", name, "ttl.yaml"} {
		checksums += fmt.Sprintf("%x  %s\n", sha256.Sum256(e.read(filepath.Join(e.Dir, file))), file)
	}
	e.equal(checksums, string(e.read(filepath.Join(e.Dir, "checksums.txt"))))
	e.contains(e.succeeded(e.helm("template", "ttlgc", filepath.Join(e.Dir, "ttlgc-1.2.3.tgz"))).out, `image: "ttlgc:1.2.3"`)
	var krew struct {
		Spec struct {
			Version   string
			Platforms []struct{ URI, SHA256, Bin string }
		}
	}
	e.must(yaml.Unmarshal(e.read(filepath.Join(e.Dir, "ttl.yaml")), &krew))
	e.equal(fmt.Sprintf("{v1.2.3 [{https://example.com/v/%s %x kubectl-ttl}]}", name, sha256.Sum256(e.read(archive))),
		fmt.Sprint(krew.Spec))
	e.must(exec.CommandContext(e.ctx, "tar", "-C", e.Dir, "-xzf", archive).Run())
	for _, program := range []string{"ttlgc", "kubectl-ttl"} {
		e.contains(e.begin(e.Command(e.ctx, filepath.Join(e.Dir, program), "--version"))().out, " 1.2.3\n")
	}
	e.make("install", "PREFIX="+e.Dir)
	for _, program := range []string{"ttlgc", "bin/ttlgc"} {
		d, err := e.Spawn([]string{"KUBECONFIG=" + e.Kubeconfig}, filepath.Join(e.Dir, program), "--listen="+cluster.FreeAddress())
		e.must(err)
		e.gone(e.create(workload.Job("job").TTL("0")))
		d.Kill()
	}
}

func (e *env) runTool(name string, args ...string) string {
	e.t.Helper()
	command := exec.CommandContext(e.ctx, cluster.Tool("E2E_ROOT", ".tools", name), args...)
	command.Env = append(os.Environ(), "E2E_BIN="+cluster.Tool("E2E_ROOT", "bin"))
	return e.succeeded(e.begin(command)()).out
}

func TestDemo(t *testing.T) {
	t.Parallel()
	e := &env{t: t, ctx: t.Context()}
	e.contains(e.runTool("demo"), "deleted workflows.argoproj.io default/etl", "kept:hold", "scheduled:grace", "Nothing was lost",
		"data/etl-1: succeeded, TTL 2m from policy data/etl", "exited with 1 (Error)", "row 17,204 has 11 columns",
		`ttlgc_deletions_total{outcome="succeeded",resource="jobs.batch",source="rule"} 2`)
}

// This shows that the benchmark still runs. It asserts no timing.
func TestSmallBenchmark(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark reads memory from /proc")
	}
	t.Parallel()
	e := &env{t: t, ctx: t.Context()}
	e.contains(e.runTool("bench", "-small", "-only=drain,fairness,pods,pipelines,archive"),
		"Jobs gone per second", "PipelineRuns gone per second", "behind another namespace's backlog",
		"paged: peak RSS", "Jobs saved per second")
}
