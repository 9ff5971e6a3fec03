package config

import (
	"strings"
	"testing"
)

func TestABrokenDocumentAfterTheConfigMap(t *testing.T) {
	const configMap = "kind: ConfigMap\nmetadata: {name: ttlgc}\ndata: {config.yaml: '{apiVersion: ttlgc.dev/v1, kind: Config}'}\n"
	if _, _, err := LoadFromGit(strings.NewReader(configMap)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := LoadFromGit(strings.NewReader(configMap + "---\nkind: [\n")); err == nil {
		t.Error("it was passed over")
	}
}

func TestAPolicyWithAMisspeltKind(t *testing.T) {
	checked, err := Default().CheckPolicies([]byte("apiVersion: ttlgc.dev/v1\nkind: retentionpolicy\nmetadata: {name: p}\n"))
	if err != nil || len(checked) != 1 || checked[0].Err == nil {
		t.Errorf("got %v, %v", checked, err)
	}
}
