package tracker

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/informers"
)

// StatusPatch brings the status of one RetentionPolicy up to date.
type StatusPatch struct {
	types.NamespacedName
	API  informers.Resource
	Body []byte
}

func (t *Tracker) statusPatch(namespace string, p *config.RetentionPolicy) []byte {
	if !t.leader || t.dryRun() || p == nil {
		return nil
	}
	waiting := grace.WaitingForPolicy(t.grace.waiting[namespace], p)
	return feedback.StatusPatch(t.config.Config, namespace, t.settings[namespace], p, waiting, t.clock.Now())
}

// WriteStatuses passes each patch that is needed to write, by namespace in turn, until ctx ends.
func (t *Tracker) WriteStatuses(ctx context.Context, write func(StatusPatch) error) {
	const (
		// Two releases in charge of one namespace could otherwise overwrite each other without pause.
		betweenWrites = 250 * time.Millisecond
		afterRefusal  = 30 * time.Second
	)
	defer context.AfterFunc(ctx, t.statuses.ShutDown)()
	for name, shutDown := t.statuses.Get(); !shutDown; name, shutDown = t.statuses.Get() {
		var err error
		pause := time.Duration(0)
		if patch := t.statusPatchFor(name); patch.Body != nil {
			err, pause = write(patch), betweenWrites
		}
		if apierr.IsRefusal(err) {
			pause = afterRefusal
		}
		if err != nil {
			t.statuses.Add(name)
		}
		t.statuses.Finish(name, err != nil, pause)
	}
}

func (t *Tracker) statusPatchFor(name types.NamespacedName) StatusPatch {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.settingsFeedOf(config.PolicyResource, name.Namespace)
	if f == nil {
		return StatusPatch{}
	}
	return StatusPatch{name, f.query.Resource, t.statusPatch(name.Namespace, t.settings[name.Namespace].Policy(name.Name))}
}
