package config

import (
	"fmt"
	"testing"
)

const header = "apiVersion: ttlgc.dev/v1\nkind: Config\n"

func mustLoad(t *testing.T, body string) *Config {
	t.Helper()
	config, err := Load([]byte(header + body))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// rules gives Jobs one rule for each entry, named r1, r2 and so on.
func rules(entries ...string) string {
	text := "rules:\n"
	for i, entry := range entries {
		text += fmt.Sprintf("- {name: r%d, resources: [jobs], %s}\n", i+1, entry)
	}
	return text
}
