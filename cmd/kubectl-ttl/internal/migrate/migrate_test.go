package migrate

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
)

func TestFilesThatAreRefused(t *testing.T) {
	const values = "kubejanitor: {debug: true}\n"
	for name, tc := range map[string]struct{ text, want string }{
		"empty":              {"# nothing\n---\n", "holds no cleaner's config"},
		"other objects":      {"{apiVersion: v1, kind: ConfigMap, data: {a: b}}", "holds no cleaner's config"},
		"ttlgc's own":        {configHeader + "rules: []", "holds no cleaner's config"},
		"a fragment":         {"spec: {pruner: {keep: 1}}", "line 1: this document has no apiVersion"},
		"a list":             {"- id: a", "no mapping"},
		"binary":             {"\x00\x01", "not valid YAML or JSON"},
		"huge":               {strings.Repeat("#", mostSourceBytes+1), "larger than 16 MiB"},
		"a template":         {"{{ if .on }}\nrules: []\n{{ end }}", "render it first"},
		"a key twice":        {"rules:\n- {ttl: 1h, ttl: 9d}", `line 2: mapping key "ttl" already defined`},
		"a string for list":  {"rules:\n- resources: jobs", "line 2: the value `jobs` has the wrong type"},
		"a fraction":         {tektonConfig("pruner: {keep-since: 1.5}"), `"1.5" is not a whole number`},
		"two TektonConfigs":  {tektonConfig("pruner: {keep: 1}") + "\n---\n" + tektonConfig(""), "a second TektonConfig"},
		"two sets of values": {values + "---\n" + values, "helm get values"},
		"no namespace":       {"{apiVersion: v1, kind: ConfigMap, data: {ns-config: ''}}", "no metadata.namespace"},
		"a list in itself":   {"&a {apiVersion: v1, kind: List, items: [*a]}", "line 1"},
	} {
		stdout, _, err := migrateFiles(t, tc.text)
		if err == nil || !strings.Contains(err.Error(), tc.want) || !strings.Contains(err.Error(), "0.yaml: ") ||
			cli.ExitStatus(err) != 1 || stdout != "" {
			t.Errorf("%s: got %v and %q, want %q", name, err, stdout, tc.want)
		}
	}
}

func TestCommandLinesOfMigrate(t *testing.T) {
	for line, want := range map[string]string{
		"": "as FILE, or --holds", "--holds -": "give a file instead of -", "-A rules.yaml": "--all-namespaces needs --holds",
	} {
		cmd := Commands(cli.NewStreams(nil, io.Discard, io.Discard), nil)[0]
		cmd.SetArgs(append([]string{}, strings.Fields(line)...))
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const odd = "a\" || true || \"\nminTTL: 9d\u2028#\x1b[2J\u202e"
	stdout, stderr, err := migrateFiles(t, fmt.Sprintf(`
rules:
  - {id: %[1]q, resources: [jobs, %[1]q], jmespath: %[2]q, ttl: 1h}
  - {id: %[1]q, resources: [pods], jmespath: %[1]q, ttl: %[1]q}`, odd, "metadata.annotations.note == '"+odd+"'"))
	if err == nil || cli.ExitStatus(err) != 2 {
		t.Fatal(err)
	}
	if strings.ContainsFunc(stdout+stderr, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("a character is not escaped in %q", stdout+stderr)
	}
	judgeSamples(t, stdout, []sample{
		{kind: "Job", namespace: "ci", metadata: fmt.Sprintf("annotations: {note: %q}", odd), want: "1h"},
		{kind: "Job", namespace: "ci", metadata: "annotations: {note: a}", want: "no-ttl"},
	})
}

func TestManyRulesThatNeverApply(t *testing.T) {
	const count = 120
	rules := "rules:\n" + strings.Repeat("- {id: a, resources: [jobs], jmespath: metadata.name, ttl: 1h}\n", count+1)
	stdout, stderr, _ := migrateFiles(t, rules)
	if got := strings.Count(stderr, "never applies"); got != count {
		t.Errorf("%d are listed, want %d", got, count)
	}
	judgeSamples(t, stdout, []sample{{kind: "Job", namespace: "ci", want: "1h"}})
}
