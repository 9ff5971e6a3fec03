package tracker

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/policy"
)

// Changed is signalled when the config, a Namespace, a pause or the leader has changed.
func (t *Tracker) Changed() <-chan struct{} { return t.sourcesChanged }

func (t *Tracker) signalChange() {
	select {
	case t.sourcesChanged <- struct{}{}:
	default:
	}
}

// Term identifies this spell as leader. It is 0 on a standby, and until the Namespaces and their settings have been read.
func (t *Tracker) Term() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.leader || !t.namespacesRead || !t.discovered || t.settingsLoading() != "" {
		return 0
	}
	return t.term
}

// ObserveChanges records what differs from a history, and judges by the result, which it returns.
// Until then, whatever differs from the history in force counts as changed at this very moment.
func (t *Tracker) ObserveChanges(before *policy.History, term int) *policy.History {
	t.mu.Lock()
	defer t.mu.Unlock()
	if term != t.term {
		return before
	}
	var namespaces []*policy.Namespace
	for _, known := range t.namespaces {
		namespaces = append(namespaces, known.record)
	}
	inForce, next := t.installation.History, before.Observe(t.config, t.options.DryRun, namespaces, t.clock.Now())
	t.installation.History = next
	t.config = t.config.InstalledAs(t.installation)
	if grace, _ := t.config.Grace(); grace == 0 {
		return next
	}
	for _, kind := range t.kinds {
		for _, p := range kind.partitions {
			if !next.SameFor(inForce, t.namespace(p.namespace)) {
				t.refresh(p)
			}
		}
	}
	return next
}

// SetApproved takes the hash of the config that has been approved.
func (t *Tracker) SetApproved(hash string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.installation.Approved != hash {
		t.installation.Approved = hash
		t.config = t.config.InstalledAs(t.installation)
		t.refreshAll()
		t.signalChange()
	}
}

// Overview is what people ask about first.
type Overview struct {
	Config   *policy.Config
	Pauses   []string
	NotReady []string // resources
	// Forbidden are the schedulers that this daemon may not read.
	Forbidden []string
	// ArchiveFailing says that objects wait for a store that fails.
	ArchiveFailing bool
	InGrace        map[string]Waiting // by namespace
}

// Waiting is the objects of one namespace that are in grace.
type Waiting struct {
	Objects int
	Until   time.Time // zero if only an approval ends the wait
	changes policy.Unapproved
}

// Overview also tells each namespace in which objects wait in grace, once for each change.
func (t *Tracker) Overview() Overview {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := Overview{Config: t.config, Pauses: slices.Sorted(maps.Values(t.pauses)), InGrace: t.inGrace()}
	for _, resource := range slices.Sorted(maps.Keys(t.kinds)) {
		if !t.kinds[resource].ready() {
			o.NotReady = append(o.NotReady, resource)
		}
	}
	o.NotReady = append(o.NotReady, t.settingsResources((*SettingsFeed).failing)...)
	o.ArchiveFailing = t.storeFailing && len(t.unsaved) > 0
	o.Forbidden = t.settingsResources((*SettingsFeed).forbidden)
	for name, waiting := range o.InGrace {
		// The count is whole only once every kind is listed.
		if known := t.namespaces[name]; known != nil && !waiting.changes.Unrecorded && t.synced() == nil && !t.dryRun() {
			t.options.Events.RaiseOnce(known.reference(), fmt.Sprint(waiting.changes.Latest()), waiting.notice(name), &known.graceNotices)
		}
	}
	return o
}

func (t *Tracker) inGrace() map[string]Waiting {
	all := map[string]Waiting{}
	if grace, _ := t.config.Grace(); grace == 0 {
		return all
	}
	for _, kind := range t.kinds {
		for namespace, p := range kind.partitions {
			for _, e := range p.entries {
				if !p.synced() || !e.shownAs.Value().grace {
					continue
				}
				waiting := all[namespace]
				if waiting.changes.Latest().IsZero() { // the same for all of a namespace
					v := t.verdict(e)
					waiting.Until, waiting.changes = v.ExpiresAt, v.Unapproved
				}
				waiting.Objects++
				all[namespace] = waiting
			}
		}
	}
	return all
}

func (w Waiting) notice(namespace string) policy.Warning {
	when := "once someone approves"
	if !w.Until.IsZero() {
		when = "at " + w.Until.UTC().Format(time.RFC3339)
	}
	return policy.Warning{Reason: "InGrace", Message: fmt.Sprintf(
		"a change of retention has made %d finished objects here overdue, "+
			"and ttlgc will delete them %s unless it is taken back or they are held; "+
			"list them with `kubectl ttl list -n %s --grace`, and let them go now with `kubectl ttl approve -n %[3]s`",
		w.Objects, when, namespace)}
}
