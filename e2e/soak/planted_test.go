package soak

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

var plant = flag.Bool("plant", false, "soak a daemon with each planted bug, and do not only check that the bugs still fit the source")

// plantedBug replaces one piece of text in the daemon's source.
type plantedBug struct {
	name, file, right, wrong string
	// finding is a regular expression for what the auditor must then say.
	finding string
}

var plantedBugs = []plantedBug{
	{"no precondition on the version", "informers/write.go", ", ResourceVersion: &resourceVersion}", "}", "kept as hold"},
	{"no guard for volumes", "gc/verdict/verdict.go", "j.now.Before(j.volumesKeepUntil())", "false", "kept as volumes"},
	{
		"podTTL disregards the hold of a run", "gc/verdict/pod_ttl.go",
		"ReasonHold, ReasonReplica,", "ReasonReplica,", "/pods/.*kept as hold(,|$)",
	},
	{"a new leader forgets the waits", "gc/report.go", "= stored, term", "= stored, term; stored.Waits = nil", "inside a grace"},
	{"no second look for a record", "gc/internal/saver/deleting.go", "return found\n", "return found || err == nil\n", "had no record"},
	{
		"a failed container loses its log", "gc/archive/draft/writer.go",
		"case a.log.HasFile():", "case a.log.HasFile() && (c.ExitCode == nil || *c.ExitCode == 0):", "the log of",
	},
}

// TestPlantedBugs shows that the soak can fail.
func TestPlantedBugs(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			test, path := harness.Test{T: t, Ctx: t.Context()}, cluster.Tool("E2E_ROOT", bug.file)
			source := string(test.Read(path))
			if strings.Count(source, bug.right) != 1 {
				t.Fatalf("%s no longer has %q exactly once, so plant the bug in another way", bug.file, bug.right)
			}
			if !*plant {
				return
			}
			findings := newSoak(t, buildWith(test, path, strings.Replace(source, bug.right, bug.wrong, 1)), true).run(*wantedOperations)
			i := slices.IndexFunc(findings, regexp.MustCompile(bug.finding).MatchString)
			if i < 0 {
				t.Fatalf("no finding matches %q: %q", bug.finding, findings)
			}
			t.Log(findings[i])
		})
	}
}

// buildWith returns a daemon that has that source in the place of one file. The checkout stays as it is.
func buildWith(test harness.Test, path, source string) (program string) {
	folder := test.T.TempDir()
	program, planted, overlay := filepath.Join(folder, "ttlgc"), filepath.Join(folder, "planted.go"), filepath.Join(folder, "overlay.json")
	test.Must(os.WriteFile(planted, []byte(source), 0o600))
	test.Must(os.WriteFile(overlay, asJSON(map[string]map[string]string{"Replace": {path: planted}}), 0o600))
	build := exec.CommandContext(test.Ctx, "go", "-C", cluster.Tool("E2E_ROOT"), "build", "-overlay", overlay, "-o", program, "./cmd/ttlgc")
	test.Exec(build).Succeeds()
	return program
}
