package config

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestNoPolicyOfAFileGoesUnchecked(t *testing.T) {
	const (
		head = `{"apiVersion": "ttlgc.dev\/v1", "kind": "RetentionPolicy", "metadata": {"name": "a"}, `
		good = head + `"spec": {"rules": [{"resources": ["jobs"], "selector": "!keep", "ttl": "1d"}]}}`
		bad  = "apiVersion: ttlgc.dev/v1\nkind: RetentionPolicy\nmetadata: {name: b}\nspec:\n" +
			"  rules:\n  - resources: [jobs]\n    ttl: 1d\n    selector: ! keep\n"
		both = good + "\n--- # next\n" + bad
	)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		both: "line 10: spec.rules[0].selector", utf16: "line 10: spec.rules[0].selector",
		strings.ReplaceAll(both, "\n", "\r"):        "line 10: spec.rules[0].selector",
		"[" + good + "]\n" + bad:                    "line 9: spec.rules[0].selector",
		good + strings.Replace(good, "1d", "1M", 1): "line 1: spec.rules[0].ttl",
	} {
		checked, err := Default().CheckPolicies([]byte(text))
		if err != nil || len(checked) != 2 || checked[0].Err != nil || !strings.Contains(fmt.Sprint(checked[1].Err), want) {
			t.Errorf("%q: got %v, %v; want a second policy with a fault at %s", text, checked, err, want)
		}
	}
	if _, err := Default().CheckPolicies([]byte(bad + bad)); !strings.Contains(fmt.Sprint(err), "put a line with ---") {
		t.Errorf("two policies with no separator: %v", err)
	}
}
