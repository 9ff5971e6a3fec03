package install

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/browser"
	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestArchivesAndInstall(t *testing.T) {
	e := harness.New(t)
	harness.Make(e, "dist", "VERSION=1.2.3", "DOWNLOAD_URL=https://example.com/v/")
	name := fmt.Sprintf("ttlgc_1.2.3_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(e.Cluster.Dir, name)
	checksums := ""
	for _, file := range []string{"ttlgc-1.2.3.tgz", name, "ttl.yaml"} {
		checksums += fmt.Sprintf("%x  %s\n", sha256.Sum256(e.Read(filepath.Join(e.Cluster.Dir, file))), file)
	}
	e.Equal(checksums, string(e.Read(filepath.Join(e.Cluster.Dir, "checksums.txt"))))
	e.Contains(e.Helm("template", "ttlgc", filepath.Join(e.Cluster.Dir, "ttlgc-1.2.3.tgz")).Succeeds().Out, `image: "ttlgc:1.2.3"`)
	var krew struct {
		Spec struct {
			Version   string
			Platforms []struct{ URI, SHA256, Bin string }
		}
	}
	e.Must(yaml.Unmarshal(e.Read(filepath.Join(e.Cluster.Dir, "ttl.yaml")), &krew))
	e.Equal(fmt.Sprintf("{v1.2.3 [{https://example.com/v/%s %x kubectl-ttl}]}", name, sha256.Sum256(e.Read(archive))),
		fmt.Sprint(krew.Spec))
	e.Must(exec.CommandContext(e.Ctx, "tar", "-C", e.Cluster.Dir, "-xzf", archive).Run())
	for _, program := range []string{"ttlgc", "kubectl-ttl"} {
		e.Contains(e.Exec(e.Cluster.Command(e.Ctx, filepath.Join(e.Cluster.Dir, program), "--version")).Out, " 1.2.3\n")
	}
	harness.Make(e, "install", "PREFIX="+e.Cluster.Dir)
	for _, program := range []string{"ttlgc", "bin/ttlgc"} {
		environment := []string{"KUBECONFIG=" + e.Cluster.Kubeconfig}
		d, err := e.Cluster.Spawn(environment, filepath.Join(e.Cluster.Dir, program), "--listen="+cluster.FreeAddress())
		e.Must(err)
		e.Gone(e.Create(workload.Job("job").TTL("0")))
		d.Kill()
	}
}

func runTool(e *harness.Env, name string, args ...string) string {
	e.T.Helper()
	command := exec.CommandContext(e.Ctx, cluster.Tool("E2E_ROOT", ".tools", name), args...)
	command.Env = append(os.Environ(), "E2E_BIN="+cluster.Tool("E2E_ROOT", "bin"))
	return e.Exec(command).Succeeds().Out
}

func TestDemo(t *testing.T) {
	e := harness.Offline(t)
	var flags []string
	picture := filepath.Join(e.Cluster.Dir, "report.png")
	if _, err := browser.Find(); err == nil { // TestThePageInABrowser tells of a missing one.
		flags = []string{"-picture", picture}
	}
	story := runTool(e, "demo", flags...)
	if flags != nil {
		_, err := png.Decode(bytes.NewReader(e.Read(picture)))
		e.Must(err)
	}
	unwrapped := strings.Join(strings.Fields(story), " ")
	e.Contains(unwrapped, "$ kubectl ttl report -A", "ttlgc is not installed", "With a few cautious rules",
		"cronjob/invoice-export", "suspended", "2 runs unfinished, the oldest for 47d")
	e.Contains(story, "deleted workflows.argoproj.io default/etl", "kept:hold", "scheduled:grace", "Nothing was lost",
		"data/etl-1: succeeded, TTL 2m from policy data/etl", "exited with 1 (Error)", "row 17,204 has 11 columns",
		"ttlgc deleted it at", "the same image example.com/load-orders:latest has another digest",
		`ttlgc_deletions_total{outcome="succeeded",resource="jobs.batch",source="rule"} 2`)
}

// This shows that the benchmark still runs. It asserts no timing.
func TestSmallBenchmark(t *testing.T) {
	if runtime.GOOS != "linux" {
		harness.Skip(t, "the benchmark reads memory from Linux's /proc")
	}
	e := harness.Offline(t)
	e.Contains(runTool(e, "bench", "-small", "-only=drain,fairness,pods,pipelines,saving,archive,archive-burst"),
		"Jobs gone per second", "PipelineRuns gone per second", "behind another namespace's backlog",
		"paged: peak RSS", "Jobs saved per second", "finish while it runs", "logs kept")
}
