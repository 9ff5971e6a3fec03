package kinds

import (
	"slices"
	"strings"
	"testing"
)

func TestEachShippedExpressionHasWords(t *testing.T) {
	for _, kind := range slices.Concat(BuiltIn(), Optional()) {
		for _, outcome := range Outcomes() {
			if (kind.Test(outcome) == "") != (kind.Words.Of(outcome) == "") {
				t.Errorf("%s: the test and the words for %s do not go together", kind.Resource, outcome)
			}
		}
		if (kind.WaitFor == "") != (kind.Words.WaitFor == "") {
			t.Errorf("%s: waitFor and its words do not go together", kind.Resource)
		}
	}
}

func TestOnlyWhatIsNearIsSuggested(t *testing.T) {
	for typed, want := range map[string]string{
		"jbos": "jobs.batch", "pdo": "pods", "jobz.batch": "jobs.batch", "worklfows": "workflows.argoproj.io",
		"cm": "", "svc": "", "pv": "", "pvc": "", "sts": "", "nodes": "", "trials.kubeflow.org": "", "notebooks.kubeflow.org": "",
	} {
		_, err := BuiltIn().Resolve(typed)
		if _, got, _ := strings.Cut(strings.TrimSuffix(err.Error(), "?"), "did you mean "); got != want {
			t.Errorf("%s: %v", typed, err)
		}
	}
}
