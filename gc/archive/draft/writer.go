package draft

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip" // It deflates in under half the standard library's time.
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/archive/tasks"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

// These are the bytes of compact JSON that each list may take, so that no member passes LargestJSON.
const (
	roomForEvents     = 15 << 20
	roomForObjects    = 4 << 20
	roomForContainers = 11 << 20
)

// writer masks a draft and makes a ZIP of it.
type writer struct {
	*Draft
	out   *scratch.Buffer
	zip   *zip.Writer
	taken map[string]string // It has the UID of the object that each member, or folder of logs, was named after.
	// lostPods counts those that the record lacks, or whose log went with them.
	lostPods int
	tree     tasks.Tree // It stays empty for a success.
}

// Written is a draft as a ZIP in a temporary file. It must be closed.
type Written struct {
	// Record is as record.json has it, and Whole is as it was before its lists were cut to fit.
	Record, Whole record.Record
	// LostPods counts those that the record lacks, or whose log went with them, beyond the count of the revisions before.
	LostPods int
	out      *scratch.Buffer
}

// Content reads the ZIP from its start.
func (w *Written) Content() *io.SectionReader { return w.out.Section(0, w.out.Size()) }

// Close frees the temporary file.
func (w *Written) Close() { w.out.Close() }

// Write makes a record of the draft. A draft may be written only once.
func (d *Draft) Write() (*Written, error) { return d.write(false) }

// WritePart makes a part of it, which has no gaps, and says nothing of the logs that it lacks.
func (d *Draft) WritePart() (*Written, error) { return d.write(true) }

func (d *Draft) write(isPart bool) (*Written, error) {
	if !isPart && (len(d.objects) == 0 || d.objects[0].UID != d.record.UID) {
		return nil, errors.New("the record does not start with the run's own object")
	}
	d.dropOptedOut()
	w := &writer{Draft: d, out: &scratch.Buffer{}, taken: map[string]string{}}
	w.zip = zip.NewWriter(w.out)
	for _, obj := range d.objects {
		w.writeManifest(obj)
	}
	attempts, missing := d.keptAttempts()
	w.writeAttempts(attempts, isPart)
	if d.events != nil {
		w.addJSON(recordzip.EventsMember, append([]record.Event{}, d.finalEvents()...))
	}
	if !isPart {
		w.addGaps(missing)
		d.record.FirstFailure = d.record.CauseByManifests(&w.tree)
	}
	whole := d.record
	w.fitLists()
	w.addJSON(recordzip.RecordMember, d.record) // It goes last, so that one read brings it with the ZIP's directory.
	if err := cmp.Or(d.err, w.zip.Close()); err != nil {
		w.out.Close()
		return nil, fmt.Errorf("putting the record together in the temporary folder: %w", err)
	}
	return &Written{Record: d.record, Whole: whole, LostPods: max(0, w.lostPods-d.lostBefore), out: w.out}, nil
}

func (w *writer) add(name string, content io.Reader) {
	member, err := w.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: w.record.SavedAt})
	if err == nil {
		err = recordzip.CopyAll(member, content)
	}
	w.fail(err)
}

// addJSON gives up the indentation if that would make the member too large to read.
func (w *writer) addJSON(name string, value any) {
	text, err := json.Marshal(value)
	w.fail(err)
	var indented bytes.Buffer
	if size := indentedSize(text); size < recordzip.LargestJSON && err == nil {
		indented.Grow(size + 1)
		w.fail(json.Indent(&indented, text, "", "  "))
		text = indented.Bytes()
	}
	w.add(name, bytes.NewReader(append(text, '\n')))
}

// indentedSize is at least that of compact JSON once it is indented. It grows with the square of the depth, which a tenant can choose.
func indentedSize(text []byte) int {
	size, depth, inString := len(text), 0, false
	for i := 0; i < len(text) && size < recordzip.LargestJSON; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == ':':
			size++
		case c == ',':
			size += 1 + 2*depth
		case c == '{' || c == '[':
			depth++
			size += 4 * depth // It starts a line, and so does its end.
		case c == '}' || c == ']':
			depth--
		}
	}
	return size
}

// nameFor names a member after an object. If another object of that name has taken it, the UID tells them apart.
func (w *writer) nameFor(folder, name, uid string) string {
	path := folder + "/" + segment.Name(name)
	if w.taken[path] = cmp.Or(w.taken[path], uid); w.taken[path] != uid {
		path += "_" + segment.UID(uid)
	}
	return path
}

func (w *writer) writeManifest(about *draftObject) {
	obj := &unstructured.Unstructured{Object: about.decoded}
	if about.decoded == nil {
		text := make([]byte, about.manifest.to-about.manifest.from)
		_, err := io.ReadFull(w.read(about.manifest), text)
		w.fail(cmp.Or(err, kjson.UnmarshalCaseSensitivePreserveInts(text, &obj.Object)))
	}
	w.census.Add(about.Resource, obj)
	w.masker.Manifest(obj.Object)
	if w.record.Outcome != "succeeded" {
		w.tree.Add(about.Resource, obj.Object)
	}
	if r := &w.record; about.UID == r.UID {
		r.APIVersion, r.Kind, r.CreatedAt = obj.GetAPIVersion(), obj.GetKind(), obj.GetCreationTimestamp().UTC()
		r.Reason, r.Message = accountOf(obj)
		r.ReadOrigin(obj)
	}
	about.File = w.nameFor("manifests/"+segment.Resource(about.Resource), about.Name, about.UID) + ".json"
	w.addJSON(about.File, obj.Object)
	w.record.Objects = append(w.record.Objects, about.Object)
}

func (w *writer) writeAttempts(attempts []*attempt, isPart bool) {
	type names struct{ pod, container string }
	last := map[names]*attempt{}
	for _, a := range attempts {
		last[names{a.status.Pod, a.status.Name}] = a
	}
	for i, a := range attempts {
		c, extension := a.status, ".log"
		for later := 1; i+later < len(attempts) && attempts[i+later].isOf(c); later++ {
			if c.PodReason, c.PodMessage, extension = "", "", ".previous.log"; later > 1 {
				extension = fmt.Sprintf(".attempt-%d.log", c.Attempt)
			}
		}
		c.Previous, c.PodMessage = last[names{c.Pod, c.Name}] != a, w.masker.Text(c.PodMessage)
		switch {
		case a.log.HasFile():
			c.Log = w.writeLog(a, w.nameFor("logs", c.Pod, c.PodUID)+"/"+segment.Name(c.Name)+extension)
		case c.NeverRan():
		case a.log.State != "" || isPart:
			c.Log = a.log
		case w.contents.Logs:
			c.Log = record.Log{State: record.Unavailable, Why: record.PodWasGone}
		default:
			c.Log = record.Log{State: record.Unavailable, Why: record.LogsAreOff}
		}
		c.Log.Why = w.masker.Text(c.Log.Why)
		w.record.Containers = append(w.record.Containers, c)
	}
}

func (a *attempt) isOf(c record.Container) bool {
	return a.status.PodUID == c.PodUID && a.status.Name == c.Name
}

// writeLog cuts the log only once it is masked, so that no secret is cut in two and then missed.
func (w *writer) writeLog(a *attempt, file string) record.Log {
	masked := scratch.NewTail(a.limit, nil)
	defer masked.Close()
	w.fail(w.masker.Log(masked, w.read(a.text)))
	log, served := a.log, a.log.Served()
	log.File, log.Bytes, log.ServedBytes = file, max(0, min(masked.Size(), masked.Total()-a.margin)), 0
	w.add(file, masked.Last(log.Bytes))
	if log.Bytes == masked.Total() && a.isWhole() {
		return log
	}
	// What an earlier cut said is out of date.
	isStale := func(why string) bool { return why == "" || strings.HasPrefix(why, "only the last ") }
	whys := slices.DeleteFunc(strings.Split(log.Why, "; "), isStale)
	log.State, log.ServedBytes = record.Truncated, served
	log.Why = strings.Join(append([]string{fmt.Sprintf("only the last %d of its %d bytes were kept", log.Bytes, served)}, whys...), "; ")
	return log
}

// addGaps says what the run's status and the attempts' numbers show to be missing.
func (w *writer) addGaps(missingAttempts int) {
	withoutLog, withoutManifest := map[string]bool{}, map[string]string{}
	for _, c := range w.record.Containers {
		if !w.Has(c.PodUID) {
			withoutManifest[c.PodUID] = c.Pod
		} else if c.Log.Why == record.PodWasGone {
			withoutLog[c.PodUID] = true
		}
	}
	for _, words := range slices.Sorted(maps.Keys(w.losses)) {
		w.AddGap("%s", strings.TrimPrefix(fmt.Sprint(w.losses[words], " ", words), "0 "))
	}
	gaps, missingPods := w.census.Gaps()
	w.record.Gaps, w.lostPods = append(w.record.Gaps, gaps...), len(withoutLog)+max(missingPods, len(withoutManifest))
	if lost := max(w.lostPods, w.lostBefore); lost > 0 || len(w.losses) > 0 {
		w.addJSON(recordzip.LossesMember, recordzip.Losses{Gaps: w.losses, Pods: lost})
	}
	if len(withoutManifest) > 0 {
		w.AddGap("it lacks the manifests of %d Pods that ttlgc saw only in passing", len(withoutManifest))
	}
	if missingAttempts > 0 {
		w.AddGap("it lacks %d earlier attempts of its containers: ttlgc keeps up to %d of each, of those that it sees",
			missingAttempts, MostAttempts)
	}
	for i, gap := range w.record.Gaps {
		w.record.Gaps[i] = w.masker.Text(gap)
	}
}

// fitLists shortens the lists of a run with tens of thousands of Pods. The failures stay, and the rest go to members of their own.
func (w *writer) fitLists() {
	r := &w.record
	take := func(all recordzip.Unlisted) (taken, left recordzip.Unlisted) {
		taken.Objects, left.Objects = fit(all.Objects, roomForObjects, func(obj record.Object) bool {
			return obj.Resource != podResource || obj.UID == r.UID
		})
		taken.Containers, left.Containers = fit(all.Containers, roomForContainers, func(c record.Container) bool {
			return c.Failure() != ""
		})
		return taken, left
	}
	taken, left := take(recordzip.Unlisted{Objects: r.Objects, Containers: r.Containers})
	if r.Objects, r.Containers = taken.Objects, taken.Containers; lengthOf(left) > 0 {
		w.AddGap("%d of its objects and containers are too many to list, but `unzip` gives their files", lengthOf(left))
	}
	for number := 1; lengthOf(left) > 0; number++ {
		if taken, left = take(left); lengthOf(taken) == 0 {
			w.fail(errors.New("an object or a container is too large to list"))
			return
		}
		w.addJSON(recordzip.UnlistedMember(number), taken)
	}
}

func lengthOf(u recordzip.Unlisted) int { return len(u.Objects) + len(u.Containers) }

// fit parts items, in their order, into as many as take that room as JSON, and the rest. It takes the important ones first.
func fit[T any](items []T, room int, important func(T) bool) (kept, left []T) {
	taken := make([]bool, len(items))
	for _, wanted := range []bool{true, false} {
		for i, item := range items {
			if room > 0 && important(item) == wanted {
				text, _ := json.Marshal(item)
				room -= len(text) + 1
				taken[i] = room >= 0
			}
		}
	}
	for i, item := range items {
		if taken[i] {
			kept = append(kept, item)
		} else {
			left = append(left, item)
		}
	}
	return kept, left
}
