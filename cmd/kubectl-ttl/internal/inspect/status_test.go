package inspect

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func TestStatusSaysWhatAMissingConfigMapMeans(t *testing.T) {
	missing := apierrors.NewNotFound(corev1.Resource("configmaps"), "ttlgc-status")
	for cause, want := range map[error]bool{missing: true, errors.New("timed out"): false} {
		facts := &cluster.DaemonFacts{ConfigMap: &unstructured.Unstructured{}, WhyUnknown: cause}
		report := newStatusReport(facts, apiReport{}, plugintest.Now())
		if report.Working || strings.Contains(strings.Join(report.Problems, "; "), "keeps in grace") != want {
			t.Errorf("%v: %+v", cause, report)
		}
	}
}

func TestStatusOfTheArchive(t *testing.T) {
	const (
		saves   = "[{resources: [jobs], ttl: 1h}, {name: ci, resources: ['*'], namespaces: [ci], selector: app, archive: true}]"
		deletes = "[{resources: [jobs], ttl: 1h}]"
	)
	stuck := &status.Saving{Unsaved: 35, OldestSince: plugintest.Now().Add(-4 * time.Hour), Failure: "access denied"}
	up, down := apiReport{ArchiveAPI: apiUp}, apiReport{apiDown, "no endpoints"}
	for name, c := range map[string]struct {
		rules   string
		daemon  status.Daemon
		api     apiReport
		working bool
		want    []string // in the words or the JSON
	}{
		"working": {saves, status.Daemon{Archive: true, Saving: &status.Saving{Logs: true, Warnings: []string{"versioned"}}}, up, true,
			[]string{`To save: every watched kind with the labels app in ci, by rule "ci" Logs: yes Waiting: none`, "Warning: versioned",
				"API: installed and up", `"archive":"working","archiveRules":["ci"],"archiveLogs":true,"unsaved":0,`, `"archiveAPI":"up"`}},
		"failing": {saves, status.Daemon{Archive: true, ArchiveFailing: true, Saving: stuck}, apiReport{ArchiveAPI: apiAbsent}, false,
			[]string{"Failure: access denied", "Logs: no", "35 runs, the oldest since 2030-01-01T08:00:00Z (4h ago)", "API: not installed",
				`"archiveLogs":false,"unsaved":35,"unsavedSince":"2030-01-01T08:00:00Z"`, "cannot save to the archive: access denied"}},
		"no rule saves": {deletes, status.Daemon{Archive: true, Saving: &status.Saving{}}, up, false,
			[]string{"Archive: unused: no rule has archive: true", `"archive":"unused"`}},
		"no store":  {saves, status.Daemon{}, up, false, []string{`"archive":"missing"`, "without --archive"}},
		"a dry run": {saves, status.Daemon{Archive: true, DryRun: true}, up, true, []string{"a dry run saves nothing"}},
		"a daemon that gives no details": {saves, status.Daemon{Archive: true, ArchiveFailing: true}, up, false,
			[]string{`by rule "ci" API:`, `"archiveRules":["ci"],"archiveAPI"`, "its log says why"}},
		"the API is down": {saves, status.Daemon{Archive: true}, down, false,
			[]string{"DOWN: no endpoints", "no Namespace finishes"}},
		"another release's API": {deletes, status.Daemon{}, down, true, []string{"Archive: off API: installed, but DOWN"}},
	} {
		t.Run(name, func(t *testing.T) {
			configMap := &unstructured.Unstructured{Object: map[string]any{
				"data": map[string]any{"config.yaml": "{apiVersion: ttlgc.dev/v1, kind: Config, rules: " + c.rules + "}"},
			}}
			report := newStatusReport(&cluster.DaemonFacts{ConfigMap: configMap, Status: status.Status{Daemon: &c.daemon}},
				c.api, plugintest.Now())
			var out strings.Builder
			o := statusOptions{streams: cli.NewStreams(nil, &out, io.Discard), conn: &cluster.Connection{Now: plugintest.Now()}}
			if err := errors.Join(o.print(report), json.NewEncoder(&out).Encode(report)); err != nil || report.Working != c.working {
				t.Errorf("%v, %+v", err, report)
			}
			for _, want := range c.want {
				if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
					t.Errorf("no %q in:\n%s", want, &out)
				}
			}
		})
	}
}
