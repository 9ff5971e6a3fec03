package tracker

import (
	"maps"
	"slices"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Overview is what people ask about first.
type Overview struct {
	Config   *verdict.Judge
	Pauses   []string
	NotReady []string // the resources whose watch fails
	// Forbidden are the schedulers that this daemon has been told to disregard.
	Forbidden []string
	Unread    []team.Unread
	// ArchiveFailing says that objects wait for a store that fails.
	ArchiveFailing bool
	InGrace        []grace.Waiting
	// Loading says that a first list is under way, so that InGrace is not whole.
	Loading bool
}

// Overview also tells those whose change has put objects in grace.
func (t *Tracker) Overview() Overview {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := Overview{
		Config: t.config, Pauses: slices.Sorted(maps.Values(t.pauses)), Unread: t.unreadSettings(),
		Forbidden: t.settingsResources((*SettingsFeed).forbidden), ArchiveFailing: t.storeFailing && len(t.unsaved) > 0,
		InGrace: t.grace.examiner.Waiting(t.config.Grace, t.namespace, t.clock.Now()), Loading: t.synced() != nil,
	}
	for _, resource := range slices.Sorted(maps.Keys(t.kinds)) {
		if t.kinds[resource].failing() {
			o.NotReady = append(o.NotReady, resource)
		}
	}
	o.NotReady = append(o.NotReady, t.settingsResources((*SettingsFeed).failing)...)
	if _, failing := t.volumesState(); failing {
		o.NotReady = append(o.NotReady, slim.VolumeClaimResource)
	}
	if !o.Loading {
		t.announce(o.InGrace)
	}
	return o
}

// failing is false while a first list is under way, which is part of every start.
func (k *Kind) failing() bool {
	return k.unwatchable || slices.ContainsFunc(slices.Collect(maps.Values(k.feeds)), func(f *Feed) bool { return f.failure.Failing() })
}
