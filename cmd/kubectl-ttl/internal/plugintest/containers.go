package plugintest

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Containers reads one on each line, as the inside of a YAML map. Unless that says otherwise, it is main of Pod p.
func Containers(t *testing.T, lines string) (all []record.Container) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		c := record.Container{Pod: "p", Name: "main", Log: record.Log{State: record.Complete}}
		if err := yaml.UnmarshalStrict([]byte("{"+strings.TrimSpace(line)+"}"), &c); err != nil {
			t.Fatal(err)
		}
		all = append(all, c)
	}
	return all
}
