package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestValidNonsense(t *testing.T) {
	const grace, shadowed = "grace: 1d\n", `rules[1].ttl: never applies, because the earlier rule "r1"`
	for body, want := range map[string]string{
		rules("ttl: 1d"):                                       "",
		"grace: 0\n" + rules("ttl: 1d"):                        "",
		rules("keepAtMost: 9"):                                 "",
		grace + rules("ttl: 1d", "keepAtMost: 9"):              "rules[1].keepAtMost: never applies",
		grace + rules("keepAtMost: 9", "ttl: 1d"):              "",
		grace + rules("ttl: 1d, keepLast: 1, keepLastFor: 90"): "90 has no unit",
		rules("waitFor: 'true'"):                               "",

		"maxTTL: 1m":                          "is under minTTL",
		"maxTTL: 180":                         "write 180s if that is meant, or 180d",
		"grace: 24":                           "24 has no unit",
		"minTTL: 30":                          "",
		grace + rules("ttl: '1h,failed=7'"):   "7 has no unit",
		grace + rules("ttl: '0,failed=3600'"): "",
		"safeOwners: [Runner]":                "has no group",
		"safeOwners: [Node, A.example.com]":   "",

		grace + rules("ttl: 1d", "ttl: 7d, selector: a=b"):                                  shadowed,
		grace + rules("ttl: 1d, selector: a", "ttl: 7d, selector: 'a=b,c=d'"):               shadowed,
		grace + rules("ttl: 1d, namespaces: [ci-*]", "ttl: 7d, namespaces: [ci-a-*, ci-b]"): shadowed,
		grace + rules("ttl: failed=1d", "ttl: cancelled=7d"):                                shadowed,
		grace + rules("ttl: 7d, selector: a=b", "ttl: 1d"):                                  "",
		rules("podTTL: 15"):                                                             "rules[0].podTTL: 15 has no unit",
		rules("podTTL: 1h", "podTTL: 2h, selector: a"):                                  "rules[1].podTTL: never applies",
		rules("ttl: 1d", "podTTL: 1h"):                                                  "",
		rules("ttl: 1d, when: has(self.status.a)", "ttl: 7d"):                           "",
		rules("ttl: 1d, when: has(self.status.a)", "ttl: 7d, when: has(self.status.b)"): "",
		rules("ttl: 1d, when: has(self.status.a)", "ttl: 7d, when: has(self.status.a)"): shadowed,
		rules("ttl: 1d", "ttl: 7d, when: has(self.status.a)"):                           shadowed,
		grace + rules("ttl: failed=1d", "ttl: 7d"):                                      "",
		grace + rules("ttl: 1d", "ttl: 7d, namespaces: [kube-system]"):                  "",
		grace + rules("ttl: 1d, namespaces: ['ci-?']", "ttl: 7d, namespaces: [ci-*]"):   "",
		grace + rules("ttl: 1d, namespaceSelector: a=b", "ttl: 7d"):                     "",
		grace + rules("ttl: 1d") + "- {resources: [jobs, pods], ttl: 7d}":               "",
	} {
		warnings := mustLoad(t, body).Warnings()
		if len(warnings) != min(1, len(want)) || !strings.Contains(fmt.Sprint(warnings), want) {
			t.Errorf("%q: got %q, want %q", body, warnings, want)
		}
	}
}

func TestAConfigAsItLiesInGit(t *testing.T) {
	const body = "grace: 24h\nrules: [{resources: [jobs], ttl: 3600}]\n"
	indented := func(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n" }
	configMap := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x, annotations: {ttlgc.dev/approved: c1}}\ndata:\n  config.yaml: |\n" +
		indented(header+body)
	const other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\ndata: {config.yaml: 'a: b'}\n"
	for text, want := range map[string]string{
		header + body: "",
		"replicas: 1\napproved: c1\nconfig:\n" + indented(body): "c1",
		configMap: "c1",
		"---\n# Source: chart\n" + other + "---\n" + configMap + "---\n": "c1",
		"kind: List\nitems:\n-\n" + indented(configMap):                  "c1",

		"replicas: 1\nconfig:\n  rule: []": "line 3: rule: unknown key",
		"replicas: 1":                      "replicas: unknown key",
		other:                              "none of its manifests",
		configMap + "---\n" + configMap:    "2 ConfigMaps",
		strings.ReplaceAll(configMap, "3600", "1M"): "line 4: rules[0].ttl",
	} {
		config, approved, err := LoadFromGit(strings.NewReader(text))
		if err != nil && (len(want) < 3 || !strings.Contains(err.Error(), want)) ||
			err == nil && (approved != want || config.Hash() != mustLoad(t, body).Hash()) {
			t.Errorf("%q: approves %q, with the error %v; want %q", text, approved, err, want)
		}
	}
}

// People ship the hash in their values, so it must be the same in every release.
func TestTheHashIsStable(t *testing.T) {
	if got := mustLoad(t, "grace: 24h\n"+rules("ttl: 1d, keepLast: 3")).Hash(); got != "cefed5aff82f0e673" {
		t.Errorf("the hash is %s", got)
	}
}

func TestChangesSince(t *testing.T) {
	before := mustLoad(t, rules("ttl: 30d", "ttl: 1h, selector: a"))
	for body, want := range map[string]string{
		rules("ttl: 30m", "ttl: 1h, selector: a"): `[rule "r1": ttl from 30d to 30m]`,
		"dryRun: true\n" + rules("ttl: 30d"):      `[dryRun from unset to true rule "r2" removed]`,
		"rules: [{name: r2, resources: [jobs], ttl: 1h, selector: a}, {name: r1, resources: [jobs], ttl: 30d}]": "[the order of the rules]",
	} {
		if got := fmt.Sprint(mustLoad(t, body).ChangesSince(before)); got != want {
			t.Errorf("%q: got %s", body, got)
		}
	}
}
