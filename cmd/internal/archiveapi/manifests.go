package archiveapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// ManifestsParameter makes a get of a record give the manifests of its descendants instead.
const ManifestsParameter = "manifests"

const manifestListKind = "ManifestList"

// ErrNewRevision says that a record is no longer the one that its reader has.
var ErrNewRevision = errors.New("its record has just got a new revision; try again")

// copyManifests streams one JSON object, which is not valid until its last byte has come.
func (r *request) copyManifests(ctx context.Context, w http.ResponseWriter) error {
	scope, err := r.scopeOfRecord(ctx)
	if err != nil {
		return err
	}
	manifests, err := r.records.OpenManifests(ctx, scope, r.id)
	if err != nil {
		return r.asStatus(err)
	}
	defer manifests.Close()
	saved, visible := manifests.Record(), map[string]bool{}
	for _, obj := range saved.Objects {
		visible[obj.Resource] = r.rights.mayRead(r.namespace, obj.Resource)
	}
	if err := r.requireKind(saved.Resource); err != nil { // This also fails if any question above went unanswered.
		return err
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	return writeManifests(w, saved.Revision, func(each func(record.Manifest) error) error {
		return manifests.Each(func(resource string) bool { return visible[resource] }, each)
	})
}

func writeManifests(w io.Writer, revision int, all func(each func(record.Manifest) error) error) error {
	const bufferBytes = 32 << 10
	out := bufio.NewWriterSize(w, bufferBytes) // It keeps its first error, which the next Encode or Flush returns.
	_, _ = fmt.Fprintf(out, `{"kind":%q,"apiVersion":%q,"revision":%d,"items":[`, manifestListKind, Resource().GroupVersion(), revision)
	encoder, separator := json.NewEncoder(out), "\n"
	err := all(func(manifest record.Manifest) error {
		_, _ = out.WriteString(separator)
		separator = ","
		return encoder.Encode(manifest)
	})
	if err != nil {
		return err
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

// ReadManifests gives each manifest of such a reply to each, and fails unless the reply is whole and of that revision.
func ReadManifests(reply io.Reader, revision int, each func(record.Manifest) error) error {
	decoder := json.NewDecoder(reply)
	broken := func(err error) error {
		return fmt.Errorf("the API's reply broke off; the log of ttlgc-archive may say why: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	if _, err := decoder.Token(); err != nil {
		return broken(err)
	}
	head := map[string]string{}
	for {
		token, err := decoder.Token()
		field, isField := token.(string)
		if err != nil || !isField {
			return broken(err)
		}
		if field == "items" {
			break
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return broken(err)
		}
		if head[field] = string(value); field == "kind" && head[field] != `"`+manifestListKind+`"` {
			return errors.New("the cluster's API for records is too old to serve descendants' manifests; upgrade it, or give --archive")
		}
	}
	if head["revision"] != fmt.Sprint(revision) {
		return ErrNewRevision
	}
	if token, err := decoder.Token(); token != json.Delim('[') {
		return broken(err)
	}
	for decoder.More() {
		var manifest record.Manifest
		if err := decoder.Decode(&manifest); err != nil {
			return broken(err)
		}
		if err := each(manifest); err != nil {
			return err
		}
	}
	if token, err := decoder.Token(); token != json.Delim(']') {
		return broken(err)
	}
	return nil
}
