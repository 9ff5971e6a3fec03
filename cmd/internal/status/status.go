// Package status is the content of the ConfigMap in which the daemon's leader reports to the plugin and to its successor.
package status

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
)

// ConfigMapName names the ConfigMap, which lies in the namespace of the daemon's config. The chart ships it empty.
const ConfigMapName = "ttlgc-status"

// A daemon that holds no Lease shows that it is alive by writing this often. It counts as dead after missing two.
const (
	HeartbeatInterval = 20 * time.Second
	HeartbeatTimeout  = 2*HeartbeatInterval + 5*time.Second
)

// These are the keys of the ConfigMap.
const (
	daemonKey    = "daemon.json"
	changeLogKey = "history.json"
	configKey    = "config.yaml"
)

// largestConfig leaves room for a full change log within a ConfigMap's 1 MiB.
const largestConfig = 400 << 10

// Status is all that the ConfigMap holds.
type Status struct {
	Daemon    *Daemon          // It is nil until a leader has written.
	ChangeLog *grace.ChangeLog // It is empty until then.
	// LastGoodConfig is the text of the config in force. It is empty if that is too large.
	LastGoodConfig []byte
}

// Daemon is the leader's account of itself.
type Daemon struct {
	Version string `json:"version"`
	// Lease, as namespace/name, shows whether it is alive. Without one, Heartbeat does, which is zero after a clean stop.
	Lease     string    `json:"lease,omitempty"`
	Heartbeat time.Time `json:"heartbeat,omitzero"`

	Namespaces  []string      `json:"namespaces,omitempty"`
	DryRunFlag  bool          `json:"dryRunFlag,omitempty"`
	DryRun      bool          `json:"dryRun,omitempty"` // The flag or the config sets it.
	Pauses      []string      `json:"pauses,omitempty"`
	ConfigHash  string        `json:"configHash"`
	ConfigError string        `json:"configError,omitempty"` // It says why a newer config was refused.
	NotReady    []string      `json:"notReady,omitempty"`
	Forbidden   []string      `json:"forbidden,omitempty"` // --omit-rights names these schedulers.
	Unread      []team.Unread `json:"unread,omitempty"`

	Archive        bool    `json:"archive,omitempty"` // The URL is left out, since it is not for everyone to read.
	ArchiveFailing bool    `json:"archiveFailing,omitempty"`
	Saving         *Saving `json:"saving,omitempty"` // A daemon with an archive may leave it out.

	InGrace           int       `json:"inGrace,omitempty"`
	NamespacesInGrace int       `json:"namespacesInGrace,omitempty"`
	GraceEnds         time.Time `json:"graceEnds,omitzero"`

	Backlog *Backlog `json:"backlog,omitempty"` // It is nil until all kinds have been listed.
}

// Backlog counts what should have gone or finished by now. It may be some seconds behind.
type Backlog struct {
	Due         Pile `json:"due"`
	Unfinished  Pile `json:"unfinished"`  // These have been so for over kinds.StuckUnfinished.
	Terminating Pile `json:"terminating"` // These have been so for over kinds.StuckTerminating.
}

// Pile is some objects, with the time since which the oldest has been in that state.
type Pile struct {
	Objects int       `json:"objects"`
	Since   time.Time `json:"since,omitzero"`
}

// Saving says how the writing of records goes. It may be some seconds behind.
type Saving struct {
	Logs bool `json:"logs,omitempty"`
	// Unsaved counts the runs that wait for their record, unless the store works and all have only just begun to.
	Unsaved     int       `json:"unsaved,omitempty"`
	OldestSince time.Time `json:"oldestSince,omitzero"`
	Failure     string    `json:"failure,omitempty"`
	Warnings    []string  `json:"warnings,omitempty"`
}

// Data is a status as the ConfigMap holds it.
type Data map[string]string

// DataOf returns the data of the ConfigMap, as informers.Client returns it.
func DataOf(configMap metav1.Object) Data {
	data, _, _ := unstructured.NestedStringMap(kinds.Content(configMap), "data")
	return data
}

// Same compares two statuses. It disregards the keys that someone else has added.
func (d Data) Same(other Data) bool {
	return d[daemonKey] == other[daemonKey] && d[changeLogKey] == other[changeLogKey] && d[configKey] == other[configKey]
}

// Parse reads the ConfigMap, as informers.Client returns it.
func Parse(configMap metav1.Object) (Status, error) {
	data := DataOf(configMap)
	status := Status{ChangeLog: &grace.ChangeLog{}, LastGoodConfig: []byte(data[configKey])}
	for key, into := range map[string]any{daemonKey: &status.Daemon, changeLogKey: status.ChangeLog} {
		if text := data[key]; text != "" {
			if err := json.Unmarshal([]byte(text), into); err != nil {
				return Status{ChangeLog: grace.LostChangeLog()}, fmt.Errorf("ConfigMap %s is damaged: %s: %w", ConfigMapName, key, err)
			}
		}
	}
	return status, nil
}

// Data encodes the status.
func (s Status) Data() (Data, error) {
	data := Data{configKey: ""}
	if len(s.LastGoodConfig) <= largestConfig {
		data[configKey] = string(s.LastGoodConfig)
	}
	for key, value := range map[string]any{daemonKey: s.Daemon, changeLogKey: s.ChangeLog} {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		data[key] = string(text)
	}
	return data, nil
}

// MergePatch is the JSON merge patch that stores the data.
func (d Data) MergePatch() ([]byte, error) { return json.Marshal(map[string]Data{"data": d}) }
