package kinds

import (
	"bytes"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/robfig/cron/v3"
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

//go:embed schedulers.yaml
var schedulersYAML []byte

// Scheduler describes a kind of owner that makes runs and prunes them, such as CronJob. It has nothing to do with kube-scheduler.
// ttlgc reads schedulers, and never deletes one. Fields are given as paths with dots.
type Scheduler struct {
	Resource   string   `yaml:"resource"`
	Kind       string   `yaml:"kind"`
	Versions   []string `yaml:"versions"`
	ShortNames []string `yaml:"shortNames"`
	// Runs is the resource that it creates.
	Runs string `yaml:"runs"`
	// Label holds the scheduler's name on each run. Without one, it knows its runs by their owner reference.
	Label string `yaml:"label"`
	// CopiesAnnotations says that each run starts with all the annotations of its scheduler.
	CopiesAnnotations bool `yaml:"copiesAnnotations"`
	// Active is its list of the runs that it has not yet seen finish.
	Active string `yaml:"active"`
	// Schedules hold one cron expression each, or a list. A scheduler that polls instead has an Interval in seconds,
	// and starts up to Batch runs at each poll.
	Schedules []string                `yaml:"schedules"`
	Interval  NumberField             `yaml:"interval"`
	Batch     NumberField             `yaml:"batch"`
	Limits    map[Outcome]NumberField `yaml:"limits"`
	// It starts no runs while the field Suspend or the annotation PausedBy is true.
	Suspend  string `yaml:"suspend"`
	PausedBy string `yaml:"pausedBy"`
	// EditCaution goes with any advice to raise a limit, if that edit alone would do harm.
	EditCaution string `yaml:"editCaution"`
}

// NumberField is a field, and what its controller assumes without it.
type NumberField struct {
	Field   string `yaml:"field"`
	Default *int64 `yaml:"default"`
}

// Schedulers returns all that ttlgc knows. Callers must not change them.
func Schedulers() []*Scheduler { return slices.Clip(schedulers()) }

var schedulers = sync.OnceValue(func() (all []*Scheduler) {
	decoder := yaml.NewDecoder(bytes.NewReader(schedulersYAML))
	decoder.KnownFields(true)
	if err := decoder.Decode(&all); err != nil {
		panic(fmt.Sprintf("built-in schedulers: %v", err)) // Every test finds such a bug.
	}
	return all
})

// SchedulerNamed resolves a name as kubectl users type it, or returns nil. As in kubectl, cronjob is Kubernetes' own.
func SchedulerNamed(name string) *Scheduler {
	typed := strings.ToLower(strings.TrimSpace(name))
	for _, s := range schedulers() {
		if slices.Contains(Definition{Resource: s.Resource, Kind: s.Kind, Versions: s.Versions,
			ShortNames: s.ShortNames}.aliases(), typed) {
			return s
		}
	}
	return nil
}

// SchedulerOf returns the scheduler of that kind, or nil.
func SchedulerOf(kind schema.GroupKind) *Scheduler {
	for _, s := range schedulers() {
		if s.Kind == kind.Kind && s.Group() == kind.Group {
			return s
		}
	}
	return nil
}

// Group is the API group.
func (s *Scheduler) Group() string { return schema.ParseGroupResource(s.Resource).Group }

// Paths lists the fields that Read needs.
func (s *Scheduler) Paths() (paths [][]string) {
	fields := append([]string{s.Active, s.Suspend, s.Interval.Field, s.Batch.Field}, s.Schedules...)
	for _, limit := range s.Limits {
		fields = append(fields, limit.Field)
	}
	for _, field := range fields {
		if field != "" {
			paths = append(paths, strings.Split(field, "."))
		}
	}
	return paths
}

// SchedulerState is what one scheduler says of its runs.
type SchedulerState struct {
	Active []types.UID
	// Limits is how many finished runs it keeps. It prunes none of an outcome that is missing.
	Limits map[Outcome]int64
	// Period is the mean time from one run to the next, under full load if it polls. It is 0 if that is unknown.
	Period time.Duration
	// Halted says that it is suspended, or that its schedule never comes. No verdict rests on that.
	Halted bool
}

// Read returns the state of a scheduler that was decoded from JSON. What it cannot read counts as absent.
func (s *Scheduler) Read(obj metav1.Object) SchedulerState {
	valueAt := func(field string) (value any) {
		if field != "" {
			value, _, _ = unstructured.NestedFieldNoCopy(Content(obj), strings.Split(field, ".")...)
		}
		return value
	}
	number := func(f NumberField) (int64, bool) {
		if value, set := valueAt(f.Field).(int64); set && value >= 0 {
			return value, true
		}
		if f.Default == nil {
			return 0, false
		}
		return *f.Default, true
	}
	state := SchedulerState{Limits: map[Outcome]int64{}}
	active, _ := valueAt(s.Active).([]any)
	for _, entry := range active {
		reference, _ := entry.(map[string]any)
		uid, _ := reference["uid"].(string)
		state.Active = append(state.Active, types.UID(uid))
	}
	for outcome, field := range s.Limits {
		if limit, set := number(field); set {
			state.Limits[outcome] = limit
		}
	}
	var schedules []any
	for _, field := range s.Schedules {
		list, _ := valueAt(field).([]any)
		schedules = append(append(schedules, valueAt(field)), list...)
	}
	state.Period = periodOf(schedules)
	state.Halted = valueAt(s.Suspend) == true || s.PausedBy != "" && obj.GetAnnotations()[s.PausedBy] == "true" ||
		len(s.Schedules) > 0 && state.Period == 0
	if seconds, set := number(s.Interval); set {
		batch, _ := number(s.Batch)
		state.Period = time.Duration(min(seconds, 1<<31)) * time.Second / time.Duration(max(batch, 1))
	}
	return state
}

// periodOf is the mean time between the runs that some cron expressions start together.
func periodOf(schedules []any) time.Duration {
	var runsPerSecond float64
	for _, schedule := range schedules {
		if text, isText := schedule.(string); isText {
			runsPerSecond += rateOf(text)
		}
	}
	if runsPerSecond == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / runsPerSecond).Round(time.Second)
}

// rateOf samples a cron expression from a fixed date, so that the result is always the same. It is in runs a second.
func rateOf(expression string) float64 {
	const samples = 120 // It is a multiple of the lengths of most patterns, such as five weekdays.
	words := strings.Fields(expression)
	// A time zone changes no rate, and loading one needs a database that the image lacks.
	words = slices.DeleteFunc(words, func(word string) bool { return strings.Contains(word, "TZ=") })
	schedule, err := cron.ParseStandard(strings.Join(words, " "))
	if err != nil {
		return 0
	}
	first := schedule.Next(time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC))
	last := first
	for i := 0; i < samples && !last.IsZero(); i++ {
		last = schedule.Next(last)
	}
	if !last.After(first) { // The expression names a date that does not exist.
		return 0
	}
	return samples / float64(last.Unix()-first.Unix())
}
