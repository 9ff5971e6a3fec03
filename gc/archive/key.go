package archive

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	formatFolder  = "v1"
	clusterFolder = "_cluster" // No Namespace can have this name.
	runsFolder    = "runs"
	byTimeFolder  = "by-time"
	deletedFolder = "deleted"

	// A marker's name holds all three, and file systems allow 255 bytes.
	longestName     = 100
	longestResource = 70
	longestUID      = 40
	hashLength      = 17 // It ends a segment that was cut.

	timeLayout = "20060102T150405Z"
	// lastSecond is the end of the year 9999. Markers count down to it, since a bucket lists only in rising order.
	lastSecond = 253402300799
)

var (
	plainSegment = regexp.MustCompile(`^[a-z0-9][-a-z0-9.]*$`)
	anySegment   = regexp.MustCompile(`^[a-z0-9][-a-z0-9.]*(~[0-9a-f]{16})?$`)
	notPlain     = regexp.MustCompile(`[^-a-z0-9]`)
)

// segment makes any text safe as a part of a key or of a file's name. What is long or unusual is cut, and gets a hash.
func segment(text string, longest int) string {
	if len(text) <= longest && plainSegment.MatchString(text) {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	hash := fmt.Sprintf("~%x", sum[:8])
	if !plainSegment.MatchString(text) {
		text = "x" + notPlain.ReplaceAllString(text, "-")
	}
	return text[:min(len(text), longest-hashLength)] + hash
}

func isSegment(text string) bool { return len(text) <= longestName && anySegment.MatchString(text) }

// Scope is one Namespace. Its UID keeps the next tenant of a name from the records of the last.
// The zero Scope is that of cluster-scoped objects.
type Scope struct{ Namespace, UID string }

func (s Scope) path(folder string) string {
	if s.Namespace == "" {
		return strings.Join([]string{formatFolder, clusterFolder, clusterFolder, folder}, "/")
	}
	return strings.Join([]string{formatFolder, segment(s.Namespace, longestName), segment(s.UID, longestUID), folder}, "/")
}

// Key says where one revision of a run's record is.
type Key struct {
	scope               Scope
	resource, name, uid string // Each has been through segment.
	finish              int64  // It is in Unix seconds, and tells apart the runs of a retried Workflow, which keeps its UID.
	outcome             string // Only the marker has it.
	revision            int    // It counts from 1.
}

// Scope is the run's Namespace.
func (id Identity) Scope() Scope { return Scope{id.Namespace, id.NamespaceUID} }

// Key is that of the first revision. It is made of the identity alone, so that any process finds the same.
func (id Identity) Key() Key {
	return Key{
		scope:    id.Scope(),
		resource: segment(id.Resource, longestResource), name: segment(id.Name, longestName), uid: segment(id.UID, longestUID),
		finish: min(max(id.FinishedAt.Unix(), 0), lastSecond), outcome: segment(id.Outcome, longestUID), revision: 1,
	}
}

// UID returns the object's UID, unless that was so long or unusual that the key has a hash of it.
func (k Key) UID() string { return k.uid }

// FinishedAt is rounded down to the second.
func (k Key) FinishedAt() time.Time { return time.Unix(k.finish, 0).UTC() }

func (k Key) baseName() string { return k.name + "_" + k.FinishedAt().Format(timeLayout) + "_" + k.uid }

func (k Key) recordPath() string {
	return k.scope.path(runsFolder) + "/" + k.resource + "/" + k.baseName() + k.revisionSuffix() + ".zip"
}

func (k Key) deletionPath() string {
	return k.scope.path(deletedFolder) + "/" + k.resource + "/" + k.baseName() + ".json"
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
func (k Key) IsOf(id Identity) bool {
	other := id.Key()
	if id.Resource == podResource {
		other.finish = k.finish
	}
	return k.sameRun(other)
}

// sameRun reports whether two keys differ at most in their revision.
func (k Key) sameRun(other Key) bool { return k.withRevision(1) == other.withRevision(1) }

func countdown(finish int64) string { return fmt.Sprintf("%012d", lastSecond-finish) }

func (k Key) markerPath() string { return k.scope.path(byTimeFolder) + "/" + k.markerName() }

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
		if len(parts) != count || i != timeAt && !isSegment(part) {
			return nil, 0
		}
	}
	return parts, revision
}

func parseMarker(scope Scope, name string) (Key, bool) {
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
func parseBaseName(scope Scope, resource, name string) (Key, bool) {
	parts, revision := splitSegments(name, 3, 1)
	if parts == nil || !isSegment(resource) {
		return Key{}, false
	}
	finish, err := time.Parse(timeLayout, parts[1])
	key := Key{scope: scope, resource: resource, name: parts[0], finish: finish.Unix(), uid: parts[2], revision: revision}
	return key, err == nil && key.baseName()+key.revisionSuffix() == name
}
