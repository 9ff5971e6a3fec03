package archiveapi

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

func TestBadParametersNameTheirFault(t *testing.T) {
	for given, want := range map[string]string{
		"limit=-1":                                           "limit is not",
		"continue=!":                                         "continue is not",
		"finishedBefore=tuesday":                             "finishedBefore is not an RFC 3339 time",
		"labelSelector=a in":                                 "labelSelector: ",
		"runLabelSelector=!":                                 "runLabelSelector: ",
		"fieldSelector=spec.kind=Job":                        "only by metadata.name, spec.name",
		"fieldSelector=spec.name=a":                          "needs spec.resource too",
		"fieldSelector=spec.scheduler.name=a":                "needs spec.scheduler.resource too",
		"fieldSelector=spec.objects.name=a":                  "needs spec.objects.resource too",
		"fieldSelector=spec.scheduler.resource=":             "needs a value",
		"fieldSelector=spec.outcome!=failed":                 "but not !=",
		"fieldSelector=spec.outcome=Failed":                  "one of [succeeded failed cancelled]",
		"fieldSelector=spec.uid=a,spec.uid=b":                "two values",
		"fieldSelector=spec.resource=Job":                    "in lower case",
		"fieldSelector=spec.resource=pods,spec.name=a*b*":    "one *, at its end",
		"fieldSelector=metadata.name=none,spec.outcome=lost": "one of",
	} {
		name, value, _ := strings.Cut(given, "=")
		if _, err := parseQuery(url.Values{name: {value}}); !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}

func TestAFilterSurvivesItsParameters(t *testing.T) {
	sent := archive.Query{Limit: 7, Filter: archive.Filter{
		Resource: "jobs.batch", Name: "a*", UID: "1f", Outcome: "failed", ID: "pods_a_20300101T000000Z_a",
		Scheduler: archive.Named{Resource: "cronjobs.batch", Name: "b"}, Descendant: archive.Named{Resource: "pods", Name: "c,=d"},
		Since: time.Unix(1, 0), Before: time.Unix(2, 0),
	}}
	got, err := parseQuery(Parameters(sent))
	if err != nil || !got.Labels.Empty() {
		t.Fatal(err, got.Labels)
	}
	got.Labels = nil
	if diff := cmp.Diff(sent, got.Query); diff != "" {
		t.Error(diff)
	}
}

// Clients check that what a selector gave them does match it.
func TestASelectorMeansTheLabelsThatItsCallerSees(t *testing.T) {
	ofRun := labels.Set{
		"tier": "3", "empty": "", "token": "<masked>", "kapp.k14s.io/app": "7", "kustomize.toolkit.fluxcd.io/name": "7",
		"app.kubernetes.io/instance": "7", "nottanka.dev/a": "7", "workflows.argoproj.io/phase": "7",
	}
	shown := recordOf(record.Run{Record: record.Record{Labels: ofRun}}).Labels
	want := map[string]string{"tier": "3", "empty": "", "nottanka.dev/a": "7", "workflows.argoproj.io/phase": "7"}
	if diff := cmp.Diff(want, shown); diff != "" {
		t.Error(diff)
	}
	for key := range labels.Merge(ofRun, labels.Set{"absent": ""}) {
		for _, form := range []string{"K", "!K", "K=7", "K=", "K!=7", "K in (3,7)", "K notin (3,7)", "K>5", "K<5", "tier,K"} {
			text := strings.Replace(form, "K", key, 1)
			selector, _ := labels.Parse(text)
			for parameter, seen := range map[string]labels.Set{"labelSelector": shown, RunLabelsParameter: ofRun} {
				q, err := parseQuery(url.Values{parameter: {text}})
				if err != nil {
					t.Fatal(err)
				}
				if got := !q.selectsNothing && q.Labels.Matches(ofRun); got != selector.Matches(seen) {
					t.Errorf("%s=%s gives %t", parameter, text, got)
				}
			}
		}
	}
}
