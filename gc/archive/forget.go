package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Forget leaves a tombstone, and only then lists what it is to erase. Each writer looks for that after its write, and erases what it
// finds. So whichever comes second sees the other, also if the daemon has the run only in memory, where no annotation can reach it.

// tombstonePrefix is in no folder of its own. In a directory that would belong to whoever came first, and could shut the daemon out.
const tombstonePrefix = formatFolder + "/_forgotten_"

var (
	// ErrForgotten says that a run is not written, since someone has had it forgotten.
	ErrForgotten = errors.New("the run has been forgotten")
	// ErrRemains comes with ErrForgotten if the store refuses to erase what it has of that run.
	ErrRemains = errors.New("the store may have files of it, and refuses to erase them")
)

// IsReadOnly recognises the error of a store that this process may only read.
func IsReadOnly(err error) bool { return store.IsReadOnly(err) }

// IsRefusal recognises the error of a store that works, but will not erase, so that trying again does not help.
func IsRefusal(err error) bool { return store.IsRefusal(err) || store.IsReadOnly(err) }

// IDOf gives the ID that the run's record has, or will have.
func IDOf(id record.Identity) string { return KeyOf(id).id() }

// Removal is what Forget removes of one object.
type Removal struct {
	UID string `json:"uid"`
	// Records has one for each time that the object has finished, the oldest first.
	Records []RemovedRecord `json:"records,omitempty"`
	Parts   int             `json:"parts,omitempty"`
	// Begun says that the store has been changed.
	Begun bool `json:"-"`
}

// RemovedRecord is one record of a Removal.
type RemovedRecord struct {
	ID         string    `json:"id"`
	FinishedAt time.Time `json:"finishedAt"`
	Revisions  int       `json:"revisions"`
}

// ForgetOptions qualify a call of Forget.
type ForgetOptions struct {
	// UID is the object's, in full. With it, the object need not have a record yet.
	UID string
	// DryRun only finds out what would go, and whether the store is bound to refuse.
	DryRun bool
}

// Forget erases all that the store has of the object that a record is of, and keeps it from being saved again. That includes the
// records of its other finishes, since a retried Workflow keeps the Pods that had succeeded. It reads no record.
// After a failure the record can still be found, and another call finishes the work.
func (a *Archive) Forget(ctx context.Context, scope record.Scope, id string, options ForgetOptions) (Removal, error) {
	key, err := a.keyToForget(ctx, scope, id, options.UID)
	if err != nil {
		return Removal{}, err
	}
	found, err := a.tracesOf(ctx, key)
	removal := found.removal(key)
	if err == nil {
		err = a.store.MayErase(ctx, found.paths())
	}
	if err != nil {
		return removal, err
	}
	if options.DryRun {
		const probe = tombstonePrefix + "check"
		if err = a.store.Put(ctx, probe, store.Bytes(nil)); err == nil {
			_ = a.store.Remove(ctx, probe) // A new file may be locked where an old record no longer is.
		}
		return removal, err
	}
	if err := a.putConfirmed(ctx, key.tombstonePath(), store.Bytes(nil)); err != nil {
		return removal, err
	}
	removal.Begun = true
	return removal, a.erase(ctx, key)
}

func (a *Archive) keyToForget(ctx context.Context, scope record.Scope, id, uid string) (Key, error) {
	resource, rest, _ := strings.Cut(id, "_")
	key, valid := parseBaseName(scope, resource, rest)
	if !valid {
		return Key{}, ErrNotFound
	}
	if key.uid = uid; !segment.IsValid(uid) { // A record that cannot be read gives its UID as the key has it.
		key.uid = segment.UID(uid)
	}
	isAnothers := false
	for stored, err := range a.byName(ctx, scope, resource, rest) {
		if err != nil || stored.id() == id && (uid == "" || stored.uid == key.uid) {
			return stored, err
		}
		isAnothers = isAnothers || stored.id() == id // With the mere start of a UID, the call would succeed and leave the record.
	}
	if uid == "" || isAnothers || key.id() != id {
		return Key{}, ErrNotFound
	}
	return key, nil
}

// confirmParts refuses those of another kind or name than the caller has said, since a part's key has only the UID.
func (a *Archive) confirmParts(ctx context.Context, key Key, parts []string) error {
	for _, part := range parts {
		o, err := recordzip.Open(ctx, a.store, part)
		if errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged) || errors.Is(err, ErrFrozen) {
			continue
		} else if err != nil {
			return err
		}
		if _ = o.Close(); KeyOf(o.Record.Identity).tombstonePath() != key.tombstonePath() {
			return ErrNotFound
		}
		break
	}
	return nil
}

// tombstonePath is the same for all finishes of an object, and tells nothing of it.
func (k Key) tombstonePath() string {
	return fmt.Sprintf("%s%x", tombstonePrefix, sha256.Sum256([]byte(path.Join(pathIn(k.scope, k.resource), k.name, k.uid))))
}

// isForgotten has a list confirm the tombstone, since that lets a run be deleted with no record, and a proxy may answer any HEAD with 200.
func (a *Archive) isForgotten(ctx context.Context, key Key) (bool, error) {
	if _, err := a.store.Stat(ctx, key.tombstonePath()); errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for _, err := range a.store.List(ctx, formatFolder, store.ListOptions{Prefix: path.Base(key.tombstonePath())}) {
		return err == nil, err
	}
	return false, errNotKept
}

// heedTombstone gives ErrForgotten for a run that has one, after erasing what has been written of it.
func (a *Archive) heedTombstone(ctx context.Context, key Key) error {
	if forgotten, err := a.isForgotten(ctx, key); !forgotten {
		return err
	}
	err := a.erase(ctx, key)
	if IsRefusal(err) {
		return fmt.Errorf("%w, but %w: %w", ErrForgotten, ErrRemains, err)
	}
	return cmp.Or(err, ErrForgotten)
}

// unlessForgotten is how each file of a run is written. It also looks after a write that has failed, since that may have left a file.
func (a *Archive) unlessForgotten(ctx context.Context, key Key, write func() error) error {
	if err := a.heedTombstone(ctx, key); err != nil {
		return err
	}
	failure := write()
	if err := a.heedTombstone(ctx, key); failure == nil || errors.Is(err, ErrForgotten) {
		return err
	}
	return failure
}

// traces are the paths of all that the store has of one object.
type traces struct {
	parts    []string
	finishes []finishTraces // The oldest comes first.
}

type finishTraces struct {
	key              Key
	revisions, notes []string // The newest revision comes last.
	signposts        []string // These are the empty files by which a search finds the record: its markers and its index.
}

func (t traces) paths() []string {
	all := slices.Clone(t.parts)
	for _, f := range t.finishes {
		all = append(all, slices.Concat(f.revisions, f.notes, f.signposts)...)
	}
	return all
}

func (t traces) removal(key Key) Removal {
	removal := Removal{UID: key.uid, Parts: len(t.parts)}
	for _, f := range t.finishes {
		if len(f.revisions) > 0 {
			removal.Records = append(removal.Records, RemovedRecord{f.key.id(), f.key.FinishedAt(), len(f.revisions)})
		}
	}
	return removal
}

// showingHidden is a store whose lists also have the files that a bucket with versions only hides.
type showingHidden struct{ store.Store }

func (s showingHidden) List(ctx context.Context, folder string, options store.ListOptions) iter.Seq2[store.Listed, error] {
	options.WithHidden = true
	return s.Store.List(ctx, folder, options)
}

func (a *Archive) tracesOf(ctx context.Context, key Key) (found traces, failure error) {
	all := &Archive{store: showingHidden{a.store}}
	list := func(folder, prefix string) (paths []string) {
		if failure != nil {
			return nil
		}
		for file, err := range all.store.List(ctx, folder, store.ListOptions{Prefix: prefix}) {
			if failure = err; err != nil {
				return nil
			}
			paths = append(paths, folder+"/"+file.Name)
		}
		return paths
	}
	found.parts = slices.DeleteFunc(list(partsOf(key.scope.Namespace), key.uid+"_"), func(file string) bool {
		part, ours := parsePart(key.scope.Namespace, path.Base(file))
		return !ours || pathIn(part.Scope, "") != pathIn(key.scope, "")
	})
	finishes := map[int64]*finishTraces{key.finish: {key: key}}
	for _, folder := range []string{runsFolder, deletedFolder} {
		for _, file := range list(pathIn(key.scope, folder)+"/"+key.resource, key.name+"_") {
			one, ours := parseBaseName(key.scope, key.resource, strings.TrimSuffix(path.Base(file), path.Ext(file)))
			if !ours || one.uid != key.uid {
				continue
			}
			f := cmp.Or(finishes[one.finish], &finishTraces{key: one})
			if finishes[one.finish] = f; folder == runsFolder {
				f.revisions = append(f.revisions, file)
			} else {
				f.notes = append(f.notes, file)
			}
		}
	}
	for _, finish := range slices.Sorted(maps.Keys(finishes)) {
		f := finishes[finish]
		slices.SortFunc(f.revisions, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
		markers := list(pathIn(key.scope, byTimeFolder), f.key.markerPrefix())
		if failure == nil {
			f.signposts, failure = all.indexOf(ctx, f)
		}
		f.signposts = append(f.signposts, markers...)
		found.finishes = append(found.finishes, *f)
	}
	if failure == nil && len(found.removal(key).Records) == 0 {
		failure = a.confirmParts(ctx, key, found.parts)
	}
	return found, failure
}

// indexOf looks only in the folders of the schedulers that the run's entries may name, since a namespace can have hundreds.
func (a *Archive) indexOf(ctx context.Context, f *finishTraces) ([]string, error) {
	entries, err := a.entriesOf(ctx, f.key)
	if err != nil || len(entries)+len(f.revisions) == 0 {
		return nil, err
	}
	if len(entries) == 0 { // A failure may have come between a scheduler's marker and the entry.
		return a.indexFilesOf(ctx, f.key)
	}
	folders, err := a.schedulerFolders(ctx, f.key.scope, Named{})
	paths, markers := slices.Clone(entries), store.ListOptions{Prefix: f.key.markerPrefix()}
	for _, folder := range folders {
		scheduler := wordOf(schedulerMark + strings.Replace(path.Base(folder), "_", "/", 1))
		if isCut := strings.Contains(folder, "~"); !isCut && !slices.ContainsFunc(entries, func(file string) bool {
			entry, valid := parseIndexEntry(path.Base(file))
			return !valid || entry.origin.mayHave(scheduler)
		}) {
			continue
		}
		for file, err := range a.store.List(ctx, pathIn(f.key.scope, folder), markers) {
			if err != nil {
				return nil, err
			}
			paths = append(paths, pathIn(f.key.scope, folder)+"/"+file.Name)
		}
	}
	return paths, err
}

// markerPrefix is what the markers of all of a run's revisions start with.
func (k Key) markerPrefix() string { return k.withOutcome("").withRevision(1).markerName() }

// erase succeeds only once a list has shown that nothing is left. It takes several rounds if a writer is at work.
func (a *Archive) erase(ctx context.Context, key Key) error {
	const mostRounds = 3
	for round := 0; ; round++ {
		found, err := a.tracesOf(ctx, key)
		if err != nil || len(found.paths()) == 0 {
			return err
		}
		if round == mostRounds {
			return store.ErrIgnored
		}
		err = a.eraseFiles(ctx, found.parts)
		for _, f := range found.finishes {
			if err == nil {
				err = a.eraseFinish(ctx, f)
			}
		}
		if err != nil {
			return err
		}
	}
}

// eraseFinish takes the newest revision last, since a search by name needs nothing else. If that stays, the signposts are put back.
func (a *Archive) eraseFinish(ctx context.Context, f finishTraces) error {
	last := max(0, len(f.revisions)-1)
	earlier, newest := f.revisions[:last], f.revisions[last:]
	if err := a.eraseFiles(ctx, slices.Concat(earlier, f.notes)); err != nil {
		return err
	}
	err := a.eraseFiles(ctx, f.signposts)
	if err == nil {
		err = a.eraseFiles(ctx, newest)
	}
	if err == nil || len(newest) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if _, missing := a.store.Stat(ctx, newest[0]); missing == nil {
		for _, signpost := range f.signposts {
			_ = a.store.Put(ctx, signpost, store.Bytes(nil))
		}
	}
	return err
}

func (a *Archive) eraseFiles(ctx context.Context, paths []string) error {
	erasing, ctx := errgroup.WithContext(ctx)
	erasing.SetLimit(readsAtOnce)
	for _, file := range paths {
		erasing.Go(func() error { return a.store.Erase(ctx, file) })
	}
	return erasing.Wait()
}
