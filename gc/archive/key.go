package archive

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const podResource = "pods"

const (
	formatFolder  = "v1"
	clusterFolder = "_cluster" // No Namespace can have this name.
	runsFolder    = "runs"
	byTimeFolder  = "by-time"
	deletedFolder = "deleted"

	timeLayout = "20060102T150405Z"
	// lastSecond is the end of the year 9999. Markers count down to it, since a bucket lists only in rising order.
	lastSecond = 253402300799
)

func pathIn(s record.Scope, folder string) string {
	if s.Namespace == "" {
		return strings.Join([]string{formatFolder, clusterFolder, clusterFolder, folder}, "/")
	}
	return strings.Join([]string{formatFolder, segment.Name(s.Namespace), segment.UID(s.UID), folder}, "/")
}

// Key says where one revision of a run's record is.
type Key struct {
	scope               record.Scope
	resource, name, uid string // Each is a segment.
	finish              int64  // It is in Unix seconds, and tells apart the runs of a retried Workflow, which keeps its UID.
	outcome             string // Only the marker has it.
	revision            int    // It counts from 1.
}

// KeyOf gives that of the first revision. It is made of the identity alone, so that any process finds the same.
func KeyOf(id record.Identity) Key {
	return Key{
		scope:    id.Scope(),
		resource: segment.Resource(id.Resource), name: segment.Name(id.Name), uid: segment.UID(id.UID),
		finish: min(max(id.FinishedAt.Unix(), 0), lastSecond), outcome: segment.UID(id.Outcome), revision: 1,
	}
}

// UID returns the object's UID, unless that was so long or unusual that the key has a hash of it.
func (k Key) UID() string { return k.uid }

// FinishedAt is rounded down to the second.
func (k Key) FinishedAt() time.Time { return time.Unix(k.finish, 0).UTC() }

func (k Key) baseName() string { return k.name + "_" + k.FinishedAt().Format(timeLayout) + "_" + k.uid }

func (k Key) recordPath() string {
	return pathIn(k.scope, runsFolder) + "/" + k.resource + "/" + k.baseName() + k.revisionSuffix() + ".zip"
}

func (k Key) deletionPath() string {
	return pathIn(k.scope, deletedFolder) + "/" + k.resource + "/" + k.baseName() + ".json"
}

func (k Key) markerName() string {
	return strings.Join([]string{countdown(k.finish), k.resource, k.name, k.uid, k.outcome}, "_") + k.revisionSuffix()
}

// revisionSuffix is empty for the first.
func (k Key) revisionSuffix() string {
	if k.revision <= 1 {
		return ""
	}
	return "_" + strconv.Itoa(k.revision)
}

func (k Key) withRevision(revision int) Key {
	k.revision = revision
	return k
}

func (k Key) withOutcome(outcome string) Key {
	k.outcome = outcome
	return k
}

// IsOf reports whether the key is that of a run's record. A Pod runs only once, so its finish, which later writes can move, does not count.
func (k Key) IsOf(id record.Identity) bool {
	other := KeyOf(id)
	if id.Resource == podResource {
		other.finish = k.finish
	}
	return k.sameRun(other)
}

// sameRun reports whether two keys differ at most in their revision.
func (k Key) sameRun(other Key) bool { return k.withRevision(1) == other.withRevision(1) }

func countdown(finish int64) string { return fmt.Sprintf("%012d", lastSecond-finish) }

func (k Key) markerPath() string { return pathIn(k.scope, byTimeFolder) + "/" + k.markerName() }

// id names a record within its namespace. The start of the UID is enough to tell runs of one name and second apart.
func (k Key) id() string {
	const uidLength = 8
	return strings.Join([]string{k.resource, k.name, k.FinishedAt().Format(timeLayout), k.uid[:min(uidLength, len(k.uid))]}, "_")
}

// splitSegments returns nil unless text is so many segments, with underscores between, and then perhaps a revision.
// The one at timeAt is a time instead.
func splitSegments(text string, count, timeAt int) (parts []string, revision int) {
	parts, revision = strings.Split(text, "_"), 1
	if len(parts) == count+1 {
		revision, _ = strconv.Atoi(parts[count]) // The callers refuse a name that does not come out the same again.
		parts = parts[:count]
	}
	for i, part := range parts {
		if len(parts) != count || i != timeAt && !segment.IsValid(part) {
			return nil, 0
		}
	}
	return parts, revision
}

func parseMarker(scope record.Scope, name string) (Key, bool) {
	parts, revision := splitSegments(name, 5, 0)
	if parts == nil {
		return Key{}, false
	}
	left, err := strconv.ParseInt(parts[0], 10, 64)
	key := Key{
		scope: scope, finish: lastSecond - left, resource: parts[1], name: parts[2], uid: parts[3], outcome: parts[4], revision: revision,
	}
	return key, err == nil && key.markerName() == name
}

// parseBaseName takes the name of a record or of a note of deletion, without its extension.
func parseBaseName(scope record.Scope, resource, name string) (Key, bool) {
	parts, revision := splitSegments(name, 3, 1)
	if parts == nil || !segment.IsValid(resource) {
		return Key{}, false
	}
	finish, err := time.Parse(timeLayout, parts[1])
	key := Key{scope: scope, resource: resource, name: parts[0], finish: finish.Unix(), uid: parts[2], revision: revision}
	return key, err == nil && key.baseName()+key.revisionSuffix() == name
}
