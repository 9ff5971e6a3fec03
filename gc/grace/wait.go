package grace

import (
	"fmt"
	"maps"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/shorthash"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

const (
	// mostWaits keeps a ChangeLog within a ConfigMap. Beyond it, further waits share one that covers every namespace.
	mostWaits = 1000
	// mostWaitsInNamespace keeps one team from using up the room. Beyond it, further waits share one for that namespace.
	mostWaitsInNamespace = 20
	// everyKey stands for every namespace, or every origin.
	everyKey = "*"
)

// Origin is the rule or annotation that gives an object its deadline.
type Origin struct {
	Source       ttl.Source // empty for maxTTL
	Policy, Rule string
	// Scheduler gives the TTL. With SourceSpec, it made the runs whose own TTL fields apply again after being parked.
	Scheduler team.SchedulerRef
}

func (o Origin) String() string {
	switch {
	case o.Rule != "":
		return (&config.Rule{Policy: o.Policy, Name: o.Rule}).String()
	case o.Source == ttl.SourceScheduler:
		return "the TTL of " + o.Scheduler.String()
	case o.Source == ttl.SourceNamespace:
		return "the Namespace's TTL"
	case o.Source == ttl.SourceSpec && o.Scheduler.Kind != nil:
		return "the ttlSecondsAfterFinished in the runs of " + o.Scheduler.String()
	case o.Source == ttl.SourceSpec:
		return "a ttlSecondsAfterFinished that was parked"
	}
	return "maxTTL"
}

// key names the origin in a ChangeLog, which more people may read than the origin itself.
func (o Origin) key() string {
	scheduler := ""
	if o.Scheduler.Kind != nil {
		scheduler = o.Scheduler.Kind.Resource + "/" + o.Scheduler.Name
	}
	return shorthash.Of([]string{string(o.Source), o.Policy, o.Rule, scheduler})
}

// Wait stops one origin from deleting in one namespace, because changes have made objects overdue by it.
type Wait struct {
	// Config and Namespace are the latest such change of each source, in Unix seconds, or 0.
	Config    int64 `json:"config,omitempty"`
	Namespace int64 `json:"namespace,omitempty"`
	// Before is the state of both sources that takes the changes back, or empty if none does.
	Before string `json:"before,omitempty"`
}

// Latest is the change that the wait counts from, or 0 if there is no wait.
func (w Wait) Latest() int64 { return max(w.Config, w.Namespace) }

// joined is the wait for the changes of both, of which w's came first.
func (w Wait) joined(other Wait) Wait {
	switch {
	case w.Latest() == 0:
		return other
	case other.Latest() != 0 && other.Before == "":
		w.Before = ""
	}
	return Wait{max(w.Config, other.Config), max(w.Namespace, other.Namespace), w.Before}
}

// after leaves out the changes up to a time.
func (w Wait) after(upTo int64) Wait {
	if w.Config <= upTo {
		w.Config = 0
	}
	if w.Namespace <= upTo {
		w.Namespace = 0
	}
	return w
}

// stateOfBoth is a value for Wait.Before.
func stateOfBoth(cfg, namespace string) string {
	return shorthash.Of(fmt.Sprint(cfg, " ", namespace))
}

// Waits is keyed by the hashes of a Namespace's UID and of an origin.
type Waits map[string]map[string]Wait

// of joins the waits that cover an origin in a namespace.
func (all Waits) of(namespace string, origin Origin) Wait {
	wait := all[everyKey][everyKey]
	if own := all[namespace]; len(own) > 0 {
		wait = wait.joined(own[everyKey]).joined(own[origin.key()])
	}
	return wait
}

func (all Waits) sameFor(other Waits, namespace string) bool {
	return maps.Equal(all[namespace], other[namespace]) && maps.Equal(all[everyKey], other[everyKey])
}

// editedWaits is a copy that is being changed.
type editedWaits struct {
	Waits
	count int
}

// filtered copies the waits through a function, and drops those for which it leaves no change.
func (all Waits) filtered(keep func(namespace, origin string, wait Wait) Wait) *editedWaits {
	edited := &editedWaits{}
	for namespace, waits := range all {
		for origin, wait := range waits {
			if wait = keep(namespace, origin, wait); wait.Latest() != 0 {
				edited.set(namespace, origin, wait)
			}
		}
	}
	return edited
}

func (e *editedWaits) set(namespace, origin string, wait Wait) {
	if e.Waits == nil {
		e.Waits = Waits{}
	}
	if e.Waits[namespace] == nil {
		e.Waits[namespace] = map[string]Wait{}
	}
	if _, found := e.Waits[namespace][origin]; !found {
		e.count++
	}
	e.Waits[namespace][origin] = wait
}

// open starts a wait, or restarts the one that is there. Where there is no room, it takes a wider one.
func (e *editedWaits) open(namespace, origin string, wait Wait) {
	has := func() bool { return e.Waits[namespace][origin].Latest() != 0 }
	if !has() && len(e.Waits[namespace]) >= mostWaitsInNamespace {
		origin = everyKey
	}
	if !has() && e.count >= mostWaits {
		namespace, origin = everyKey, everyKey
	}
	e.set(namespace, origin, e.Waits[namespace][origin].joined(wait))
}
