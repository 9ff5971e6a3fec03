package verdict

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/team"
)

func TestABareNumberInADefaultIsPointedOut(t *testing.T) {
	const advice = "30 has no unit, so it means seconds: write 30s if that is meant, or 30d for days."
	for _, tc := range []struct{ job, namespace, rule, want string }{
		{"", annotated("ttl", "30"), "1d", "[Warning: in the annotation ttlgc.dev/ttl on Namespace ci, " + advice + "]"},
		{"", "", "30", `[Warning: in rule "r1", ` + advice + "]"},
		{"", "", "1d, podTTL: 30", `[Warning: in the podTTL of rule "r1", ` + advice + "]"},
		{"", annotated("ttl", "3600"), "30", "[]"},
		{annotated("ttl", "30"), "", "1d", "[]"},
	} {
		judge := loadJudge(t, rules("ttl: "+tc.rule))
		job, ns := finishedJob(metadata(t, tc.job), batchv1.JobComplete, noon), team.SlimNamespace(new(metadata(t, tc.namespace)))
		judgement := judge.Decide(Case{Object: slimJob(judge, job), Namespace: ns, Now: one})
		if got := fmt.Sprint(judgement.Explainer().BareNumbers()); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
