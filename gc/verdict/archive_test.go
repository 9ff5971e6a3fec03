package verdict

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
)

func TestWhoNeedsARecord(t *testing.T) {
	config := loadJudge(t, "excludeNamespaces: [audit]\n"+rules("ttl: 1h", "selector: '!plain', archive: true"))
	for _, test := range []struct {
		job, namespace string
		want           bool
	}{
		{"", "", true}, {annotated("ttl", "never", "hold", "x"), "", true}, {ownedBy("example.com/v1", "Runner"), "", true},
		{annotated("archive", "flase"), "", true}, {annotated("archive", "true"), annotated("archive", "false"), false},
		{annotated("archive", " No"), "", false}, {"labels: {plain: x}", "", false}, {"namespace: audit", "", false},
		{ownedBy("jobset.x-k8s.io/v1alpha2", "JobSet"), "", false},
	} {
		record, ns := slimJob(config, finishedJob(metadata(t, test.job), batchv1.JobComplete, noon)),
			team.SlimNamespace(new(metadata(t, test.namespace)))
		if v := verdictOn(config, record, ns, one); v.Archive != test.want {
			t.Errorf("%q in %q: %+v", test.job, test.namespace, v)
		}
		if v := verdictOn(
			InstalledJudge(config.Config, grace.Installation{NoArchive: true}),
			record,
			ns,
			one,
		); test.want &&
			v.State != Kept {
			t.Errorf("%q is not kept by a daemon without a store: %+v", test.job, v)
		}
	}
}

func TestParkingForARecord(t *testing.T) {
	config := loadJudge(t, rules("archive: true"))
	const running, done = batchv1.JobSuspended, batchv1.JobComplete
	for name, test := range map[string]struct {
		condition batchv1.JobConditionType
		seconds   int32
		parked    bool
		saving    Saving
		want      Edit
		recheck   time.Time
	}{
		"under a minute":        {running, 59, false, Unsaved, Park, time.Time{}},
		"a minute":              {running, 60, false, Unsaved, "", time.Time{}},
		"the store fails":       {running, 7200, false, SavingFails, Park, time.Time{}},
		"time enough":           {done, 7200, false, Unsaved, "", noon.Add(119 * time.Minute)},
		"a backlog catches up":  {done, 3630, false, Unsaved, Park, one.Add(30 * time.Second)},
		"the store is back":     {done, 7200, true, Unsaved, "", noon.Add(2 * time.Hour)},
		"the record is written": {done, 0, true, Saved, Restore, time.Time{}},
	} {
		job := finishedJob(metadata(t, ""), test.condition, noon)
		if job.Spec.TTLSecondsAfterFinished = &test.seconds; test.parked {
			job.Spec.TTLSecondsAfterFinished, job.Annotations = nil, map[string]string{marks.ParkedTTLAnnotation: fmt.Sprint(test.seconds)}
		}
		v := config.Decide(Case{Object: slimJob(config, job), Namespace: &team.Namespace{}, Now: one, Saving: test.saving}).Verdict()
		if v.Edit != test.want || !v.Recheck.Equal(test.recheck) {
			t.Errorf("%s: %+v", name, v)
		}
	}
}

func TestAPodThatRestartsForEverIsNoRun(t *testing.T) {
	judge := loadJudge(t, `rules: [{resources: ["*"], archive: true}]`)
	for policy, want := range map[string]bool{"Always": false, "OnFailure": true, "Never": true} {
		text := strings.Replace(finishedPod, "kind: Pod", "kind: Pod, spec: {restartPolicy: "+policy+"}", 1)
		pod, explanation := slimText(t, judge, text, "")
		if got := verdictOn(judge, pod, &team.Namespace{}, one).Archive; got != want || strings.Contains(explanation, "is no run") == want {
			t.Errorf("with restartPolicy %s, it needs a record: %t\n%s", policy, got, explanation)
		}
	}
}
