package verdict

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// scenario is a Job, by default one that succeeded, with its Namespace and config.
type scenario struct {
	config, job, namespace string
	condition              batchv1.JobConditionType
	native                 *int32
	newest, surplus        bool
	// policies are the rules of each, and cronJob is the fields of the one named o. Either may be "unread".
	policies []string
	cronJob  string
	// want is the state or reason, then what applies of: the TTL and its source, a patch, Background, warnings.
	want string
}

func (s scenario) check(t *testing.T) {
	t.Helper()
	config := loadJudge(t, s.config)
	job := finishedJob(metadata(t, s.job), cmp.Or(s.condition, batchv1.JobComplete), noon)
	job.Spec.TTLSecondsAfterFinished = s.native
	ns := team.SlimNamespace(new(metadata(t, strings.TrimPrefix(s.namespace, "unread"))))
	if s.namespace == "unread" {
		ns = nil
	}
	settings := settingsFrom(t, s.cronJob, s.policies...)
	record := slim.KeepLabels(config.Config, slimJob(config, job), job, settings)
	judged := config.Decide(
		Case{Object: record, Namespace: ns.With(settings), Rank: ranking.Rank{Newest: s.newest, Surplus: s.surplus}, Now: one},
	)
	v := judged.Verdict()
	got := []string{cmp.Or(string(v.Reason), string(v.State))}
	if v.HasTTL {
		got = append(got, v.TTL.String(), cmp.Or(v.Rule, string(v.Source)))
	}
	got = append(got, string(v.Edit), strings.TrimPrefix(string(v.Propagation), "Foreground"))
	for _, warning := range v.Warnings {
		got = append(got, warning.Reason)
	}
	explanation := strings.Join(judged.Explainer().Explanation(config.Kinds()[0]), "\n")
	if text := strings.Join(strings.Fields(strings.Join(got, " ")), " "); text != s.want {
		t.Errorf("got %q, want %q\n%s", text, s.want, explanation)
	}
	if v.Reason != "" &&
		!strings.Contains(explanation, fmt.Sprintf("It is kept (%s): %s", v.Reason, judged.Explainer().Summary())) {
		t.Errorf("the explanation does not give the reason %s:\n%s", v.Reason, explanation)
	}
}

func run(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, s.check)
	}
}

func annotated(pairs ...string) string {
	var entries []string
	for i := 0; i < len(pairs); i += 2 {
		key := pairs[i]
		if !strings.Contains(key, "/") {
			key = "ttlgc.dev/" + key
		}
		entries = append(entries, fmt.Sprintf("%s: %q", key, pairs[i+1]))
	}
	return "annotations: {" + strings.Join(entries, ", ") + "},"
}

func ownedBy(apiVersion, kind string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: o, uid: o}],", apiVersion, kind)
}

func rules(entries ...string) string {
	text := "rules:\n"
	for i, entry := range entries {
		text += fmt.Sprintf("- {name: r%d, resources: [jobs], %s}\n", i+1, entry)
	}
	return text
}

func TestLevels(t *testing.T) {
	rule, ns := rules("ttl: 4h"), annotated("ttl", "3h")
	run(t, map[string]scenario{
		"nothing asks": {want: "no-ttl"},
		"object first": {job: annotated("ttl", "10m"), native: new(int32(7200)), namespace: ns,
			config: rule, want: "due 10m object"},
		"then the spec":        {native: new(int32(7200)), namespace: ns, config: rule, want: "scheduled 2h spec"},
		"then the Namespace":   {namespace: ns, config: rule, want: "scheduled 3h namespace"},
		"then a rule":          {config: rule, want: "scheduled 4h r1"},
		"due on the second":    {job: annotated("ttl", "1h"), want: "due 1h object"},
		"a fraction rounds up": {job: annotated("ttl", "3600.001s"), want: "scheduled 1h0.001s object"},
		"another outcome falls": {job: annotated("ttl", "failed=1s"), config: rules("ttl: failed=1s", "ttl: 4h"),
			want: "scheduled 4h r2"},
		"its own outcome":            {job: annotated("ttl", "1s,failed=7d"), condition: batchv1.JobFailed, want: "scheduled 7d object"},
		"invalid never falls":        {job: annotated("ttl", "1M"), config: rules("ttl: 0"), want: "invalid-ttl InvalidTTL"},
		"invalid Namespace":          {namespace: annotated("ttl", ""), config: rules("ttl: 0"), want: "invalid-ttl"},
		"invalid but overridden":     {job: annotated("ttl", "0"), namespace: annotated("ttl", "x"), want: "due 0s object"},
		"negative spec":              {native: new(int32(-1)), want: "invalid-ttl InvalidTTL"},
		"never":                      {job: annotated("ttl", "never"), config: rules("ttl: 0"), want: "never never object"},
		"minTTL raises a rule":       {config: rules("ttl: 0"), want: "due 2m r1"},
		"minTTL raises a Namespace":  {config: "minTTL: 2h", namespace: annotated("ttl", "1s"), want: "scheduled 2h namespace"},
		"minTTL spares the spec":     {config: "minTTL: 2h", native: new(int32(1)), want: "due 1s spec"},
		"maxTTL spares a rule":       {config: "maxTTL: 30m\n" + rule, want: "scheduled 4h r1"},
		"maxTTL does not make a TTL": {config: "maxTTL: 30m", want: "no-ttl"},
		"unfinished":                 {job: annotated("ttl", "0"), condition: batchv1.JobFailureTarget, want: "unfinished"},
		"terminating": {job: annotated("ttl", "0") + "deletionTimestamp: '2030-01-01T12:59:00Z'",
			want: "terminating 0s object"},
		"stuck": {job: annotated("ttl", "0") + "deletionTimestamp: '2030-01-01T12:55:00Z'",
			want: "terminating 0s object DeletionStuck"},
	})
}

func TestRules(t *testing.T) {
	run(t, map[string]scenario{
		"namespace pattern": {config: rules("namespaces: [prod], ttl: 0", "namespaces: ['c*'], ttl: 4h"), want: "scheduled 4h r2"},
		"kube-system by omission": {job: "namespace: kube-system",
			config: rules("ttl: 0", "namespaces: ['*', kube-*], ttl: 0"), want: "no-ttl"},
		"kube-system spelt out": {job: "namespace: kube-system",
			config: rules("namespaces: [kube-system], ttl: 4h"), want: "scheduled 4h r1"},
		"selector": {job: "labels: {team: data}",
			config: rules("selector: team!=data, ttl: 0", "selector: 'team in (data)', ttl: 4h"), want: "scheduled 4h r2"},
		"namespace selector": {namespace: "labels: {env: dev}",
			config: rules("namespaceSelector: env=prod, ttl: 0", "namespaceSelector: env=dev, ttl: 4h"), want: "scheduled 4h r2"},
		"cluster-scoped": {job: "namespace: ''", namespace: "unread",
			config: rules("namespaces: ['*'], ttl: 0", "namespaceSelector: '!x', ttl: 0", "ttl: 4h"), want: "scheduled 4h r3"},
		"any rule's gate": {job: annotated("ttl", "0"),
			config: rules("ttl: 1h", `waitFor: 'self.metadata.labels.stored == "yes"'`), want: "gate 0s object"},
		"an open gate": {job: "labels: {stored: 'yes'}",
			config: rules(`ttl: 1h, waitFor: 'self.metadata.labels.stored == "yes"'`), want: "due 1h r1"},
		"an unmatched gate": {config: rules("namespaceSelector: a=b, waitFor: 'false'", "ttl: 1h"), want: "due 1h r2"},
		"a failing gate":    {config: rules("ttl: 1h, waitFor: self.metadata.name > 1"), want: "error 1h r1"},
		"keepLast":          {config: rules("ttl: 1h, keepLast: 1"), newest: true, want: "keep-last 1h r1"},
		"keepLast is for its rule": {job: annotated("ttl", "0"), config: rules("ttl: 1h, keepLast: 1"),
			newest: true, want: "due 0s object"},
		"propagation":              {config: rules("ttl: 1h, propagation: background"), want: "due 1h r1 Background"},
		"a rule's own propagation": {config: "propagation: Background\n" + rules("ttl: 1h, propagation: Foreground"), want: "due 1h r1"},
		"a foreign finalizer": {job: "finalizers: [example.com/x]",
			config: rules("ttl: 1h, propagation: Foreground"), want: "due 1h r1 Background"},
		"excluded": {job: annotated("ttl", "x"), native: new(int32(0)), config: "excludeNamespaces: ['c?']",
			want: "excluded"},
		"an unread Namespace": {job: annotated("ttl", "0"), namespace: "unread", want: "error 0s object"},
	})
}

func TestHoldsAndGuards(t *testing.T) {
	const argo = "argocd.argoproj.io/tracking-id"
	with := func(pairs ...string) string { return annotated(append(pairs, "ttl", "0")...) }
	const due, guarded = "due 0s object", " 0s object TTLGuarded"
	run(t, map[string]scenario{
		"hold":                    {job: with("hold", ""), want: "hold 0s object"},
		"Namespace hold":          {job: with(), namespace: annotated("hold", "audit"), want: "hold 0s object"},
		"through the day's end":   {job: with("hold-until", "2030-01-01"), want: "hold 0s object"},
		"an ended hold":           {job: with("hold-until", "2030-01-01T14:00:00+01:00"), want: due},
		"holds are independent":   {job: with("hold-until", "2020-01-01", "hold", "x"), want: "hold 0s object"},
		"an unreadable end holds": {job: with("hold-until", "01/02/2020"), want: "hold 0s object InvalidHold"},
		"child": {job: with("ignore-guards", "owned,gitops") + ownedBy("jobset.x-k8s.io/v1alpha2", "JobSet"),
			want: "child 0s object"},
		"unwatched owner": {config: "resources: [jobs]",
			job: with() + ownedBy("jobset.x-k8s.io/v1alpha2", "JobSet"), want: "owned" + guarded},
		"safe owner":                 {job: with() + ownedBy("batch/v1", "CronJob"), want: due},
		"same kind in another group": {job: with() + ownedBy("example.com/v1", "CronJob"), want: "owned" + guarded},
		"configured safe owner": {config: "safeOwners: [Runner.example.com]",
			job: with() + ownedBy("example.com/v1", "Runner"), want: due},
		"owned, lifted": {job: with("ignore-guards", " Owned ") + ownedBy("example.com/v1", "Runner"), want: due},
		"owned, lifted by a rule": {config: rules("ignoreGuards: [owned]"), job: with() + ownedBy("example.com/v1", "Runner"),
			want: due},
		"a lift that lifts nothing": {job: with("ignore-guards", "replica", "kubernetes.io/config.mirror", "x"),
			want: "replica 0s object InvalidIgnoreGuards"},
		"Karmada by label":    {job: with() + "labels: {work.karmada.io/name: w}", want: "replica 0s object"},
		"Karmada's template":  {job: with() + "labels: {propagationpolicy.karmada.io/permanent-id: p}", want: due},
		"orphan finalizer":    {job: with() + "finalizers: [orphan]", want: "gate 0s object Background"},
		"Argo CD":             {job: with(argo, "app:batch/Job:ci/x"), want: "gitops" + guarded},
		"Argo CD, unreadable": {job: with(argo, "app"), want: "gitops" + guarded},
		"Argo CD, inherited":  {job: with(argo, "app:batch/CronJob:ci/x"), want: due},
		"Argo CD hook":        {job: with(argo, "app:batch/Job:ci/x", "argocd.argoproj.io/hook", "PreSync"), want: due},
		"Skip is no hook":     {job: with(argo, "app:batch/Job:ci/x", "argocd.argoproj.io/hook", "Skip"), want: "gitops" + guarded},
		"Flux": {job: with("helm.sh/hook", "test") + "labels: {kustomize.toolkit.fluxcd.io/name: k}",
			want: "gitops" + guarded},
		"Flux's Helm hook":      {job: with("helm.sh/hook", "test") + "labels: {helm.toolkit.fluxcd.io/name: h}", want: due},
		"no warning for a rule": {config: rules("ttl: 1h"), job: "labels: {helm.toolkit.fluxcd.io/name: h}", want: "gitops 1h r1"},
		"a held CronJob's Job":  {job: with("hold", "x") + ownedBy("batch/v1", "CronJob"), want: "hold 0s object HoldNeedsAdmission"},
	})
}

func TestOverridingANativeTTL(t *testing.T) {
	five, running := new(int32(5)), batchv1.JobSuspended
	run(t, map[string]scenario{
		"longer":                   {job: annotated("ttl", "2h"), native: five, want: "scheduled 2h object park"},
		"shorter":                  {job: annotated("ttl", "5"), native: five, want: "due 5s object"},
		"a bad value":              {job: annotated("ttl", "x"), native: five, want: "invalid-ttl park InvalidTTL"},
		"held by the Namespace":    {namespace: annotated("hold", "x"), native: five, want: "hold 5s spec park"},
		"a hold that ends first":   {job: annotated("hold-until", "2030-01-01"), native: new(int32(86400)), want: "hold 1d spec"},
		"a Namespace TTL is lower": {namespace: annotated("ttl", "2h"), native: five, want: "due 5s spec"},
		"capped below the field": {config: "minTTL: 0\nmaxTTL: 3s",
			job: annotated("ttl", "never"), native: five, want: "due 3s object TTLCapped"},
		"running, it might fail": {job: annotated("ttl", "failed=2h"), native: five, condition: running, want: "unfinished park"},
		"it succeeded after all": {job: annotated("ttl", "failed=2h", "spec-ttl", "5"), want: "due 5s spec restore"},
		"stays parked":           {job: annotated("ttl", "2h", "spec-ttl", "5"), want: "scheduled 2h object"},
		"no restore on doubt":    {job: annotated("spec-ttl", "5"), namespace: "unread", want: "error 5s spec"},
		"applied again": {job: annotated("ttl", "2h", "spec-ttl", "5"), native: five,
			want: "scheduled 2h object park OverrideIneffective"},
		"the field beats its copy":   {job: annotated("spec-ttl", "1"), native: new(int32(7200)), want: "scheduled 2h spec restore"},
		"an unreadable parked value": {job: annotated("spec-ttl", "-1"), config: rules("ttl: 0"), want: "invalid-ttl InvalidTTL"},
	})
}

func TestRecheckIsWhenTheVerdictChanges(t *testing.T) {
	config := defaultJudge()
	record := slimJob(config, finishedJob(metadata(t, annotated("ttl", "1d", "hold-until", "2030-01-01")), batchv1.JobComplete, noon))
	now := one
	for _, want := range []struct {
		state State
		lasts time.Duration
	}{{Kept, 11 * time.Hour}, {Scheduled, 12 * time.Hour}} {
		v := verdictOn(config, record, &team.Namespace{}, now)
		if v.State != want.state || v.Recheck.Sub(now) != want.lasts || !v.ExpiresAt.Equal(noon.Add(ttl.Day)) {
			t.Fatalf("at %s: %+v, want %+v", now, v, want)
		}
		now = v.Recheck
	}
	if v := verdictOn(config, record, &team.Namespace{}, now); v.State != Due || !v.Recheck.IsZero() {
		t.Errorf("at the deadline: %+v", v)
	}
}
