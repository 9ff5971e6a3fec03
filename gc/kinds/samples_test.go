package kinds

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestObjectsOfRealOperators(t *testing.T) {
	read := func(t *testing.T, name string) []byte {
		t.Helper()
		content, err := os.ReadFile(filepath.Join("testdata", "samples", name))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	labels := regexp.MustCompile(`(?m)^ +(\S+\.json) (.+)$`).FindAllStringSubmatch(string(read(t, "README.md")), -1)
	if files, _ := filepath.Glob("testdata/samples/*.json"); len(files) == 0 || len(files) != len(labels) {
		t.Fatalf("%d files, and %d lines in the README", len(files), len(labels))
	}
	for _, label := range labels {
		name, want := label[1], label[2]
		t.Run(name, func(t *testing.T) {
			obj := &unstructured.Unstructured{}
			if err := obj.UnmarshalJSON(read(t, name)); err != nil {
				t.Fatal(err)
			}
			status, err := BuiltIn().ForObject(obj.GroupVersionKind()).Evaluate(NewObject(obj))
			got := string(status.Outcome) + " " + status.FinishedAt.UTC().Format(time.RFC3339)
			if status.Outcome == "" {
				got = "unfinished"
			}
			if err != nil || got != want {
				t.Errorf("got %s and the error %v, want %s", got, err, want)
			}
		})
	}
}
