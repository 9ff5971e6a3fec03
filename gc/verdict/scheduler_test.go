package verdict

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

const (
	yearly   = "spec: {schedule: '@yearly'},"
	minutely = "spec: {schedule: '* * * * *'},"

	cronJobReference = `{"apiVersion": "batch/v1", "kind": "CronJob", "name": "o", "uid": "o"}`
)

func cronJobWith(pairs ...string) string { return "metadata: {" + annotated(pairs...) + "}," }

func TestSchedulerLevel(t *testing.T) {
	job, rule := ownedBy("batch/v1", "CronJob"), rules("ttl: 0")
	run(t, map[string]scenario{
		"before a policy": {job: job, cronJob: yearly + cronJobWith("ttl", "2h"), policies: policies("ttl: 0"),
			want: "scheduled 2h scheduler"},
		"minTTL":          {job: job, cronJob: cronJobWith("ttl", "0"), want: "due 2m scheduler"},
		"maxTTL":          {job: job, cronJob: cronJobWith("ttl", "7d"), config: "maxTTL: 5m", want: "due 5m scheduler"},
		"another outcome": {job: job, cronJob: cronJobWith("ttl", "failed=7d"), config: rule, want: "due 2m r1"},
		"invalid":         {job: job, cronJob: cronJobWith("ttl", "1M"), config: rule, want: "invalid-ttl"},
		"misspelt":        {job: job, cronJob: cronJobWith("tll", "7d"), config: rule, want: "misspelt-key"},
		"not counted": {job: job, cronJob: yearly + cronJobWith("ttl", "2h"), config: rules("keepAtMost: 1"),
			surplus: true, want: "scheduled 2h scheduler"},
		"a namesake":      {job: job, cronJob: "metadata: {uid: other, " + annotated("ttl", "0") + "}", want: "no-ttl"},
		"another's Job":   {cronJob: cronJobWith("ttl", "0"), want: "no-ttl"},
		"unread":          {job: job, cronJob: "unread", config: rule, want: "error"},
		"unread, own TTL": {job: job + annotated("ttl", "0"), cronJob: "unread", want: "error 0s object"},
		"unread, no run":  {cronJob: "unread", config: rule, want: "due 2m r1"},
		"unread, parked":  {job: job + annotated("spec-ttl", "7200"), cronJob: "unread", want: "error 2h spec"},
		"unread, parking": {job: job + annotated("ttl", "2h"), native: new(int32(5)), cronJob: "unread", want: "error 2h object park"},
		"its hold":        {job: job, cronJob: cronJobWith("hold", "x"), config: rule, want: "hold 2m r1 OverrideIneffective"},
	})
}

func TestASchedulerBeatsAShorterSpec(t *testing.T) {
	job, short := ownedBy("batch/v1", "CronJob"), new(int32(600))
	with := func(value string) string { return yearly + cronJobWith("ttl", value) }
	parked, guarded := job+annotated("spec-ttl", "600"), job+"finalizers: [orphan],"
	run(t, map[string]scenario{
		"longer": {job: job, cronJob: with("2h"), native: short, want: "scheduled 2h scheduler park"},
		"while it runs": {job: job, cronJob: with("failed=2h"), native: short,
			condition: batchv1.JobSuspended, want: "unfinished park"},
		"parked":             {job: parked, cronJob: with("2h"), want: "scheduled 2h scheduler"},
		"and then due":       {job: parked, cronJob: with("30m"), want: "due 30m scheduler"},
		"shorter":            {job: job, cronJob: with("5m"), native: new(int32(7200)), want: "scheduled 2h spec"},
		"equal":              {job: job, cronJob: with("10m"), native: short, want: "due 10m spec"},
		"not by minTTL":      {job: job, cronJob: with("0"), native: new(int32(5)), want: "due 5s spec"},
		"another outcome":    {job: job, cronJob: with("failed=2h"), native: short, want: "due 10m spec"},
		"within maxTTL":      {job: job, cronJob: with("never"), native: short, config: "maxTTL: 2h", want: "scheduled 2h scheduler park"},
		"invalid":            {job: job, cronJob: with("1M"), native: short, want: "invalid-ttl park"},
		"the Job's is first": {job: job + annotated("ttl", "5m"), cronJob: with("2h"), native: short, want: "due 5m object"},
		"removed":            {job: parked, cronJob: yearly, want: "due 10m spec restore"},
		"an invalid policy":  {job: parked, cronJob: with("2h"), policies: policies("ttl: 1M"), want: "scheduled 2h scheduler"},
		"guarded":            {job: guarded, cronJob: with("2h"), native: short, want: "gate 2h scheduler park Background"},
	})
}

func TestDetaching(t *testing.T) {
	const reference = cronJobReference
	held, rule := ownedBy("batch/v1", "CronJob")+annotated("hold", "x")+"uid: j,", rules("ttl: 2h")
	detached := annotated("owner", reference)
	run(t, map[string]scenario{
		"held":         {job: held, cronJob: yearly, want: "hold detach"},
		"parked first": {job: held, cronJob: yearly, native: new(int32(9)), want: "hold 9s spec park"},
		"still active": {job: held, cronJob: "status: {active: [{uid: j}]}", want: "hold"},
		"running":      {job: held, cronJob: yearly, condition: batchv1.JobSuspended, want: "unfinished"},
		"a limit of 0": {job: held, cronJob: "spec: {failedJobsHistoryLimit: 0}",
			condition: batchv1.JobSuspended, want: "unfinished HoldNeedsAdmission"},
		"an instance label": {job: held + "labels: {app.kubernetes.io/instance: x}", cronJob: yearly, want: "hold HoldNeedsAdmission"},
		"Argo CD's label":   {job: held + "labels: {argocd.argoproj.io/instance: x}", cronJob: yearly, want: "hold HoldNeedsAdmission"},
		"the config's label": {job: held + "labels: {example.com/app: x}", config: "gitopsLabels: [example.com/app]",
			cronJob: yearly, want: "hold HoldNeedsAdmission"},
		"CronJob unread": {job: held, cronJob: "unread", want: "error"},
		"a Namespace hold": {job: ownedBy("batch/v1", "CronJob"), namespace: annotated("hold", "x"),
			cronJob: yearly, want: "hold OverrideIneffective"},
		"detached":         {job: annotated("owner", reference, "hold", "x"), cronJob: minutely, want: "hold"},
		"released":         {job: detached, cronJob: cronJobWith("ttl", "2h"), want: "scheduled 2h scheduler attach"},
		"still held above": {job: detached, cronJob: cronJobWith("hold", "x"), want: "hold"},
		"holds in doubt":   {job: detached, cronJob: yearly, policies: policies("unread"), want: "error"},
		"CronJob gone":     {job: detached, config: rule, want: "scheduled 2h r1"},
		"a namesake":       {job: detached, cronJob: "metadata: {uid: other}", want: "no-ttl"},
		"CronJob going":    {job: detached, cronJob: "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}", want: "no-ttl"},
		"guards see it":    {job: detached + "labels: {argocd.argoproj.io/instance: x}", config: rule, want: "scheduled 2h r1"},
		"damaged":          {job: annotated("owner", reference[:20]), config: rule, want: "owned 2h r1"},
		"no scheduler":     {job: annotated("owner", strings.Replace(reference, "CronJob", "Job", 1)), config: rule, want: "owned 2h r1"},
		"someone's own":    {job: annotated("owner", "team-data"), config: rule, want: "scheduled 2h r1"},
	})
}

func TestAnEndedHoldIsRemovedWhereAdmissionCouldOutlastIt(t *testing.T) {
	job, ended := ownedBy("batch/v1", "CronJob"), annotated("hold-until", noon.Add(time.Minute).Format(time.RFC3339))
	guarded := ended + "labels: {argocd.argoproj.io/instance: x},"
	run(t, map[string]scenario{
		"in a history":          {job: job + ended, cronJob: yearly, want: "no-ttl end-hold"},
		"of an unknown CronJob": {job: job + ended, want: "no-ttl end-hold"},
		"past its field":        {job: guarded, native: new(int32(59)), want: "gitops 59s spec end-hold"},
		"a later field":         {job: guarded, native: new(int32(60)), want: "gitops 1m spec"},
		"nobody prunes it":      {job: ended, want: "no-ttl"},
		"ended before the Job":  {job: job + annotated("hold-until", "2020-01-01"), cronJob: yearly, want: "no-ttl"},
		"still held above":      {job: job + ended, cronJob: yearly + cronJobWith("hold", "x"), want: "hold OverrideIneffective"},
		"holds in doubt":        {job: job + ended, cronJob: yearly, policies: policies("unread"), want: "error"},
	})
}

func TestARunWaitsToBeCounted(t *testing.T) {
	config := defaultJudge()
	record := slimJob(config,
		finishedJob(metadata(t, ownedBy("batch/v1", "CronJob")+annotated("ttl", "0")+"uid: j"), batchv1.JobComplete, noon))
	for cronJob, want := range map[string]time.Time{
		"status: {active: [{uid: j}]}": noon.Add(5 * time.Minute),
		"status: {active: [{uid: k}]}": noon,
	} {
		v := verdictOn(config, record, new(team.Namespace).With(settingsFrom(t, cronJob)), noon)
		if !v.ExpiresAt.Equal(want) || (v.State == Due) != want.Equal(noon) {
			t.Errorf("%s: %+v", cronJob, v)
		}
	}
}

func TestHistoryLimitWarnings(t *testing.T) {
	for _, test := range []struct{ cronJob, rule, want string }{
		{minutely, "ttl: 2h", "as little as 3m, whatever their TTL of 2h: raise its spec.successfulJobsHistoryLimit to at least 120"},
		{"spec: {schedule: '* * * * *', successfulJobsHistoryLimit: 120}", "ttl: 2h", ""},
		{yearly, "ttl: 60d", ""},
		{yearly, "ttl: never", "whatever their TTL of never: raise its spec.successfulJobsHistoryLimit"},
		{yearly, "ttl: 2h, keepLast: 5", "whatever keepLast, 5: raise its spec.successfulJobsHistoryLimit to at least 5"},
		{minutely, "ttl: 2h, keepAtMost: 3", ""},
		{"spec: {successfulJobsHistoryLimit: 0}", "ttl: 2h", "keeps no succeeded runs"},
		{minutely, "ttl: failed=2h", ""},
	} {
		config := loadJudge(t, rules(test.rule))
		record := slimJob(config, finishedJob(metadata(t, ownedBy("batch/v1", "CronJob")), batchv1.JobComplete, noon))
		got := ""
		for _, warning := range verdictOn(config, record, new(team.Namespace).With(settingsFrom(t, test.cronJob)), one).Warnings {
			got += warning.Message
		}
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s under %s: got %q, want %q", test.cronJob, test.rule, got, test.want)
		}
	}
}

func TestAdviceOnAScaledJob(t *testing.T) {
	const caution = "set spec.rollout.strategy to gradual"
	for _, test := range []struct{ spec, job, rule, want string }{
		{"", "", "ttl: 10m", "as little as 30s, whatever their TTL of 10m: raise its spec.successfulJobsHistoryLimit to as many"},
		{"maxReplicaCount: 7", "", "ttl: 10m", "as little as 7m9s"},
		{"maxReplicaCount: 1", "", "ttl: 10m", ""},
		{"maxReplicaCount: 1", "", "ttl: 10m, keepLast: 200", "to at least 200"},
		{"", "", "ttl: never", "whatever their TTL of never"},
		{"", annotated("hold", "x"), "ttl: 10m", "despite the hold"},
	} {
		config, scaledJob := loadJudge(t, rules(test.rule)), object(t, "{metadata: {name: o}, spec: {"+test.spec+"}}")
		scheduler := team.SlimScheduler(kinds.SchedulerNamed("scaledjob"), scaledJob)
		record := slimJob(config, finishedJob(metadata(t, test.job+"labels: {scaledjob.keda.sh/name: o}"), batchv1.JobComplete, one))
		ns := new(team.Namespace).With(team.Rules{}.WithScheduler(scheduler.SchedulerRef, scheduler))
		got := ""
		for _, warning := range verdictOn(config, record, ns, one).Warnings {
			got += warning.Message
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, caution) == (test.want == "") {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestAHeldPodKeepsItsJobFromTheHistoryLimit(t *testing.T) {
	job, detached := ownedBy("batch/v1", "CronJob"), annotated("owner", cronJobReference)
	for _, test := range []struct{ job, cronJob, want string }{
		{job, yearly, "detach"},
		{detached, yearly, ""},
		{job + "labels: {app.kubernetes.io/instance: x}", yearly, OverrideIneffective},
		{job + annotated("hold-until", noon.Add(time.Minute).Format(time.RFC3339)), "status: {active: [{uid: ''}]}", ""},
		{job, "spec: {successfulJobsHistoryLimit: 0}", "detach" + OverrideIneffective},
	} {
		config := defaultJudge()
		record := slimJob(config, finishedJob(metadata(t, test.job), batchv1.JobComplete, noon))
		v := config.Decide(Case{Object: record, Namespace: new(team.Namespace).With(settingsFrom(t, test.cronJob)), Now: one,
			Cascade: Cascade{held: record, heldUntil: ttl.EndOfTime}}).Verdict()
		got := string(v.Edit)
		for _, warning := range v.Warnings {
			got += warning.Reason
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
