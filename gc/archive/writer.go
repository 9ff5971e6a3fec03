package archive

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Draft is a record that is being put together. It is not safe for concurrent use, and Discard must follow.
type Draft struct {
	record  Record
	keepEnv bool
	spool   spool
	zip     *zip.Writer
	err     error // It keeps the first failure.
}

// NewDraft starts a record with the manifest of the run's own object. Literal env values are masked unless keepEnv.
func NewDraft(id Identity, obj *unstructured.Unstructured, keepEnv bool, now time.Time) *Draft {
	id.FinishedAt = id.FinishedAt.UTC()
	d := &Draft{keepEnv: keepEnv, record: Record{
		FormatVersion: formatVersion, Identity: id, APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(),
		CreatedAt: obj.GetCreationTimestamp().UTC(), SavedAt: now.UTC().Truncate(time.Second),
	}}
	d.record.Reason, d.record.Message = accountOf(obj)
	d.zip = zip.NewWriter(&d.spool)
	d.AddManifest(id.Resource, obj)
	return d
}

// Discard frees the draft's temporary file.
func (d *Draft) Discard() { d.spool.close() }

// Record is what the draft says so far.
func (d *Draft) Record() Record { return d.record }

func (d *Draft) add(name string, content io.Reader) {
	if d.err != nil {
		return
	}
	var member io.Writer
	if member, d.err = d.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: d.record.SavedAt}); d.err == nil {
		_, d.err = io.Copy(member, content)
	}
}

func (d *Draft) addJSON(name string, value any) {
	text, err := json.MarshalIndent(value, "", "  ")
	d.err = cmp.Or(d.err, err)
	d.add(name, bytes.NewReader(append(text, '\n')))
}

// AddManifest adds an object. It changes obj, from which it takes out what must not be kept.
func (d *Draft) AddManifest(resource string, obj *unstructured.Unstructured) {
	clean(obj.Object, d.keepEnv)
	name := "manifests/" + segment(resource, longestResource) + "/" + segment(obj.GetName(), longestName) + ".json"
	d.addJSON(name, obj.Object)
	d.record.Objects = append(d.record.Objects, Object{resource, obj.GetKind(), obj.GetName(), string(obj.GetUID()), name, false})
}

// AddContainer adds a container whose log is unavailable.
func (d *Draft) AddContainer(c Container) { d.record.Containers = append(d.record.Containers, c) }

// AddLog adds a container with the last limit bytes of its log, and returns how many it kept.
// If reading the log fails, it adds nothing.
func (d *Draft) AddLog(c Container, log io.Reader, limit int64) (kept int64, err error) {
	end := &tail{limit: max(1, limit)}
	defer end.ring.close()
	start, err := io.ReadAll(io.LimitReader(log, LongestKubeletError))
	if err == nil && IsKubeletError(start) {
		c.Log = Log{State: Unavailable, Why: "the kubelet said: " + string(bytes.TrimSpace(start))}
		d.AddContainer(c)
		return 0, nil
	}
	if err == nil {
		_, err = io.Copy(end, io.MultiReader(bytes.NewReader(start), log))
	}
	if err != nil && end.ring.failure == nil {
		return 0, err
	}
	d.err = cmp.Or(d.err, end.ring.failure)
	extension := ".log"
	if c.Previous {
		extension = ".previous.log"
	}
	c.Log = Log{State: Complete, File: "logs/" + segment(c.Pod, longestName) + "/" + segment(c.Name, longestName) + extension,
		Bytes: end.ring.size}
	switch {
	case end.total > end.limit:
		c.Log.State, c.Log.Why = Truncated, fmt.Sprintf("only the last %d of its %d bytes were kept", end.limit, end.total)
	case c.Reason == stillRunning:
		c.Log.State, c.Log.Why = Truncated, "the container was still running"
	}
	d.add(c.Log.File, end.reader())
	d.AddContainer(c)
	return c.Log.Bytes, nil
}

// AddEvents adds the run's Events. It may be called only once.
func (d *Draft) AddEvents(events []Event) {
	sorted := slices.SortedStableFunc(slices.Values(events), func(a, b Event) int { return a.At.Compare(b.At) })
	d.addJSON(eventsMember, append([]Event{}, sorted...))
}

// AddGap says what the record lacks.
func (d *Draft) AddGap(format string, args ...any) {
	d.record.Gaps = append(d.record.Gaps, fmt.Sprintf(format, args...))
}

// Save writes the record and then its marker, and returns its size. A record that is there already stays as it is.
func (a *Archive) Save(ctx context.Context, d *Draft) (size int64, err error) {
	d.addJSON(recordMember, d.record) // It goes last, so that one read brings it with the ZIP's directory.
	if err := cmp.Or(d.err, d.zip.Close()); err != nil {
		return 0, fmt.Errorf("putting the record together in the temporary folder: %w", err)
	}
	key := d.record.Key()
	if err := a.store.put(ctx, key.recordPath(), d.spool.section(0, d.spool.size)); err != nil {
		return 0, err
	}
	return d.spool.size, a.store.put(ctx, key.markerPath(), sectionOf(nil))
}

// NoteDeletion writes a note beside a record. If there is one already, that stays.
func (a *Archive) NoteDeletion(ctx context.Context, key Key, note Deletion) error {
	text, err := json.Marshal(note)
	if err != nil {
		return err
	}
	return a.store.put(ctx, key.deletionPath(), sectionOf(append(text, '\n')))
}

func sectionOf(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}
