package teams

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
	Policy informers.Ref
	Body   []byte
}

// WriteStatuses passes each patch that is needed to write, by namespace in turn, until ctx ends.
func (in Inputs) WriteStatuses(ctx context.Context, write func(StatusPatch) error) {
	const (
		// Two releases in charge of one namespace could otherwise overwrite each other without pause.
		betweenWrites = 250 * time.Millisecond
		afterRefusal  = 30 * time.Second
	)
	queue := in.store.Notices.staleStatuses
	defer context.AfterFunc(ctx, queue.ShutDown)()
	for name, shutDown := queue.Get(); !shutDown; name, shutDown = queue.Get() {
		var err error
		pause := time.Duration(0)
		if patch := in.statusPatchFor(name); patch.Body != nil {
			err, pause = write(patch), betweenWrites
		}
		if apierr.IsRefusal(err) {
			pause = afterRefusal
		}
		if err != nil {
			queue.Add(name)
		}
		queue.Finish(name, err != nil, pause)
	}
}

func (in Inputs) statusPatchFor(name types.NamespacedName) StatusPatch {
	in.lock.Lock()
	defer in.lock.Unlock()
	s := in.store
	f := s.feedOf(config.PolicyResource, name.Namespace)
	if f == nil {
		return StatusPatch{}
	}
	policy := informers.Ref{Resource: f.Query().Resource, Namespace: name.Namespace, Name: name.Name}
	return StatusPatch{policy, s.Notices.statusPatch(name.Namespace, s.rules[name.Namespace].Policy(name.Name))}
}

// statusPatch returns nil if there is nothing to write.
func (n *Notices) statusPatch(namespace string, p *config.RetentionPolicy) []byte {
	if !n.tracker.Leader() || n.tracker.DryRun() || p == nil {
		return nil
	}
	waiting := grace.WaitingForPolicy(n.waits[namespace], p)
	return feedback.StatusPatch(n.tracker.Judge().Config, namespace, n.store.rules[namespace], p, waiting, n.store.options.Clock.Now())
}
