// Package kinds knows what "finished" means for each kind of workload: an object goes in,
// and its outcome, finish time and native TTL come out.
package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Outcome is how an object ended. It is empty while the object is unfinished.
type Outcome string

// These are the outcomes of a finished object.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Cancelled Outcome = "cancelled"
)

// Outcomes lists every outcome.
func Outcomes() []Outcome { return []Outcome{Succeeded, Failed, Cancelled} }

// Definition describes a kind as data. Built-in kinds and users' own share this form.
type Definition struct {
	Resource   string   `yaml:"resource"`
	Kind       string   `yaml:"kind"`
	Versions   []string `yaml:"versions"`
	ShortNames []string `yaml:"shortNames"`
	Succeeded  string   `yaml:"succeeded"`
	Failed     string   `yaml:"failed"`
	Cancelled  string   `yaml:"cancelled"`
	FinishedAt string   `yaml:"finishedAt"`
	TTLSeconds string   `yaml:"ttlSeconds"`
	WaitFor    string   `yaml:"waitFor"`
	// ScratchVolumes says that the PersistentVolumeClaims which its objects own hold nothing worth keeping.
	ScratchVolumes bool `yaml:"scratchVolumes"`
	// DisposablePods says that deleting a finished Pod of a finished object does no harm: its controller starts no Pod again,
	// leaves the status as it is, and loses nothing that it still needs.
	DisposablePods bool `yaml:"disposablePods"`
	// Rerun is nil if the definition does not say how to run an object again. No verdict reads it.
	Rerun *Rerun `yaml:"rerun"`
}

// Kind is a compiled Definition. It is safe for concurrent use.
type Kind struct {
	Definition
	outcomes   []outcomeTest // They are tried in this order.
	finishedAt *expression
	ttlSeconds *expression
	waitFor    *expression
	optional   bool
	// Only the kinds that ttlgc ships have these three.
	Words    Words
	podsStay string
	recounts []string // the fields of the status that change when a finished object's Pods go
}

// Words say in a clause each what a kind's expressions mean. WaitFor says why an object stays while that one is false.
type Words struct {
	Succeeded string `yaml:"succeeded"`
	Failed    string `yaml:"failed"`
	Cancelled string `yaml:"cancelled"`
	WaitFor   string `yaml:"waitFor"`
}

// Of returns the words for an outcome.
func (w Words) Of(outcome Outcome) string {
	return map[Outcome]string{Succeeded: w.Succeeded, Failed: w.Failed, Cancelled: w.Cancelled}[outcome]
}

// WhyPodsStay says in one clause why podTTL does not reach the kind's Pods. It is empty if it does.
func (k *Kind) WhyPodsStay() string {
	if k.DisposablePods {
		return ""
	}
	return cmp.Or(k.podsStay, "its definition does not say disposablePods: true")
}

// IsOptional reports whether the kind is one of Optional.
func (k *Kind) IsOptional() bool { return k.optional }

type outcomeTest struct {
	outcome Outcome
	test    *expression
}

// Compile checks a definition and passes each fault to report, with the key it is under.
// The result is only usable if nothing was reported.
func Compile(def Definition, report func(key string, err error)) *Kind {
	if def.Rerun != nil {
		def.Rerun.compile(report)
	}
	return compileVerdicts(def, report)
}

// compileVerdicts leaves out the key rerun, which would slow each start for the sake of one command.
func compileVerdicts(def Definition, report func(key string, err error)) *Kind {
	kind := &Kind{Definition: def}
	kind.validate(report)
	optional := func(key, source string, want resultType) *expression {
		if source == "" {
			return nil
		}
		expr, err := compile(source, want)
		if err != nil {
			report(key, err)
		}
		return expr
	}
	for _, outcome := range []Outcome{Cancelled, Failed, Succeeded} {
		if test := optional(string(outcome), def.Test(outcome), boolResult); test != nil {
			kind.outcomes = append(kind.outcomes, outcomeTest{outcome, test})
		}
	}
	kind.finishedAt = optional("finishedAt", def.FinishedAt, timeResult)
	kind.ttlSeconds = optional("ttlSeconds", def.TTLSeconds, intResult)
	kind.waitFor = optional("waitFor", def.WaitFor, boolResult)
	return kind
}

func (d Definition) validate(report func(key string, err error)) {
	fail := func(key, format string, args ...any) { report(key, fmt.Errorf(format, args...)) }
	// Any other name without a group is a custom resource whose group was left out.
	core := []string{"pods", "configmaps", "persistentvolumeclaims", "persistentvolumes"}
	switch {
	case d.Resource == "":
		fail("resource", "is required, for example backups.example.com")
	case len(validation.IsDNS1123Subdomain(d.Resource)) > 0, d.Group() == "" && !slices.Contains(core, d.Resource):
		fail("resource", "%q must be plural.group in lower case, for example backups.example.com", d.Resource)
	}
	if len(validation.IsDNS1035Label(strings.ToLower(d.Kind))) > 0 {
		fail("kind", "must be the kind that the objects carry, for example Backup")
	}
	for _, version := range d.Versions {
		if len(validation.IsDNS1035Label(version)) > 0 {
			fail("versions", "%q is not an API version such as v1", version)
		}
	}
	if d.Succeeded == "" && d.Failed == "" && d.Cancelled == "" {
		fail("succeeded", "one of succeeded, failed and cancelled is required")
	}
	if d.FinishedAt == "" {
		fail("finishedAt", "is required: the TTL counts from it")
	}
}

// Test returns the expression that recognises an outcome, if the definition has one.
func (d Definition) Test(outcome Outcome) string {
	switch outcome {
	case Succeeded:
		return d.Succeeded
	case Failed:
		return d.Failed
	case Cancelled:
		return d.Cancelled
	}
	return ""
}

// CheckKind fails if the cluster serves the resource under another kind than the definition's.
// Owners are recognised by kind, so such a definition would miss its children.
func (d Definition) CheckKind(served string) error {
	if served != d.Kind {
		return fmt.Errorf("its definition says kind %s, but the cluster serves %s", d.Kind, served)
	}
	return nil
}

// Plural is the resource name without its group.
func (d Definition) Plural() string { return schema.ParseGroupResource(d.Resource).Resource }

// Group is the API group, empty for the core group.
func (d Definition) Group() string { return schema.ParseGroupResource(d.Resource).Group }

// Status is what a definition reads from one object.
type Status struct {
	Outcome    Outcome
	FinishedAt time.Time // It is zero if the object does not say.
	TTLSeconds int64
	HasTTL     bool
	Waiting    bool // It says that waitFor is false.
}

// Evaluate reads an object. After an error the status holds what was read before it,
// and the object must be kept.
func (k *Kind) Evaluate(obj *Object) (Status, error) {
	var status Status
	for _, candidate := range k.outcomes {
		holds, err := candidate.test.predicate(obj)
		if err != nil {
			return status, fmt.Errorf("%s: %w", candidate.outcome, err)
		}
		if holds {
			status.Outcome = candidate.outcome
			break
		}
	}
	var err error
	if k.ttlSeconds != nil {
		// A running object's native TTL only matters to overrides, and may depend on the outcome.
		status.TTLSeconds, status.HasTTL, err = k.ttlSeconds.integer(obj)
		if err != nil && status.Outcome != "" {
			return status, fmt.Errorf("ttlSeconds: %w", err)
		}
	}
	if status.Outcome == "" {
		return status, nil
	}
	if status.FinishedAt, err = k.finishedAt.time(obj); err != nil {
		return status, fmt.Errorf("finishedAt: %w", err)
	}
	if k.waitFor != nil {
		open, err := k.waitFor.predicate(obj)
		if err != nil {
			return status, fmt.Errorf("waitFor: %w", err)
		}
		status.Waiting = !open
	}
	return status, nil
}
