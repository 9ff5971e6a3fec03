package rerun

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func job(t *testing.T, metadata, spec string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: etl, uid: uid-1, %s}, spec: {%s}}", metadata, spec)
	must(t, yaml.Unmarshal([]byte(text), obj))
	return obj
}

// recordOf masks a Job as the daemon does.
func recordOf(t *testing.T, obj *unstructured.Unstructured) *record.Run {
	t.Helper()
	masked, masker := obj.DeepCopy(), mask.New(mask.Options{})
	masker.Learn(masked.Object)
	masker.Manifest(masked.Object)
	manifest, err := masked.MarshalJSON()
	must(t, err)
	id := record.Identity{Resource: "jobs.batch", Namespace: "ci", Name: obj.GetName(), UID: string(obj.GetUID())}
	return &record.Run{Record: record.Record{Identity: id, Kind: "Job"}, Manifest: manifest}
}

// outcome is the new run as JSON with its warnings, or else the error.
func outcome(t *testing.T, obj, first *unstructured.Unstructured, sets ...string) string {
	t.Helper()
	settings, err := parseSettings(sets)
	if err != nil {
		return err.Error()
	}
	cfg, err := config.Load([]byte(`{apiVersion: ttlgc.dev/v1, kind: Config, gitopsLabels: [example.com/app]}`))
	must(t, err)
	d, err := newDraft(recordOf(t, obj), cfg)
	if err == nil {
		_, err = d.fill(settings, first)
	}
	if err != nil {
		return err.Error()
	}
	text, err := json.Marshal(d.object)
	must(t, err)
	if strings.Contains(string(text), mask.Masked) {
		t.Errorf("a mask is left in %s", text)
	}
	return fmt.Sprint(string(text), d.warnings, d.mentionsOfFirstRun())
}

// expect takes parts that the text must have, and after a ! those that it must not.
func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if bare, unwanted := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == unwanted {
			t.Errorf("want %s in:\n%s", part, text)
		}
	}
}

const secretive = `parallelism: 1, template: {spec: {
  initContainers: [{name: init, env: [{name: HOST, value: one}]}],
  containers: [{name: main, image: "etl:1", env: [{name: HOST, value: two}, {name: MODE, value: fast}, {name: REF, value: $(MODE)}],
    args: [--token, tok-123456789, "set -e\nPGPASSWORD=pw-123456789 psql && curl -u me:pw-987654321 x"]}]}}`

func TestMaskedValues(t *testing.T) {
	const main = "spec.template.spec.containers[name=main]"
	all := []string{"**.env[name=HOST].value=h", "MODE=a,b=c", main + ".args[1]=t", main + ".args[2]#1=p", main + ".args[2]#2=q"}
	also := func(more ...string) []string { return append(all[:len(all):len(all)], more...) }
	for name, tc := range map[string]struct {
		live       bool
		sets, want []string
	}{
		"each is named": {false, nil, []string{
			"lacks 6 masked values", "--set MODE=VALUE", "--set '" + main + ".env[name=HOST].value'=VALUE",
			`args[1]'=VALUE   # after --token`, `args[2]#1'=VALUE   # in 'PGPASSWORD=(masked) psql`, "args[2]#2'", "!REF",
		}},
		"all are given":      {false, all, []string{`"value":"a,b=c"`, `"--token","t"`, `set -e\nPGPASSWORD=p psql`, "me:q x"}},
		"one in a text left": {false, all[:4], []string{"lacks 1 masked value,", "#2", "!#1"}},
		"a whole text":       {false, append(all[:3:3], "spec.template.spec.containers[0].args[2]=true"), []string{`"t","true"]`}},
		"an empty value":     {false, also("MODE="), []string{`"name":"MODE","value":""`}},
		"other fields": {false, also("REF=r", "spec.parallelism=3", main+".image=5"),
			[]string{`"r"`, `"parallelism":3`, `"image":"5"`}},
		"a reference": {false, append(all[2:5:5], all[0], main+`.env[name=MODE]:={"name":"MODE","valueFrom":{}}`),
			[]string{`"valueFrom":{}`}},
		"from the first run":  {true, []string{"MODE=slow"}, []string{`"one"`, `"two"`, `"slow"`, "tok-123456789", "me:pw-987654321"}},
		"not mixed in a text": {true, all[3:4], []string{"lacks 1 masked value,", "#2"}},
		"an ambiguous name":   {true, []string{"HOST=h"}, []string{"could be any of these", "[name=init].env[name=HOST].value"}},
		"no such name":        {true, []string{"MOOD=s3cret"}, []string{"--set MOOD: the new run has no such", "!s3cret"}},
		"no such mask":        {true, []string{"MODE#2=x"}, []string{"has 1 masked value, so there is no #2"}},
		"no value":            {true, []string{"s3cret"}, []string{"must be KEY=TEXT", "!s3cret"}},
		"a wrong type":        {true, []string{"spec.parallelism=many"}, []string{"spec.parallelism takes a number"}},
		"no JSON":             {true, []string{"MODE:=x"}, []string{"is not JSON"}},
		"a pasted mask":       {true, []string{"MODE=a (masked)"}, []string{"still holds the text (masked)"}},
		"two that overlap":    {true, []string{"MODE=a", main + ".env:=[]"}, []string{"another replaces all of that"}},
		"another namespace":   {true, []string{"metadata.namespace=prod"}, []string{"cannot move"}},
	} {
		t.Run(name, func(t *testing.T) {
			var first *unstructured.Unstructured
			if tc.live {
				first = job(t, "", secretive)
			}
			expect(t, outcome(t, job(t, "", secretive), first, tc.sets...), tc.want...)
		})
	}
}

func TestAnEditedTextIsNotTaken(t *testing.T) {
	edited := job(t, "", strings.Replace(secretive, "psql", "mysql", 1))
	expect(t, outcome(t, job(t, "", secretive), edited), "lacks 5 masked values", "![name=init]")

	const args = "args: [--token, tok-123456789, --password, pw-123456789]"
	swapped := job(t, "", "args: [--password, pw-123456789, --token, tok-123456789]")
	expect(t, outcome(t, job(t, "", args), swapped), "lacks 2 masked values")
}

// The last release masked lists and maps whole, and dropped the data of a ConfigMap without a trace.
func TestWhatTheLastReleaseTookOut(t *testing.T) {
	old := job(t, "", `runtimeEnv: {pip: (masked)}, wrapped: {kind: ConfigMap, metadata: {name: a}}, ref: {kind: Secret, name: a}`)
	first := job(t, "", `runtimeEnv: {pip: [numpy]}`)
	expect(t, outcome(t, old, first), "lacks 1 masked value", "--set spec.wrapped:=JSON")
	expect(t, outcome(t, old, first, `spec.wrapped:={"data":{"a":"b"}}`), `"pip":["numpy"]`, `"data":{"a":"b"}`)
}

func TestEachSuggestionPastesIntoAShell(t *testing.T) {
	odd := job(t, "", `password: abc-123456789, extra: {"for abc-123456789": x, token: tok-123456789},
  args: ["$(exit 9)\e'\" postgres://a:pw-123456789@b", "--token", "x-123456789"],
  env: [{name: "a]=$(b)'\n", value: x}, {name: é, value: x}],
  envVars: {"": x, "a b": x, "-x": x, "*": x, spec: x, "a#1": x, "a:": x}`)
	var sets []string
	for line := range strings.Lines(outcome(t, odd, nil)) {
		if strings.HasPrefix(line, "  --set") {
			word, err := exec.CommandContext(t.Context(), "sh", "-c", `second() { printf %s "$2"; }; second`+line).Output()
			must(t, err)
			sets = append(sets, strings.Replace(string(word), ":=JSON", ":={}", 1))
		}
	}
	if result := outcome(t, odd, nil, sets...); strings.Count(result, "VALUE") != 12 || !strings.Contains(result, `"extra":{}`) {
		t.Errorf("%q gave %s", sets, result)
	}
}

func TestMasksInOddPlaces(t *testing.T) {
	keyed := job(t, "", `password: abc-123456789, extra: {"for abc-123456789": x}`)
	expect(t, outcome(t, keyed, nil), "--set password=VALUE", "--set spec.extra:=JSON")
	expect(t, outcome(t, keyed, nil, "password=a", `spec.extra:={"b":1}`), `"extra":{"b":1}`)

	number := job(t, "", "password: 123456789")
	expect(t, outcome(t, number, number.DeepCopy()), `"password":123456789`)

	hostile := job(t, "", `env: [{name: "a]=$(b)'\n\e", value: x}]`)
	expect(t, outcome(t, hostile, nil), "--set 'spec.env[name=a%5D%3D%24%28b%29%27%0A%1B].value'=VALUE")
}

func TestMetadata(t *testing.T) {
	owner := func(apiVersion, kind string) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: o, uid: u, controller: true}]", apiVersion, kind)
	}
	for _, tc := range []struct {
		metadata, spec string
		want           []string
	}{
		{"", "", []string{`"ttlgc.dev/rerun-of":"etl"`, `"ttlgc.dev/rerun-of-uid":"uid-1"`, `"name":"etl-rerun-`, "[] []"}},
		{`labels: {ttlgc.dev/rerun-of: original}`, "", []string{`"ttlgc.dev/rerun-of":"original"`, `"ttlgc.dev/rerun-of-uid":"uid-1"`}},
		{`labels: {example.com/app: shop, team: a}`, "", []string{"!shop", `"team":"a"`}},
		{`annotations: {ttlgc.dev/spec-ttl: "60"}`, "", []string{`"ttlSecondsAfterFinished":60`, "!spec-ttl"}},
		{`annotations: {ttlgc.dev/spec-ttl: "60"}`, "ttlSecondsAfterFinished: 5", []string{`"ttlSecondsAfterFinished":5`, "!spec-ttl"}},
		{`annotations: {ttlgc.dev/spec-ttl: soon}`, "", []string{"!ttlSecondsAfterFinished", "spec-ttl"}},
		{`labels: {ttlgc.dev/hold: a}`, "template: {metadata: {annotations: {ttlgc.io/hodl: a}}}", []string{"!hold", "!hodl"}},
		{owner("batch/v1", "CronJob"), "", []string{"!ownerReferences", "[] []"}},
		{owner("example.com/v1", "Runner"), "", []string{"!ownerReferences", "belonged to runner.example.com/o"}},
		{owner("ray.io/v1", "RayJob"), "", []string{"only a part of rayjob.ray.io/o"}},
		{`labels: {karmada.io/managed: "true"}`, "", []string{"a copy that Karmada made"}},
		{"", "args: [--master=etl-0.svc]", []string{"spec.args[0] seems to name the first run"}},
		{"", "args: [etl, etl-2030-x, my-etl-0], image: etl-1, claimName: etl-0", []string{"[] []"}},
	} {
		expect(t, outcome(t, job(t, tc.metadata, tc.spec), nil), tc.want...)
	}
}

func TestDefinitions(t *testing.T) {
	replaced, err := config.Load([]byte(`{apiVersion: ttlgc.dev/v1, kind: Config,
  kinds: [{resource: jobs.batch, kind: Job, succeeded: 'condition("Complete")', finishedAt: 'conditionTime("Complete")'}]}`))
	must(t, err)
	run := recordOf(t, job(t, "", "selector: {}"))
	d, err := newDraft(run, replaced)
	must(t, err)
	expect(t, fmt.Sprint(d.object), "!selector")

	run.Resource = "pods"
	_, err = newDraft(run, replaced)
	expect(t, fmt.Sprint(err), "no definition of pods as Job")
}

func TestNewName(t *testing.T) {
	for old, want := range map[string]string{
		"nightly-29012345":                   "nightly-29012345",
		"nightly-rerun-b2c4d":                "nightly",
		strings.Repeat("a", 25):              strings.Repeat("a", 18),
		strings.Repeat("a", 63):              strings.Repeat("a", 51),
		strings.Repeat("a", 17) + ".example": strings.Repeat("a", 17),
	} {
		name := old
		for range 3 {
			name = newName(name, 30)
			if !regexp.MustCompile("^"+want+`-rerun-\w{5}$`).MatchString(name) || validation.IsDNS1035Label(name) != nil {
				t.Errorf("%s became %s, want %s-rerun-XXXXX", old, name, want)
			}
		}
	}
}

func TestAnObjectThatRanAgainIsAnotherRun(t *testing.T) {
	end := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	run := recordOf(t, job(t, "generation: 1", ""))
	run.FinishedAt = end
	d, err := newDraft(run, config.Default())
	must(t, err)
	for _, tc := range []struct {
		generation string
		end        time.Time
		want       bool
	}{{"1", end.Add(time.Hour), true}, {"2", end, true}, {"2", end.Add(time.Hour), false}} {
		live := job(t, "generation: "+tc.generation, "")
		live.Object["status"] = map[string]any{"conditions": []any{
			map[string]any{"type": "Failed", "status": "True", "lastTransitionTime": tc.end.Format(time.RFC3339)},
		}}
		if got := d.isSameRun(live); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}
