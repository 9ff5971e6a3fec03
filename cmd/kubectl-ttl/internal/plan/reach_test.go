package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func TestRulesThatReachNothingHere(t *testing.T) {
	const child = "ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: set, uid: set}]"
	const annotation, label = "annotations: {release: x}", "labels: {release: x}"
	for _, tc := range []struct {
		top, rule string
		jobs      []string
		want      string
	}{
		{"", "ttl: 1h, selector: release", []string{annotation, ""}, "release in its selector is only ever an annotation"},
		{"", "ttl: 1h, selector: '!release'", []string{annotation}, "release in its selector is only ever an annotation"},
		{"", "keepAtMost: 1, groupBy: [app, release]", []string{annotation}, "release in its groupBy is only ever an annotation"},
		{"", "ttl: 1h, selector: release", []string{annotation, label}, ""},
		{"", "ttl: 1h, selector: release, namespaces: [other]", []string{annotation}, ""},
		{"", "ttl: 1h", []string{child}, "write the rule for jobsets.jobset.x-k8s.io"},
		{"", "ttl: 1h", []string{child, ""}, ""},
		{"", "archive: true", []string{child}, ""},
		{"excludeNamespaces: [ci]", "ttl: 1h", []string{""}, "namespaces that ttlgc leaves alone"},
	} {
		f := plugintest.New(t, fmt.Sprintf("%s\nrules: [{resources: [jobs], %s}]", tc.top, tc.rule))
		rules := []triedRule{{Rule: f.Eval.Judge.Rules()[0]}}
		keys := newKeyUses(f.Eval.Judge.Config, rules)
		var jobs []cluster.Fetched
		for i, metadata := range tc.jobs {
			jobs = append(jobs, f.Job(fmt.Sprint("j", i), "Complete", metadata))
			keys.noteObject("jobs.batch", jobs[i].Object)
		}
		got := slices.Concat(keys.warnings(), futileRules(f.Eval.Judge, rules, (&scenario{f.Eval, f.Subjects(jobs...)}).ruleMatches()))
		if len(got) != min(1, len(tc.want)) || !strings.Contains(fmt.Sprint(got), tc.want) {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
