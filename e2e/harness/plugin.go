package harness

import (
	"encoding/json"

	"sigs.k8s.io/yaml"
)

// Status is the part of `kubectl ttl status -o json` that tests ask about.
type Status struct {
	Working, Alive, Paused, DryRun, ConfigValid, Approved bool
	ConfigHash, GraceEndsAt, FormerGrace                  string
	InGrace                                               int
	Backlog                                               struct{ Unfinished struct{ Objects int } }
	Namespaces, NotReady                                  []string
}

// StatusShows waits for the status, as a user with no rights of their own sees it.
func (e *Env) StatusShows(what string, holds func(Status) bool) (s Status) {
	e.T.Helper()
	e.Eventually("the status shows "+what, func() bool {
		r := e.Try("ttl status -o json --as anyone")
		s = Status{}
		e.Must(json.Unmarshal([]byte(r.Out), &s))
		e.Equal(map[bool]int{true: 0, false: 2}[s.Working], r.Status)
		return holds(s)
	})
	return s
}

// ApproveShorterGrace is for a config that shortens a grace which the daemon has run with.
func (e *Env) ApproveShorterGrace() {
	e.T.Helper()
	e.StatusShows("the earlier grace", func(s Status) bool { return s.FormerGrace != "" })
	e.Kubectl("ttl approve -A --yes")
	e.StatusShows("no earlier grace", func(s Status) bool { return s.FormerGrace == "" })
}

// Verdict is an item of the plugin's JSON output. Decoding is strict, since the keys are a contract.
type Verdict struct {
	Resource   string   `json:"resource"`
	Namespace  string   `json:"namespace"`
	Name       string   `json:"name"`
	State      string   `json:"state"`
	Reason     string   `json:"reason"`
	Grace      bool     `json:"grace"`
	Outcome    string   `json:"outcome"`
	FinishedAt string   `json:"finishedAt"`
	ExpiresAt  string   `json:"expiresAt"`
	TTL        string   `json:"ttl"`
	Source     string   `json:"source"`
	Rule       string   `json:"rule"`
	Message    string   `json:"message"`
	Warnings   []string `json:"warnings"`
}

// Verdicts expects success, and decodes what the plugin has printed as JSON or YAML.
func (r Result) Verdicts() []Verdict {
	r.test.T.Helper()
	var list struct {
		Items []Verdict `json:"items"`
	}
	r.test.Must(yaml.UnmarshalStrict([]byte(r.Succeeds().Out), &list))
	return list.Items
}
