package verdict

import (
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/words"
)

func jobRule(fields string) string { return "rules: [{name: runs, resources: [jobs], " + fields + "}]" }

func TestPodTTLCountsFromTheRun(t *testing.T) {
	usual := jobRule("ttl: 30d, podTTL: '15m,failed=2d'")
	checkCascades(t, map[string]cascadeCase{
		"due":     {config: usual, objects: "Pod p<a; Job a", want: "due", says: `15m, from the podTTL of rule "runs"`},
		"the run": {config: usual, objects: "Job a; Pod p<a", want: "scheduled 30d", says: "So they go from 2030-01-01T12:15:00Z"},
		"without": {config: jobRule("ttl: 30d"), objects: "Pod p<a; Job a", want: "child"},
		"alone":   {config: jobRule("podTTL: 15m"), objects: "Pod p<a; Job a", want: "due"},

		"by the run's outcome": {config: usual, objects: "Pod p<a; Job a failed", want: "scheduled 2d"},
		"and not its own":      {config: usual, objects: "Pod p<a failed; Job a", want: "due"},
		"by the run's finish":  {config: usual, objects: "Pod p<a; Job a late", want: "scheduled 1h14m"},
		"no value for it":      {config: jobRule("podTTL: succeeded=15m"), objects: "Pod p<a; Job a failed", want: "child"},
		"a Pod that ends late": {config: usual, objects: "Pod p<a late; Job a",
			want: "scheduled 1h1m", says: "finished after its run"},
		"a Pod that runs":    {config: usual, objects: "Pod p<a running; Job a", want: "unfinished"},
		"a run that goes on": {config: usual, objects: "Pod p<a; Job a running", want: "child"},
		"an unknown run":     {config: usual, objects: "Pod p<a", want: "child"},
		"at any depth":       {config: usual, objects: "Pod p<c; Job c<b failed; Job b<a; Job a", want: "due"},
		"an unfinished step": {config: usual, objects: "Pod p<b; Job b<a running; Job a",
			want: "child", says: "jobs.batch/b has not"},
		"two owners in one run": {config: usual, objects: "Pod p<a,b; Job b<a; Job a", want: "due"},
		"two runs":              {config: usual, objects: "Pod p<a,b; Job b; Job a", want: "child"},
		"one owner unknown":     {config: usual, objects: "Pod p<a,b; Job a", want: "child"},
		"a cycle":               {config: usual, objects: "Pod p<a; Job a<b; Job b<a", want: "child"},
		"in another namespace":  {config: usual, objects: "Pod p<a; Job a namespace: other", want: "child"},
		"a run that is deleted": {config: usual, objects: "Pod p<a; Job a deletionTimestamp: '2030-01-01T12:30:00Z'",
			want: "child"},
		"only the run's rules": {config: jobRule("selector: step, podTTL: 15m"), objects: "Pod p<b; Job b<a labels: {step: x}; Job a",
			want: "child"},
		"raised to minTTL": {config: "minTTL: 2h\n" + usual, objects: "Pod p<a; Job a",
			want: "scheduled 2h", says: "raised to minTTL"},
		"and to a minute": {config: "minTTL: 0\n" + jobRule("podTTL: 0"), objects: "Pod p<a; Job a",
			want: "due", says: "is 1m: 0"},
		"never": {config: jobRule("podTTL: never"), objects: "Pod p<a; Job a",
			want: "child", says: "that is never"},
		"an excluded namespace": {config: "excludeNamespaces: [ci]\n" + usual, objects: "Pod p<a; Job a", want: "excluded"},
		"the run goes first": {config: jobRule("ttl: 2h, podTTL: 3h"), objects: "Pod p<a; Job a",
			want: "child", says: "no later"},
		"the run is due": {config: jobRule("ttl: 30m, podTTL: 15m"), objects: "Pod p<a; Job a", want: "child"},
		"keepLast keeps the run": {config: jobRule("ttl: 0, keepLast: 1, podTTL: 15m"),
			objects: "Pod p<a; Job a", rank: ranking.Rank{Newest: true},
			want: "due"},
		"a kind that may need its Pods": {config: "rules: [{resources: ['*'], podTTL: 15m}]", objects: "Pod p<a; Scan a",
			want: "child", says: "disposablePods"},
		"such a kind in between": {config: usual, objects: "Pod p<b; Scan b<a namespace: ci; Job a",
			want: "child", says: "disposablePods"},
	})
}

func TestWhatKeepsARunKeepsItsPods(t *testing.T) {
	usual, held := jobRule("ttl: 30d, podTTL: 15m"), annotated("hold", "x")
	const helm, gitops = "annotations: {meta.helm.sh/release-name: x}", "labels: {argocd.argoproj.io/instance: x}"
	var all Unfollowed
	checkCascades(t, map[string]cascadeCase{
		"its own hold": {config: usual, objects: "Pod p<a " + held + "; Job a", want: "hold"},
		"the run's": {config: usual, objects: "Pod p<a; Job a " + held,
			want: "hold", says: "its owner jobs.batch/a keeps its Pods"},
		"as the run says": {config: usual, objects: "Job a " + held + "; Pod p<a", want: "hold", says: "they are kept (hold)"},
		"a step's":        {config: usual, objects: "Pod p<b; Job b<a " + held + "; Job a", want: "hold"},
		"the Namespace's": {config: usual, objects: "Pod p<a; Job a", namespace: held, want: "hold"},
		"not a sibling's": {config: usual, objects: "Pod p<a; Pod q<a " + held + "; Job a", want: "due"},
		"nor a sibling's mark": {config: usual, objects: "Job a; Pod p<a; Pod q<a annotations: {janitor/ttl: forever}",
			want: "other-cleaner", says: "So they go from"},
		"a misspelt hold": {config: usual, objects: "Pod p<a; Job a labels: {ttlgc.dev/hold: x}", want: "misspelt-key"},
		"a hold that ends": {config: usual, objects: "Pod p<a; Job a " + annotated("hold-until", words.Timestamp(noon.Add(3*time.Hour))),
			want: "hold 3h"},
		"a Pod that it owns": {config: usual, objects: "Pod p<a; Pod q<p " + held + "; Job a", want: "descendant"},

		"gitops": {config: usual, objects: "Pod p<a; Job a " + gitops, want: "gitops"},
		"lifted": {config: jobRule("podTTL: 15m, ignoreGuards: [gitops]"), objects: "Pod p<a; Job a " + gitops,
			want: "due"},
		"helm":        {config: usual, objects: "Pod p<a; Job a " + helm, want: "helm"},
		"volumes":     {config: usual, objects: "Pod p<a; Job a; Claim v<a", want: "volumes"},
		"by a policy": {config: usual, policy: "podTTL: 20m", objects: "Pod p<a; Job a; Claim v<a", want: "due"},
		"a gate": {config: jobRule("podTTL: 15m, waitFor: has(self.spec.stored)"), objects: "Pod p<a; Job a",
			want: "gate"},
		"a failing gate": {config: jobRule("podTTL: 15m, waitFor: self.metadata.name > 1"), objects: "Pod p<a; Job a",
			want: "child", says: "cannot be judged"},
		"an unread kind": {config: usual, objects: "Pod p<a; Job a", unfollowed: all.WithFailing("jobs.batch"),
			want: "error", says: "jobs.batch cannot be read"},

		"never on the run": {config: usual, objects: "Pod p<a; Job a " + annotated("ttl", "never"),
			want: "child", says: "asks to be kept"},
		"never on the Namespace": {config: usual, objects: "Pod p<a; Job a", namespace: annotated("ttl", "never"), want: "child"},
		"never in its own rule":  {config: jobRule("ttl: never, podTTL: 15m"), objects: "Pod p<a; Job a", want: "due"},
		"a bad TTL on the run":   {config: usual, objects: "Pod p<a; Job a " + annotated("ttl", "1 month"), want: "child"},
		"a longer run":           {config: usual, objects: "Pod p<a; Job a " + annotated("ttl", "90d"), want: "due"},
		"which copies its TTL": {config: usual, objects: "Pod p<a " + annotated("ttl", "90d") + "; Job a " + annotated("ttl", "90d"),
			want: "due"},
		"the Pod's longer TTL": {config: usual, objects: "Pod p<a " + annotated("ttl", "3d") + "; Job a", want: "scheduled 3d"},
		"its shorter one": {config: jobRule("podTTL: 2h"), objects: "Pod p<a " + annotated("ttl", "0") + "; Job a",
			want: "scheduled 2h"},
		"its bad one": {config: usual, objects: "Pod p<a " + annotated("ttl", "soon") + "; Job a",
			want: "child", says: `"soon"`},
		"never on a step": {config: usual, objects: "Pod p<b; Job b<a " + annotated("ttl", "never") + "; Job a",
			want: "child"},
	})
}

func TestPodTTLInPolicies(t *testing.T) {
	const pod, jobsOnly = "Pod p<a; Job a", "policyResources: [jobs]\n"
	usual := jobRule("ttl: 300d, podTTL: 5h")
	checkCascades(t, map[string]cascadeCase{
		"alone": {config: jobRule("ttl: 30d"), policy: "podTTL: 15m", objects: pod,
			want: "due", says: "RetentionPolicy a"},
		"before the config's": {config: usual, policy: "podTTL: 2h", objects: pod, want: "scheduled 2h"},
		"its first rule": {config: usual, policy: "selector: other, podTTL: 9h; podTTL: 2h; podTTL: 3h", objects: pod,
			want: "scheduled 2h"},
		"the longest":   {config: usual, policy: "podTTL: 2h | podTTL: 3h", objects: pod, want: "scheduled 3h"},
		"within maxTTL": {config: "maxTTL: 9h\n" + usual, policy: "podTTL: never", objects: pod, want: "scheduled 9h"},
		"which makes none": {config: "maxTTL: 9h\n" + jobRule("ttl: 300d"), policy: "podTTL: never", objects: pod,
			want: "child"},
		"it may not shorten":    {config: jobsOnly + usual, policy: "podTTL: 2h", objects: pod, want: "scheduled 5h"},
		"nor delete":            {config: jobsOnly + jobRule("ttl: 30d"), policy: "podTTL: 15m", objects: pod, want: "child"},
		"but may lengthen":      {config: jobsOnly + usual, policy: "podTTL: 7h", objects: pod, want: "scheduled 7h"},
		"an invalid policy":     {config: jobRule("podTTL: 15m"), policy: "podTTL: soon", objects: pod, want: "child"},
		"unread policies":       {config: jobRule("podTTL: 15m"), policy: "unread", objects: pod, want: "child"},
		"never by a policy":     {config: jobRule("podTTL: 15m"), policy: "ttl: never", objects: pod, want: "child"},
		"with its own podTTL":   {config: usual, policy: "ttl: never, podTTL: 15m", objects: pod, want: "due"},
		"a hold on some policy": {config: usual, policy: annotated("hold", "x"), objects: pod, want: "hold"},
	})
}

func TestPodsStayWhileARuleReadsWhatCountsThem(t *testing.T) {
	rules := func(first string) string {
		const volcano = "resources: [jobs.batch.volcano.sh]"
		return "rules: [{" + volcano + ", ttl: 90d, " + first + "}, {" + volcano + ", ttl: 2d, podTTL: 15m}]"
	}
	const pod = "Pod p<a; Volcano a"
	checkCascades(t, map[string]cascadeCase{
		"a when":          {config: rules("when: self.status.succeeded > 0"), objects: pod, want: "child", says: "status.succeeded"},
		"a waitFor":       {config: rules("waitFor: '!has(self.status.failed)'"), objects: pod, want: "child", says: "status.failed"},
		"all the status":  {config: rules("when: size(self.status) > 0"), objects: pod, want: "child"},
		"the last write":  {config: rules("when: lastWrite() != null"), objects: pod, want: "child"},
		"another field":   {config: rules("when: self.status.state.phase == 'Completed'"), objects: pod, want: "due"},
		"for other jobs":  {config: rules("selector: x, when: self.status.succeeded > 0"), objects: pod, want: "due"},
		"for other kinds": {config: jobRule("when: '!has(self.status.failed)', podTTL: 15m"), objects: "Pod p<a; Job a", want: "due"},
	})
}
