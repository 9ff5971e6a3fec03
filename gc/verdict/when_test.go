package verdict

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

func TestWhenIsPartOfTheMatch(t *testing.T) {
	rules := func(when, more string) string {
		return fmt.Sprintf("rules: [{name: some, resources: [jobs], when: %q, ttl: 5m%s}, {resources: [jobs], ttl: 7d}]", when, more)
	}
	const simulated, gitops = `self.metadata.name.startsWith("sim-")`, " labels: {argocd.argoproj.io/instance: x}"
	checkCascades(t, map[string]cascadeCase{
		"a match":            {config: rules(simulated, ""), objects: "Job sim-1", want: "due", says: `rule "some"`},
		"the others go on":   {config: rules(simulated, ""), objects: "Job report", want: "scheduled 7d"},
		"a missing field":    {config: rules(`self.status.reason == "Evicted"`, ""), objects: "Job a", want: "scheduled 7d"},
		"a failure":          {config: rules("self.metadata.name > 1", ""), objects: "Job a", want: "error", says: `when of rule "some"`},
		"despite its own":    {config: rules("self.metadata.name > 1", ""), objects: "Job a " + annotated("ttl", "0"), want: "error"},
		"after the selector": {config: rules("self.metadata.name > 1", ", selector: x"), objects: "Job a", want: "scheduled 7d"},
		"no gate elsewhere":  {config: rules(simulated, ", waitFor: 'false'"), objects: "Job a", want: "scheduled 7d"},
		"no record promised": {config: rules("condition('Failed')", ", archive: true"), objects: "Job a running",
			want: "unfinished", says: `only if the when of rule "some"`},
		"no lift elsewhere": {config: rules(simulated, ", ignoreGuards: [gitops]"), objects: "Job a" + gitops, want: "gitops"},
		"each its own error": {objects: "Job a", want: "error", says: "division by zero", config: `rules:
- {resources: [jobs], namespaceSelector: other, when: 'self.metadata.name > 1', ttl: 1h}
- {resources: [jobs], when: '1 / (size(self.metadata.name) - 1) > 0', ttl: 1h}`},
	})
}

func TestAnObjectWhoseWhenFailsPushesNoOtherOut(t *testing.T) {
	judge := loadJudge(t, "rules: [{resources: [jobs], when: 'self.metadata.name > 1', ttl: 1h}, {resources: [jobs], ttl: 0, keepLast: 1}]")
	expect.Equal(t, false, judge.GroupsOf(slimJob(judge, finishedJob(metadata(t, ""), batchv1.JobComplete, noon)), &team.Namespace{}).Any())
}

func TestARunIsCapturedWhileItsWhenMayYetMatch(t *testing.T) {
	running := &batchv1.Job{ObjectMeta: metadata(t, "")}
	for when, want := range map[string][3]bool{ // running, failed, succeeded
		"condition('Failed')":           {true, true, false},
		"has(self.status.failed)":       {true, false, false},
		"self.metadata.name == 'other'": {false, false, false},
	} {
		judge := loadJudge(t, fmt.Sprintf("rules: [{resources: [jobs], when: %q, archive: true}]", when))
		for i, job := range []*batchv1.Job{
			running, finishedJob(running.ObjectMeta, batchv1.JobFailed, noon), finishedJob(running.ObjectMeta, batchv1.JobComplete, noon),
		} {
			if got := judge.NeedsRecord(slimJob(judge, job), &team.Namespace{}, false); got != want[i] {
				t.Errorf("%s: Job %d needs a record: %t", when, i, got)
			}
		}
	}
}

func TestGroupBySeveralLabels(t *testing.T) {
	const counts = "ttl: 1d, keepLast: 1, keepAtMost: 2, groupBy: [repo, pipeline]"
	for level, judge := range map[string]*Judge{"config": loadJudge(t, jobRule(counts)), "policy": defaultJudge()} {
		ns := &team.Namespace{}
		if level == "policy" {
			ns = ns.With(settingsFrom(t, "", counts))
		}
		groups := func(labels string) ranking.Groups {
			job := finishedJob(metadata(t, "labels: {"+labels+"}"), batchv1.JobComplete, noon)
			return judge.GroupsOf(slim.KeepLabels(judge.Config, slimJob(judge, job), job, ns.Rules), ns)
		}
		first := groups("repo: a, pipeline: bc")
		expect.Equal(t, true, first.KeepAtMost.Keep == 2 && first == groups("repo: a, pipeline: bc, other: x"))
		for _, other := range []string{"repo: a, pipeline: x", "repo: x, pipeline: bc", "repo: ab, pipeline: c", "repo: bc, pipeline: a"} {
			if groups(other).Overlaps(first) {
				t.Errorf("%s: %s shares a group", level, other)
			}
		}
		for _, lacking := range []string{"repo: a", "pipeline: bc", "repo: '', pipeline: bc"} {
			if got := groups(lacking); got.KeepAtMost.Keep != 0 || got.KeepLast.Keep != 1 || got.Overlaps(first) {
				t.Errorf("%s: %s is in %+v", level, lacking, got)
			}
		}
	}
}

func TestOneGroupByKeyHashesAsTheLastReleaseHadIt(t *testing.T) {
	for _, key := range []string{"app", "[app]"} {
		expect.Equal(t, "ce9420e5a59f8348f", mustLoad(t, jobRule("ttl: 1d, keepLast: 1, groupBy: "+key)).Hash())
	}
	_, err := config.Load([]byte(header + jobRule("ttl: 1d, keepLast: 1, groupBy: 'a,b'")))
	expect.Equal(t, `line 3: rules[0].groupBy: "a,b" is not a label key: write several as a list, such as [a, b]`, fmt.Sprint(err))
}

func TestWhatAWhenSelectsForTheArchive(t *testing.T) {
	running := &batchv1.Job{ObjectMeta: metadata(t, "")}
	for when, want := range map[string][2]bool{ // running, succeeded
		"!condition('Complete')": {false, false}, // Its owner would stay selected.
		"self.metadata.name > 1": {false, true},  // Its owner or its own field could otherwise take it unsaved.
	} {
		judge := loadJudge(t, fmt.Sprintf("rules: [{resources: [jobs], when: %q, archive: true}]", when))
		ns, finished := &team.Namespace{}, slimJob(judge, finishedJob(running.ObjectMeta, batchv1.JobComplete, noon))
		expect.Equal(t, want, [2]bool{judge.SelectsForArchive(slimJob(judge, running), ns), judge.SelectsForArchive(finished, ns)})
		expect.Equal(t, want[1], judge.NeedsRecord(finished, ns, false))
	}
}
