package verdict

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// tree is some objects and claims. Its first object is the one that is judged.
type tree struct {
	records []*slim.Object
	claims  []*slim.VolumeClaim
	ci      *team.Namespace
}

func (f tree) Object(uid types.UID) *slim.Object {
	if i := slices.IndexFunc(f.records, func(r *slim.Object) bool { return r.UID() == uid }); i >= 0 {
		return f.records[i]
	}
	return nil
}

func (f tree) Children(owner types.UID) []*slim.Object {
	return slices.DeleteFunc(slices.Clone(f.records), func(r *slim.Object) bool { return !slices.Contains(r.Owners(), owner) })
}

func (f tree) VolumeClaims(owner types.UID) []*slim.VolumeClaim {
	return slices.DeleteFunc(slices.Clone(f.claims), func(v *slim.VolumeClaim) bool { return !slices.Contains(v.Owners, owner) })
}

func (f tree) Namespace(name string) *team.Namespace {
	if name == "ci" {
		return f.ci
	}
	if name == "unread" {
		return nil
	}
	if name == "held" {
		return team.SlimNamespace(&metav1.ObjectMeta{Annotations: map[string]string{marks.HoldAnnotation: ""}})
	}
	return &team.Namespace{}
}

// member reads "KIND NAME[<OWNER,...] [running|failed|late] [METADATA]". Whatever is not running finished at noon,
// or if it is late, a minute before one.
func member(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	kind, rest, _ := strings.Cut(text, " ")
	names, fields, _ := strings.Cut(rest, " ")
	name, owners, _ := strings.Cut(names, "<")
	fields, running := strings.CutPrefix(fields, "running")
	fields, failed := strings.CutPrefix(fields, "failed")
	fields, late := strings.CutPrefix(fields, "late")
	fields, spec, _ := strings.Cut(fields, "spec:")
	var refs []string
	for owner := range strings.FieldsFuncSeq(owners, func(r rune) bool { return r == ',' }) {
		refs = append(refs, fmt.Sprintf("{apiVersion: batch/v1, kind: Job, uid: %s}", owner))
	}
	status := `phase: Succeeded, capacity: {storage: 5Gi}, conditions: [{type: Complete, status: "True", lastTransitionTime: %[1]q},
		{type: Succeeded, status: "True", lastTransitionTime: %[1]q}]`
	end := noon
	if late {
		end = one.Add(-time.Minute)
	}
	switch status = fmt.Sprintf(status+", containerStatuses: [{state: {terminated: {finishedAt: %[1]q}}}]", words.Timestamp(end)); {
	case running:
		status = ""
	case failed:
		status = strings.NewReplacer("Complete", "Failed", "phase: Succeeded", "phase: Failed").Replace(status)
	}
	version := map[string]string{"Job": "batch/v1", "TaskRun": "tekton.dev/v1", "Scan": "example.com/v1", "Pod": "v1", "Claim": "v1"}[kind]
	if kind == "Volcano" {
		kind, version = "Job", "batch.volcano.sh/v1alpha1"
		status = fmt.Sprintf("succeeded: 1, state: {phase: Completed, lastTransitionTime: %q}", words.Timestamp(end))
	}
	obj := object(t, fmt.Sprintf("{kind: %s, apiVersion: %s, metadata: {name: %[3]s, uid: %[3]s, ownerReferences: [%s], %s}, spec: {%s}, "+
		"status: {%s}}", kind, version, name, strings.Join(refs, ","), fields, spec, status))
	if obj.GetNamespace() == "" && kind != "Scan" {
		obj.SetNamespace("ci")
	}
	return obj
}

type cascadeCase struct {
	config, objects string // with semicolons between the objects
	namespace       string
	policy          string // with bars between several
	rank            ranking.Rank
	unfollowed      Unfollowed
	// want is the reason or else the state, then how long after noon it expires, then any patch.
	want, says string
}

func checkCascades(t *testing.T, cases map[string]cascadeCase) {
	t.Helper()
	const scans = "kinds: [{resource: scans.example.com, kind: Scan, succeeded: condition('Complete'), " +
		"finishedAt: conditionTime('Complete')%s}]\n"
	for name, tc := range cases {
		scratch, body := "", tc.config
		if body == "scratch" {
			scratch, body = ", scratchVolumes: true", ""
		}
		if body == "" {
			body = "rules: [{resources: ['*'], ttl: 5m}]"
		}
		config := loadJudge(t, fmt.Sprintf(scans, scratch)+body)
		ns := team.SlimNamespace(new(metadata(t, tc.namespace)))
		if tc.policy != "" {
			ns = ns.With(settingsFrom(t, "", strings.Split(tc.policy, " | ")...))
		}
		known := tree{ci: ns}
		for text := range strings.SplitSeq(tc.objects, "; ") {
			obj := member(t, text)
			if kind := config.Kinds().ForObject(obj.GroupVersionKind()); kind != nil {
				known.records = append(known.records, slim.KeepLabels(config.Config, slim.Reduce(config.Config, kind, obj), obj, ns.Rules))
			} else if claim := slim.ReduceVolumeClaim(obj); claim != nil {
				known.claims = append(known.claims, claim)
			}
		}
		first := known.records[0]
		judged := config.Decide(Case{Object: first, Namespace: ns, Rank: tc.rank, Now: one,
			Cascade: config.CascadeOf(first, known, tc.unfollowed),
			Owners: config.OwnersOf(first, known, func(uid types.UID) (*slim.Object, ranking.Rank) {
				return known.Object(uid), tc.rank
			}, tc.unfollowed)})
		v := judged.Verdict()
		got := []string{string(v.State)}
		if v.Reason != "" {
			got[0] = string(v.Reason)
		}
		if v.ExpiresAt.After(one) {
			got = append(got, ttl.Lifetime(v.ExpiresAt.Sub(noon)).String())
			// A Pod that its owner keeps is looked at again with that owner.
			if (v.Run == nil || v.Reason == "") && (v.Recheck.IsZero() || v.Recheck.After(v.ExpiresAt)) {
				t.Errorf("%s: it is looked at again at %s, and expires at %s", name, v.Recheck, v.ExpiresAt)
			}
		}
		explanation := strings.Join(judged.Explainer().Explanation(config.Kinds().Of(first.Resource())[0]), "\n")
		text := strings.TrimSpace(strings.Join(append(got, string(v.Edit)), " "))
		if text != tc.want || !strings.Contains(explanation, tc.says) {
			t.Errorf("%s: got %q, want %q and %q in:\n%s", name, text, tc.want, tc.says, explanation)
		}
	}
}

func TestTheGuardDescendant(t *testing.T) {
	const field = "spec: ttlSecondsAfterFinished: 7200"
	held, parked := annotated("hold", "x"), annotated("spec-ttl", "7200")
	heldFor := func(d time.Duration) string { return annotated("hold-until", words.Timestamp(noon.Add(d))) }
	var all Unfollowed
	checkCascades(t, map[string]cascadeCase{
		"finished":      {objects: "Job a; Job b<a; Pod c<b", want: "due"},
		"unfinished":    {objects: "Job a; Job b<a; Job c<b running", want: "descendant", says: "jobs.batch/c has not finished"},
		"a running Pod": {objects: "Job a; Pod b<a running " + held, want: "due"},
		"held":          {objects: "Job a; Pod b<a; Pod c<b " + held, want: "descendant", says: "release -n ci pods/c"},
		"misspelt":      {objects: "Job a; Pod b<a labels: {ttlgc.dev/hold: x}", want: "descendant", says: "misspelt"},
		"held for a while": {objects: "Job a; Pod b<a " + heldFor(2*time.Hour) + "; Pod c<a " + heldFor(3*time.Hour),
			want: "descendant 3h"},
		"no longer held": {objects: "Job a; Pod b<a " + heldFor(time.Minute), want: "due"},
		"nothing lifts it": {objects: "Job a " + annotated("ttl", "0", "ignore-guards", "descendant") + "; Job b<a running",
			want: "descendant"},
		"a second owner":     {objects: "Job a; Pod b<other,a " + held, want: "descendant"},
		"going anyway":       {objects: "Job a; Job b<a running deletionTimestamp: '2030-01-01T12:00:00Z'", want: "due"},
		"another namespace":  {objects: "Job a; Job b<a running namespace: other", want: "due"},
		"a cycle":            {objects: "Job a; Job b<a,c; Job c<b", want: "due"},
		"its Namespace held": {objects: "Scan a; Job b<a namespace: held", want: "descendant", says: "in Namespace held"},
		"or unread":          {objects: "Scan a; Job b<a namespace: unread", want: "error", says: "Namespace unread"},
		"a deep one": {objects: "Job a; Job b<a; Job c<b; Job d<c; Job e<d; Job f<e; Job g<f; Job h<g; Job i<h; Job j<i; Job k<j running",
			want: "descendant"},

		"parks":                  {objects: "Job a " + field + "; Pod b<a " + held, want: "descendant park"},
		"but not in vain":        {objects: "Job a " + field + "; Pod b<a " + heldFor(90*time.Minute), want: "descendant 2h"},
		"nor for the unfinished": {objects: "Job a " + field + "; Job b<a running", want: "descendant"},
		"restores":               {objects: "Job a " + parked + "; Pod b<a", want: "scheduled 2h restore"},
		"but not in doubt":       {objects: "Job a " + parked, unfollowed: all.WithFailing("pods"), want: "scheduled 2h"},
		"an owner's hold parks":  {objects: "Job c<b " + field + "; Job b<a; Job a running " + held, want: "child park"},
		"and may be unseen":      {objects: "Job b<a " + parked, unfollowed: all.WithFailing("scans.example.com"), want: "child"},

		"a kind is being listed": {objects: "Job a", unfollowed: all.WithLoading("scans.example.com"), want: "error", says: "scans"},
		"a kind is unread":       {objects: "Scan a", unfollowed: all.WithFailing("taskruns.tekton.dev"), want: "error", says: "taskruns"},
		"which spares Jobs":      {objects: "Job a", unfollowed: all.WithFailing("taskruns.tekton.dev"), want: "due"},
		"unless it is Pods":      {objects: "Job a", unfollowed: all.WithFailing("pods"), want: "error"},
	})
}

func TestTheGuardVolumes(t *testing.T) {
	const capped = "maxTTL: 10m\nrules: [{resources: [jobs], ttl: 5m}]"
	with := func(pairs ...string) string { return "Job a " + annotated(pairs...) + "; Claim v<a" }
	const plain = "Job a; Claim v<a"
	unread := Unfollowed{}.WithFailing(slim.VolumeClaimResource)
	checkCascades(t, map[string]cascadeCase{
		"from a rule":      {objects: plain, want: "volumes", says: "v (5Gi)"},
		"from a Namespace": {objects: plain, namespace: annotated("ttl", "5m"), want: "volumes"},
		"from a count": {config: "rules: [{resources: [jobs], keepAtMost: 1}]", objects: plain, rank: ranking.Rank{Surplus: true},
			want: "volumes"},
		"at any depth":      {objects: "Job a; Pod b<a; Job c<b; Claim v<c", want: "volumes"},
		"with other owners": {objects: "Job a; Pod b<a; Claim v<b,a", want: "volumes"},

		"from maxTTL":       {config: capped, objects: with("ttl", "never"), want: "volumes", says: "maxTTL deletes no volume"},
		"until its own TTL": {config: capped, objects: with("ttl", "1d"), want: "volumes 1d"},
		"which may be over": {config: capped, objects: with("ttl", "30m"), want: "due"},
		"or its keepLastFor": {
			config:  capped,
			objects: plain,
			policy:  "ttl: 5m, keepLast: 1",
			rank:    ranking.Rank{Newest: true},
			want:    "volumes",
		},
		"its own TTL lifts":    {objects: with("ttl", "0"), want: "due", says: "takes the PersistentVolumeClaim v (5Gi)"},
		"its field lifts":      {objects: "Job a spec: ttlSecondsAfterFinished: 0; Claim v<a", want: "due"},
		"a policy lifts":       {objects: plain, policy: "ttl: 5m", want: "due"},
		"the annotation lifts": {objects: with("ignore-guards", "volumes"), want: "due"},
		"a rule lifts":         {config: "rules: [{resources: [jobs], ttl: 5m, ignoreGuards: [volumes]}]", objects: plain, want: "due"},
		"not a policy that can only lengthen": {config: "policyResources: []\nrules: [{resources: [jobs], ttl: 5m}]", objects: plain,
			policy: "ttl: 10m", want: "volumes"},

		"a Pod's":      {objects: "Job a; Pod b<a; Claim v<b", want: "due", says: "v (5Gi) with it, as scratch space"},
		"a TaskRun's":  {objects: "TaskRun a; Claim v<a", want: "due"},
		"its Job's":    {objects: "TaskRun a; Job b<a; Claim v<b", want: "volumes"},
		"a user's":     {objects: "Scan a; Claim v<a", want: "volumes"},
		"who says so":  {config: "scratch", objects: "Scan a; Claim v<a", want: "due"},
		"going anyway": {objects: "Job a; Claim v<a deletionTimestamp: '2030-01-01T12:00:00Z'", want: "due"},

		"unread":             {objects: "Job a", unfollowed: unread, want: "error", says: "persistentvolumeclaims cannot be read"},
		"unread and lifted":  {objects: "Job a " + annotated("ttl", "0"), unfollowed: unread, want: "due"},
		"unread and scratch": {objects: "TaskRun a; Pod b<a", unfollowed: unread, want: "due"},
	})
}
