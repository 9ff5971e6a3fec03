package migrate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

const configHeader = "apiVersion: ttlgc.dev/v1\nkind: Config\n"

// migrateFiles runs the command on files with those texts, and with no connection to use.
func migrateFiles(t *testing.T, texts ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut strings.Builder
	paths, dir := []string{}, t.TempDir()
	for i, text := range texts {
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("%d.yaml", i)))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	err = (&options{streams: cli.NewStreams(nil, &out, &errOut)}).run(t.Context(), paths)
	return out.String(), errOut.String(), err
}

// sample is a finished object, and the verdict that it should get: its TTL, "surplus", or the reason why it is kept.
type sample struct {
	kind, namespace, outcome string
	metadata, spec, status   string // They are YAML, without the braces.
	want                     string
}

// manifest names the object after its place in the list, and lets those that come first finish last.
func (s sample) manifest(place int) string {
	at := plugintest.Now().Add(-time.Hour - time.Duration(place)*time.Minute).Format(time.RFC3339)
	choose := func(succeeded, failed, cancelled string) string {
		return map[string]string{"": succeeded, "failed": failed, "cancelled": cancelled}[s.outcome]
	}
	var apiVersion, status string
	switch s.kind {
	case "Job":
		apiVersion = "batch/v1"
		status = fmt.Sprintf(`conditions: [{type: %s, status: "True", lastTransitionTime: %q}]`, choose("Complete", "Failed", ""), at)
	case "Pod":
		apiVersion = "v1"
		status = fmt.Sprintf(`phase: %s, conditions: [{type: Ready, status: "False", lastTransitionTime: %q}]`,
			choose("Succeeded", "Failed", ""), at)
	case "Workflow":
		apiVersion, status = "argoproj.io/v1alpha1", fmt.Sprintf("phase: %s, finishedAt: %q", choose("Succeeded", "Failed", ""), at)
	default:
		apiVersion = "tekton.dev/v1"
		status = fmt.Sprintf(`completionTime: %q, conditions: [{type: Succeeded, status: %q, reason: %s}]`,
			at, choose("True", "False", "False"), choose("Succeeded", "Failed", "Cancelled"))
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: run-%d, namespace: %s, %s}, spec: {%s}, status: {%s, %s}}\n",
		apiVersion, s.kind, place, s.namespace, s.metadata, s.spec, status, s.status)
}

// judgeSamples judges the samples together under a config, which must load without a warning.
func judgeSamples(t *testing.T, text string, samples []sample) {
	t.Helper()
	if cfg, err := config.Load([]byte(text)); err != nil {
		t.Fatalf("%v\n%s", err, text)
	} else if len(cfg.Warnings()) > 0 {
		t.Fatalf("check --strict would refuse it: %q\n%s", cfg.Warnings(), text)
	}
	f := plugintest.New(t, strings.Replace(text, configHeader, "", 1))
	var fetched []cluster.Fetched
	for i, s := range samples {
		objects, err := cli.DecodeObjects([]byte(s.manifest(i)))
		if err != nil {
			t.Fatal(err)
		}
		obj := objects[0]
		obj.SetUID(types.UID(obj.GetName()))
		f.Snapshot.Namespaces[s.namespace] = &team.Namespace{}
		gvk := obj.GroupVersionKind()
		definition := f.Eval.Judge.Kinds().ForObject(gvk)
		kind := cluster.ServedKind{Definition: definition, API: informers.NamespacedResource(definition.Resource, gvk.Version, gvk.Kind)}
		fetched = append(fetched, cluster.Target{ServedKind: kind}.NarrowTo(obj))
	}
	for i, subject := range f.Subjects(fetched...) {
		if got := summarise(f.Eval.Verdict(subject)); got != samples[i].want {
			t.Errorf("sample %d, %+v: got %s", i, samples[i], got)
		}
	}
	if t.Failed() {
		t.Log(text)
	}
}

func summarise(v verdict.Verdict) string {
	switch {
	case v.State == verdict.Kept:
		return string(v.Reason)
	case v.Surplus:
		return "surplus"
	}
	return ttl.Lifetime(v.ExpiresAt.Sub(v.FinishedAt)).String()
}

// translationCase is a run of the command, and what its config then does.
type translationCase struct {
	files   []string
	gaps    []string // Each is part of one line of what is not translated.
	warning string
	samples []sample
}

func runTranslations(t *testing.T, cases map[string]translationCase) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, err := migrateFiles(t, tc.files...)
			if (err != nil) != (len(tc.gaps) > 0) || err != nil && cli.ExitStatus(err) != 2 {
				t.Fatalf("got %v, with %d gaps expected\n%s", err, len(tc.gaps), stderr)
			}
			if got := strings.Count(stderr, "Not translated:"); got != len(tc.gaps) || !strings.Contains(stderr, tc.warning) {
				t.Errorf("want %d gaps and the warning %q in:\n%s", len(tc.gaps), tc.warning, stderr)
			}
			for _, gap := range tc.gaps {
				if !strings.Contains(stderr, gap) || !strings.Contains(strings.ReplaceAll(stdout, "\n#  ", ""), gap) {
					t.Errorf("want %q in both of:\n%s\n%s", gap, stderr, stdout)
				}
			}
			judgeSamples(t, stdout, tc.samples)
		})
	}
}
