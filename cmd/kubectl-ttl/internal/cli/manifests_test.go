package cli

import (
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	jobYAML = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: a\n  annotations: {ttlgc.dev/ttl: 1h}\n"
	jobBody = `"metadata": {"name": "a", "annotations": {"ttlgc.dev/ttl": "1h"}}`
	jobJSON = `{"apiVersion": "batch/v1", "kind": "Job", ` + jobBody + `}`
)

func TestFileForms(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(jobYAML + "---\n" + jobYAML)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"documents":               "---\n# comment\n---\n" + jobYAML + "---\n" + jobYAML + "---\n",
		"CRLF with a BOM":         "\ufeff" + strings.ReplaceAll(jobYAML+"---\n"+jobYAML, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(jobYAML+"---\n"+jobYAML, "\n", "\r"),
		"two files with BOMs":     "\ufeff" + jobYAML + "\ufeff---\n" + jobYAML,
		"comments and ends":       "%YAML 1.1\n--- # a\n" + jobYAML + "...\n" + jobYAML + "... # b\n",
		"on the separator's line": "--- {apiVersion: batch/v1, kind: Job, " + jobBody + "}\n--- " + jobJSON,
		"JSON after a comment":    "# a\n" + jobJSON + " # b\n" + jobJSON,
		"JSON, then YAML":         "[]\n" + jobJSON + "\n" + jobYAML,
		"UTF-16":                  utf16,
		"JSON stream":             "\ufeff" + jobJSON + "\n" + jobJSON,
		"JSON array":              "[" + jobJSON + "," + jobJSON + "]",
		"List": `{"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": [` + jobJSON + "," +
			jobJSON + "]}",
		"typed list": `{"apiVersion": "batch/v1", "kind": "JobList", "items": [{` + jobBody + "},{" + jobBody + "}]}",
	} {
		objects, err := NewStreams(strings.NewReader(text), io.Discard, io.Discard).ReadObjects([]string{"-"})
		if err != nil || len(objects) != 2 {
			t.Errorf("%s: %d objects, %v", name, len(objects), err)
		}
		for _, obj := range objects {
			if obj.GetAPIVersion() != "batch/v1" || obj.GetKind() != "Job" || obj.GetAnnotations()["ttlgc.dev/ttl"] != "1h" {
				t.Errorf("%s: read %v", name, obj)
			}
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, cause := range map[string]string{
		"": "no objects",
		jobYAML + "---\n" +
			strings.ReplaceAll(jobYAML, "1h", "3600"): "document 2: not a Kubernetes object (labels and annotations need quotes",
		"metadata: {name: a}":                                       "no apiVersion and kind",
		"NAME STATUS\na Done":                                       "not a Kubernetes object",
		"---\n" + jobYAML + jobYAML:                                 `line 7: "apiVersion" is given twice`,
		jobYAML + "---\n{kind: Job}\n{kind: Job}":                   "document 2: line 7: more follows",
		strings.ReplaceAll(jobYAML+"---\n"+jobYAML, "\n", "\u2028"): "more follows",
		"kind: [": "document 1",
	} {
		if _, err := NewStreams(strings.NewReader(text), io.Discard, io.Discard).ReadObjects([]string{"-"}); err == nil ||
			!strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error about %q", text, err, cause)
		}
	}
}

func TestAKindThatOnlyEndsInList(t *testing.T) {
	objects, err := DecodeObjects([]byte("{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}}"))
	if err != nil || len(objects) != 1 {
		t.Errorf("%d objects, %v", len(objects), err)
	}
}
