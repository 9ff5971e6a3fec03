// Package record is the model of a run's record: what it holds, how a Pod's status goes into it, and why the run failed. It does no I/O.
package record

import (
	"encoding/json"
	"time"
)

// FormatVersion is in every record. A reader disregards fields that it does not know, so adding one needs no new version.
const FormatVersion = 1

// Identity says which run a record is of.
type Identity struct {
	Resource     string    `json:"resource"`
	Namespace    string    `json:"namespace,omitempty"`
	NamespaceUID string    `json:"namespaceUID,omitempty"`
	Name         string    `json:"name"`
	UID          string    `json:"uid"`
	Outcome      string    `json:"outcome"`
	FinishedAt   time.Time `json:"finishedAt"`
}

// Scope is one Namespace. Its UID keeps the next tenant of a name from the records of the last.
// The zero Scope is that of cluster-scoped objects.
type Scope struct{ Namespace, UID string }

// Scope is the run's Namespace.
func (id Identity) Scope() Scope { return Scope{id.Namespace, id.NamespaceUID} }

// Record is the content of record.json.
type Record struct {
	FormatVersion int `json:"formatVersion"`
	Revision      int `json:"revision,omitempty"` // It is left out of the first.
	Identity
	APIVersion string    `json:"apiVersion,omitempty"`
	Kind       string    `json:"kind,omitempty"`
	CreatedAt  time.Time `json:"createdAt,omitzero"`
	SavedAt    time.Time `json:"savedAt,omitzero"`
	// Reason and Message are the object's own account of its end.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// FirstFailure is the cause in a few words. It is set only if the manifests show another than the containers do.
	FirstFailure string `json:"firstFailure,omitempty"`
	// Labels is nil in a record that leaves them and its Scheduler to the manifest. Readers get both in either case.
	Labels    map[string]string `json:"labels,omitzero"`
	Scheduler *Scheduler        `json:"scheduler,omitempty"`

	Objects    []Object    `json:"objects,omitempty"` // The object itself comes first, and then its descendants.
	Containers []Container `json:"containers,omitempty"`
	// Gaps say what the record lacks, and why.
	Gaps []string `json:"gaps,omitempty"`
}

// Scheduler is the CronJob or the like that made a run. It is in the run's namespace.
type Scheduler struct {
	Resource string `json:"resource"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// Object is an API object that has its manifest in the record.
type Object struct {
	Resource string `json:"resource"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	UID      string `json:"uid"`
	File     string `json:"file"`
	// Unfinished marks a descendant that had not finished when it was read.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Manifest is one of a run's descendants, as it was saved.
type Manifest struct {
	Object
	Content json.RawMessage `json:"manifest"`
}

// Container is one attempt of one container.
type Container struct {
	Pod        string    `json:"pod"`
	PodUID     string    `json:"podUID,omitempty"` // Some operators make a Pod again under the same name.
	Name       string    `json:"name"`
	Init       bool      `json:"init,omitempty"`
	Sidecar    bool      `json:"sidecar,omitempty"`
	Attempt    int       `json:"attempt,omitempty"`  // It counts from 1 within its Pod. A record may leave it out.
	Previous   bool      `json:"previous,omitempty"` // It marks each attempt but the last under these two names.
	Node       string    `json:"node,omitempty"`
	ExitCode   *int32    `json:"exitCode,omitempty"` // It is nil if the container had not ended.
	Reason     string    `json:"reason,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// PodReason and PodMessage say why something ended the whole Pod, such as an eviction. Only last attempts have them.
	PodReason  string `json:"podReason,omitempty"`
	PodMessage string `json:"podMessage,omitempty"`
	Log        Log    `json:"log"`
}

// Stopped is the Reason of a container that did not fail, but was told to end: a sidecar, or one whose Pod was deleted.
const Stopped = "Stopped"

// LogState is how much of a log a record has.
type LogState string

// These are the states of a log.
const (
	Complete    LogState = "complete"
	Uncertain   LogState = "uncertain" // It is all that the kubelet served, which may not be all that was printed.
	Truncated   LogState = "truncated"
	Unavailable LogState = "unavailable"
)

// LogStates lists every state.
func LogStates() []LogState { return []LogState{Complete, Uncertain, Truncated, Unavailable} }

// Log is what a record has of a container's output.
type Log struct {
	State LogState `json:"state"`
	Why   string   `json:"why,omitempty"` // It is set unless the log is complete.
	File  string   `json:"file,omitempty"`
	Bytes int64    `json:"bytes,omitempty"`
	// ServedBytes is how long the log was at the kubelet, if only its end was kept.
	ServedBytes int64 `json:"servedBytes,omitempty"`
	// Open says that the container may have printed more after the log was read.
	Open bool `json:"open,omitempty"`
}

// Event is a Kubernetes Event about one of a record's objects. events.json is a list of them, the oldest first.
type Event struct {
	UID     string    `json:"uid"` // The UID, kind and name are that object's.
	Kind    string    `json:"kind"`
	Name    string    `json:"name"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int32     `json:"count,omitempty"`
	At      time.Time `json:"at"`
}

// Deletion is the note that ttlgc leaves beside a record once it has deleted the object.
type Deletion struct {
	At     time.Time `json:"at"`
	TTL    string    `json:"ttl"`
	Source string    `json:"source"`
	Rule   string    `json:"rule,omitempty"`
	// CappedBy is maxTTL or keepAtMost, if one of them cut the TTL.
	CappedBy string `json:"cappedBy,omitempty"`
}
