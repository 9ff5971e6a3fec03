package archiveapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

func TestManifestsComeWholeOrFail(t *testing.T) {
	sent := []record.Manifest{
		{Object: record.Object{Resource: "jobs.batch", Name: "a"}, Content: json.RawMessage(`{"items":[1]}`)},
		{Object: record.Object{Resource: "pods", Name: "b"}, Content: json.RawMessage(`{"kind":"Pod"}`)},
	}
	var reply bytes.Buffer
	if err := writeManifests(&reply, 2, func(each func(record.Manifest) error) error {
		return errors.Join(each(sent[0]), each(sent[1]))
	}); err != nil || !json.Valid(reply.Bytes()) {
		t.Fatalf("%v: %s", err, &reply)
	}
	read := func(reply string, revision int) (got []record.Manifest, _ error) {
		err := ReadManifests(strings.NewReader(reply), revision, func(manifest record.Manifest) error {
			got = append(got, manifest)
			return nil
		})
		return got, err
	}
	if got, err := read(reply.String(), 2); err != nil || !cmp.Equal(sent, got) {
		t.Errorf("got %v, %v", got, err)
	}
	for length := range reply.Len() - len("}\n") {
		if _, err := read(reply.String()[:length], 2); err == nil || !strings.Contains(err.Error(), "broke off") {
			t.Fatalf("the first %d bytes gave %v", length, err)
		}
	}
	if _, err := read(reply.String(), 0); !errors.Is(err, ErrNewRevision) {
		t.Errorf("another revision gave %v", err)
	}
	saved, _ := json.Marshal(recordOf(record.Run{}))
	if _, err := read(string(saved), 0); err == nil || !strings.Contains(err.Error(), "too old") {
		t.Errorf("a server that disregards the parameter gave %v", err)
	}
}
