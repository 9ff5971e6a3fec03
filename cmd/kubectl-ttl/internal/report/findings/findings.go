// Package findings is what the command report has found, as plain data. Its JSON is a public contract, and the text and the page are
// made from nothing else.
package findings

import "time"

// Report describes one cluster, or one namespace, at one time.
type Report struct {
	At time.Time `json:"at"`
	// Cluster is the name of the kubeconfig's context.
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace,omitempty"` // It is empty for all.
	Daemon    Daemon `json:"daemon"`

	// Total and each of the groupings cover the same runs.
	Total      Tally   `json:"total"`
	Namespaces []Group `json:"namespaces"`
	Kinds      []Group `json:"kinds"`
	Outcomes   []Group `json:"outcomes"`
	Ages       []Group `json:"ages"` // These are in the order of age, and the other groupings have the heaviest first.
	// Makers are the schedulers and, for runs without one, the name prefixes.
	Makers []Group `json:"makers"`
	// Label is the key of --by, and Labels has a group for each of its values.
	Label  string  `json:"label,omitempty"`
	Labels []Group `json:"labels,omitempty"`

	// PrunedAfterAYear counts the runs that only a history limit will delete, and not within a year. NeverDeleted leaves them out.
	PrunedAfterAYear int `json:"prunedAfterAYear"`

	Storage  Storage  `json:"storage"`
	Stuck    Stuck    `json:"stuck"`
	Forecast Forecast `json:"forecast"`
	// Unseen says, in whole sentences, what could not be read and what that does to the figures.
	Unseen []string `json:"unseen"`
}

// Daemon says whether ttlgc deletes anything in the cluster today.
type Daemon string

// The states of the daemon. Only one that is running counts against NeverDeleted.
const (
	Absent  Daemon = "absent"
	Running Daemon = "running"
	Idle    Daemon = "idle"    // It is installed, but stopped, in a dry run, or paused with no end.
	Unknown Daemon = "unknown" // Unseen says why.
)

// Amount is some finished runs with all that they own. A run is a finished object that no watched kind owns.
type Amount struct {
	Runs       int `json:"runs"`
	Dependents int `json:"dependents"`
	// Bytes is about what runs and dependents take in etcd, going by their size on the wire.
	Bytes int64 `json:"bytes"`
}

// Tally is an Amount, with what is to become of it.
type Tally struct {
	Amount
	Oldest time.Time `json:"oldest,omitzero"` // of the finishes
	// NeverDeleted is the part that nothing in the cluster today is known to delete, be it ttlgc, a TTL field or a history limit.
	NeverDeleted Amount `json:"neverDeleted"`
	// Removable is the part that the Forecast's config would remove now.
	Removable Amount `json:"removable"`
}

// Group is the Tally of the runs that have something in common.
type Group struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"` // Only a maker has one.
	Tally
}

// Storage is the PersistentVolumeClaims that finished runs leave behind, the largest first.
type Storage struct {
	Owned []Claim `json:"owned"`
	// Mounted are those that only finished Pods mount, and that nothing owns or names in a template. ttlgc never deletes them.
	Mounted []Claim `json:"mounted"`
}

// Claim is a PersistentVolumeClaim.
type Claim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Bytes     int64  `json:"bytes"`
	// Run owns the claim, or was the last to mount it.
	Run      string    `json:"run"`
	LastUsed time.Time `json:"lastUsed,omitzero"`
}

// Stuck is the work that ttlgc will never delete, the oldest first.
type Stuck struct {
	// After is how long something must have been unfinished to be listed, as in 7d.
	After       string        `json:"after"`
	Unfinished  []StuckObject `json:"unfinished"`
	Terminating []StuckObject `json:"terminating"`
}

// StuckObject is one run that does not finish, or one object that does not go.
type StuckObject struct {
	Resource  string    `json:"resource"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Since     time.Time `json:"since"`
	// Cause is a fixed word or two, such as suspended. Detail is what the cluster says of it.
	Cause      string   `json:"cause"`
	Detail     string   `json:"detail,omitempty"`
	Finalizers []string `json:"finalizers,omitempty"`
}

// Basis is the config that a Forecast goes by.
type Basis string

// The configs.
const (
	Installed Basis = "installed"
	File      Basis = "file"
	Proposed  Basis = "proposal"
)

// Forecast is what a config would remove of the runs that have finished so far, grace aside.
type Forecast struct {
	Basis Basis `json:"basis"`
	// Days has 31 entries: now, and each of the next 30 days. Each includes those before it.
	Days []Day `json:"days"`
	// Rules are those that remove something within the 30 days.
	Rules []Rule `json:"rules"`
	// Kept counts by reason the runs that have no deadline.
	Kept map[string]int `json:"kept"`
	// InGrace counts the overdue runs that the installed daemon holds back for now. Only the installed config has any.
	InGrace int `json:"inGrace"`
}

// Day is all that has gone by its end. Pods that go by a podTTL count as dependents.
type Day struct {
	Amount
	StorageBytes int64 `json:"storageBytes"`
}

// Rule is one source of deadlines, such as a rule of the config or the objects' own TTLs.
type Rule struct {
	Name string `json:"name"`
	// Says is the rule in a few words, as in "14d, or 30d if failed".
	Says     string `json:"says,omitempty"`
	Now      Amount `json:"now"`
	In30Days Amount `json:"in30Days"`
}
