package watches

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

const namespacePollInterval = time.Second

// followNamespaces watches them all, or polls those that the daemon is limited to.
func (w *Watches) followNamespaces(ctx context.Context) {
	if len(w.Namespaces) == 0 {
		feed := &namespaceFeed{watches: w, known: sets.New[string]()}
		informers.Follow(ctx, w.Client, informers.Query{Resource: informers.Namespaces()}, feed)
		return
	}
	var firstReads sync.WaitGroup
	firstReads.Add(len(w.Namespaces))
	for _, name := range w.Namespaces {
		w.running.Go(func() { w.pollNamespace(ctx, name, sync.OnceFunc(firstReads.Done)) })
	}
	firstReads.Wait()
	if ctx.Err() == nil {
		w.Tracker.Teams.SetNamespacesRead()
	}
}

// pollNamespace serves --namespace: a Role can get its own Namespace, but not watch it.
func (w *Watches) pollNamespace(ctx context.Context, name string, polled func()) {
	defer polled()
	log := w.Logger.With(zap.String("namespace", name))
	var failure apierr.Lasting
	for {
		obj, _, err := w.Client.Get(ctx, informers.Namespaces(), "", name)
		if ctx.Err() != nil {
			return
		}
		failure.Log(log, "cannot read a Namespace, so nothing in it is deleted", err)
		if err == nil {
			w.setNamespace(slimNamespace(obj))
		} else {
			w.Tracker.Teams.ForgetNamespace(name)
		}
		polled()
		if !timers.Sleep(ctx, namespacePollInterval) {
			return
		}
	}
}

type namedNamespace struct {
	name string
	slim *team.Namespace
}

func slimNamespace(obj metav1.Object) namedNamespace {
	return namedNamespace{obj.GetName(), team.SlimNamespace(obj)}
}

func (w *Watches) setNamespace(ns namedNamespace) {
	if w.Tracker.Teams.SetNamespace(ns.name, ns.slim) {
		w.NamespaceChanged(ns.name)
	}
}

// namespaceFeed keeps what it knows while its watch is down, since workers read afresh anyway.
type namespaceFeed struct {
	watches *Watches
	known   sets.Set[string]
	failure apierr.Lasting
}

func (f *namespaceFeed) Slim(obj metav1.Object) (namedNamespace, bool) {
	return slimNamespace(obj), true
}

func (f *namespaceFeed) Replace(all []namedNamespace) {
	missing := f.known.Clone()
	for _, ns := range all {
		missing.Delete(ns.name)
		f.set(ns)
	}
	for name := range missing {
		f.forget(name)
	}
	f.watches.Tracker.Teams.SetNamespacesRead()
}

func (f *namespaceFeed) Update(obj metav1.Object) { f.set(slimNamespace(obj)) }

func (f *namespaceFeed) Delete(obj metav1.Object) { f.forget(obj.GetName()) }

func (f *namespaceFeed) Health(err error) {
	f.failure.Log(f.watches.Logger, "cannot watch Namespaces; nothing is deleted in one that cannot be read", err)
}

func (f *namespaceFeed) set(ns namedNamespace) {
	f.known.Insert(ns.name)
	f.watches.setNamespace(ns)
}

func (f *namespaceFeed) forget(name string) {
	f.known.Delete(name)
	f.watches.Tracker.Teams.ForgetNamespace(name)
	f.watches.Metrics.ForgetNamespace(name)
}
