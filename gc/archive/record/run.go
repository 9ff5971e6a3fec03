package record

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Run is a record as readers get it.
type Run struct {
	ID string `json:"id"` // It is unique within its namespace.
	Record
	// Cause and Logs sum up the containers.
	Cause    string           `json:"cause,omitempty"`
	Logs     map[LogState]int `json:"logs,omitempty"`
	Deletion *Deletion        `json:"deletion,omitempty"`
	// Error says why the record cannot be read. The identity is then as much as its key has.
	Error string `json:"error,omitempty"`

	Events   []Event         `json:"events,omitempty"`
	Manifest json.RawMessage `json:"manifest,omitempty"`
}

// Restrict leaves out the descendants of the resources that a reader may not see, with their containers and Events.
func (r *Run) Restrict(visible func(resource string) bool) {
	var hidden []string
	r.Objects = slices.DeleteFunc(r.Objects, func(obj Object) bool {
		if !visible(obj.Resource) && !slices.Contains(hidden, obj.Resource) {
			hidden = append(hidden, obj.Resource)
		}
		return slices.Contains(hidden, obj.Resource)
	})
	containers := len(r.Containers)
	if containers > 0 && !visible("pods") {
		r.Containers = nil
	}
	shown := map[string]bool{}
	for _, obj := range r.Objects {
		shown[obj.UID] = true
	}
	r.Events = slices.DeleteFunc(r.Events, func(event Event) bool { return !shown[event.UID] })
	if len(hidden) > 0 || len(r.Containers) < containers {
		r.FirstFailure = "" // It may tell of what is hidden.
	}
	if len(hidden) > 0 {
		r.Gaps = append(r.Gaps, "you may not read "+strings.Join(hidden, " or ")+" here, so those are left out")
	}
	r.Summarize()
}

// Summarize sets Cause and Logs from the record.
func (r *Run) Summarize() {
	if r.Cause, r.Logs = r.FirstFailure, nil; r.Cause == "" {
		r.Cause = r.causeByContainers()
	}
	for _, c := range r.Containers {
		if r.Logs == nil {
			r.Logs = map[LogState]int{}
		}
		r.Logs[c.Log.State]++
	}
}

// Failure says in a few words what went wrong.
// It is empty for an attempt that ended well, or that was stopped for no fault of its own or its Pod's.
func (c Container) Failure() string {
	switch {
	case c.PodReason != "":
		return c.PodReason
	case c.ExitCode == nil || *c.ExitCode == 0 || c.Reason == Stopped:
		return ""
	}
	return strings.TrimSuffix(fmt.Sprintf("exit %d, %s", *c.ExitCode, c.Reason), ", ")
}

// DescribeLogs counts the logs for a table's cell, as in "2 complete, 1 truncated".
func (r *Run) DescribeLogs() string {
	var counts []string
	for _, state := range LogStates() {
		if r.Logs[state] > 0 {
			counts = append(counts, fmt.Sprint(r.Logs[state], " ", state))
		}
	}
	return strings.Join(counts, ", ")
}
