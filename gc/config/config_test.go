package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
)

func TestLoadReadsWhatPeopleSave(t *testing.T) {
	const plain = header + "dryRun: true\nrules:\n- {name: a, resources: [jobs], ttl: '3600'}\n- {name: " +
		"b, resources: [jobs], ttl: '3600'}\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	want := mustLoad(t, strings.TrimPrefix(plain, header)).file
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":             "\ufeff" + plain,
		"UTF-16":          utf16,
		"markers":         "# comment\n---\n" + plain + "---\n# nothing more\n",
		"unquoted number": strings.ReplaceAll(plain, "'", ""),
		"yes":             strings.ReplaceAll(plain, "true", "Yes"),
		"merge key": header + "dryRun: true\nsafeOwners:\nrules:\n- &a {name: a, resources: [jobs], " +
			"ttl: 3600}\n- {<<: *a, name: b}\n",
		"JSON": "\ufeff{\r\n\t\"$schema\": " +
			"\"x\",\"apiVersion\":\"ttlgc.dev\\/v1\",\r\n\t\"kind\":\"Config\",\"dryRun\":true,\"rules\":[\r\n" +
			`{"name":"a","resources":["jobs"],"ttl":3600},{"name":"b","resources":["jobs"],"ttl":"3600"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			config, err := Load([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, config.file); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestLoadReportsEveryFaultWithItsPlace(t *testing.T) {
	_, err := Load([]byte(header + `dryrun: true
maxTerminating: many
rules:
  - name: ci
    resources: [jobs, workfows]
    selectr: a=b
    ttl: 1M
  - ttl: 1h
`))
	want := `line 3: dryrun: unknown key: did you mean dryRun?
line 4: maxTerminating: "many" is not a whole number
line 7: rules[0].resources[1]: unknown resource "workfows": did you mean workflows.argoproj.io?
line 8: rules[0].selectr: unknown key: did you mean selector?
line 9: rules[0].ttl: "1M" is invalid: the unit M is ambiguous between minutes and months: write m or min, or days such as 30d
line 10: rules[1].resources: is required; write ["*"] for every kind`
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
}

func TestLoadRefuses(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	kind := func(fields string) string { return "kinds: [{kind: B, " + fields + "}]" }
	const backups = "resource: bs.example.com, finishedAt: lastWrite(), "
	for body, cause := range map[string]string{
		"#" + strings.Repeat("x", 1<<20):                        "larger than 1 MiB",
		bomb:                                                    "aliases expand too far",
		"rules: &r [*r]":                                        "aliases expand too far",
		"---\nrules: []":                                        "second YAML document",
		"rules: [":                                              "line 3",
		"dryRun: true\ndryRun: false":                           "given twice",
		"dryRun:":                                               "has no value",
		"dryRun: maybe":                                         "true or false",
		"resources: jobs":                                       "must be a list",
		"resources: [deployments]":                              "the known ones are jobs.batch",
		"maxTTL: 0":                                             "leave it out",
		"minTTL: never":                                         "cannot be never",
		"minTTL: 1h,failed=2h":                                  "one duration",
		"minTTL: 2h\nmaxTTL: 1h":                                "longer than maxTTL",
		"maxDeletesPerSecond: NaN":                              "above 0",
		"maxTerminating: 0":                                     "at least 1",
		"propagation: Orphan":                                   "Foreground, Background",
		"excludeNamespaces: [Prod]":                             "can match no namespace",
		"excludeNamespaces: ['a,b']":                            "can match no namespace",
		"safeOwners: [runners.example.com]":                     "Kind.group",
		"resources: [pods]\n" + rules("ttl: 1h"):                "not watched",
		rules("ttl: 1h, selector: !keep "):                      "needs quotes",
		rules("ttl: 1h, selector: ! keep"):                      "needs quotes",
		rules("ttl: 1h, selector: ''"):                          "is empty",
		rules("ttl: 1h, namespaces: []"):                        "is empty",
		rules("ttl: 1h, namespaceSelector: null"):               "is empty",
		rules("ttl: 1h, selector: {app: x}"):                    "single value",
		rules("ttl: 1h, selector: 'app: x'"):                    "not a selector",
		rules("ttl: 1h, keepLast: 2.5"):                         "whole number",
		rules("ttl: 1h, groupBy: app"):                          "without keepLast",
		rules("ttl: 1h, keepLastFor: 1d"):                       "without keepLast",
		rules("ttl: 1h, keepLast: 1, keepLastFor: 604.800"):     "ambiguous",
		rules("keepAtMost: 0"):                                  "above 0",
		rules("keepAtMost: 1.000"):                              "whole number",
		rules("keepAtMost: 'failed=1,500'"):                     "ambiguous",
		rules("keepAtMost: 'faild=5'"):                          "not an outcome",
		rules("ttl: 1h, keepAtMost: ''"):                        "is empty",
		rules("ttl: 1h, keepLast: 3, keepAtMost: '9,failed=2'"): "2 is under keepLast",
		rules("maxTTL: 0"):                                      "would delete at once",
		rules("minTTL: never"):                                  "cannot be never",
		rules("minTTL: 2h, maxTTL: 1h"):                         "longer than the rule's maxTTL",
		rules("keepLast: 1"):                                    "needs a ttl",
		rules("selector: a=b"):                                  "has no effect",
		rules("ignoreGuards: [child]"):                          "cannot be lifted",
		rules("waitFor: '1 + 1'"):                               "must give true or false",
		rules("ttl: 1h") + "- {name: r1, ttl: 1h}":              "also named",
		kind("resource: bs, failed: 'true'"):                    "plural.group",
		kind("resource: bs.example.com, failed: 'true'"):        "finishedAt: is required",
		kind(backups):                                           "one of succeeded",
		kind(backups + "failed: slef.x"):                        "undeclared reference to 'slef'",
		kind(backups + "failed: condition(1)"):                  "no matching overload",
	} {
		if _, err := Load([]byte(header + body)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80q: got %v, want an error about %q", body, err, cause)
		}
	}
	for text, cause := range map[string]string{"": "empty", "# x\n---\n": "empty", "[]": "mapping",
		"rules: []": "apiVersion", "kind: ConfigMap": "config.yaml"} {
		if _, err := Load([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error about %q", text, err, cause)
		}
	}
}

func TestFingerprintChangesOnlyWithRecords(t *testing.T) {
	fingerprint := func(body string) Fingerprint {
		config := mustLoad(t, body)
		return config.Fingerprint(config.Kinds().Of("jobs.batch")[0].Resource)
	}
	base := rules("ttl: 1h, keepLast: 1")
	for body, changes := range map[string]bool{
		"dryRun: true\nminTTL: 1h\nexcludeNamespaces: [a]\n" +
			rules("ttl: 2h, keepLast: 5, namespaceSelector: a=b, ignoreGuards: [owned]"): false,
		base + "- {resources: [pods], ttl: 1h}":   false,
		rules("ttl: 1h", "ttl: 1h"):               true,
		rules("ttl: 1h, selector: a=b"):           true,
		rules("ttl: 1h, namespaces: [a]"):         true,
		rules("ttl: 1h, waitFor: 'true'"):         true,
		rules("ttl: 1h, keepLast: 1, groupBy: a"): true,
		base + "safeOwners: [A.example.com]":      true,
		base + "resources: [jobs]":                true,
		base + "kinds: [{resource: jobs.batch, kind: Job, failed: 'true', finishedAt: lastWrite()}]": true,
	} {
		if got := fingerprint(body) != fingerprint(base); got != changes {
			t.Errorf("%q: changed = %t", body, got)
		}
	}
}

type schemaNode struct {
	Type                 any
	AdditionalProperties any
	Properties           map[string]*schemaNode
	Items                *schemaNode
}

func (n *schemaNode) check(t *testing.T, path string, goType reflect.Type) {
	t.Helper()
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	want := map[reflect.Kind]string{
		reflect.Struct: "object", reflect.Slice: "array", reflect.String: "string", reflect.Bool: "boolean",
		reflect.Int: "integer", reflect.Float64: "number",
	}[goType.Kind()]
	if isEnum := n.Type == nil && want == "string"; !isEnum && !strings.Contains(fmt.Sprint(n.Type), want) {
		t.Errorf("%s has type %v, want %s", path, n.Type, want)
	}
	switch goType.Kind() {
	case reflect.Slice:
		n.Items.check(t, path+"[]", goType.Elem())
	case reflect.Struct:
		delete(n.Properties, "$schema")
		keys := yamlfile.Keys(goType)
		if diff := cmp.Diff(slices.Sorted(slices.Values(keys)), slices.Sorted(maps.Keys(n.Properties))); diff != "" ||
			n.AdditionalProperties != false {
			t.Fatalf("%s must have these keys and no others, -Go +schema:\n%s", path, diff)
		}
		for i, key := range keys {
			n.Properties[key].check(t, path+"."+key, goType.Field(i).Type)
		}
	}
}

const schemaPath = "../../deploy/config.schema.json"

func TestSchemasMatchTheGoTypes(t *testing.T) {
	read := func(path string) (root *schemaNode) {
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &root)
		}
		if err != nil {
			t.Fatal(err)
		}
		return root
	}
	read(schemaPath).check(t, "config", reflect.TypeFor[configFile]())
	read("../../deploy/helm/ttlgc/values.schema.json").Properties["config"].check(t, "values.config", reflect.TypeFor[configFile]())
}

func TestExamplesLoadAndFitTheSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob("../../deploy/examples/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, path := range paths {
		text, err := ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var document any
		if _, err := Load(text); err != nil {
			t.Errorf("%s: %v", path, err)
		} else if err := yaml.Unmarshal(text, &document); err != nil {
			t.Errorf("%s: %v", path, err)
		} else if err := schema.Validate(document); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}
