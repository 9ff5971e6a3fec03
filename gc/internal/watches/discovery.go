package watches

import (
	"context"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/team/teamapi"
	"github.com/ttlgc/ttlgc/informers"
)

// discoveryInterval bounds how long a new, upgraded or removed CRD goes unnoticed.
// Polling needs no right on CRDs, and also covers aggregated APIs.
const discoveryInterval = 4 * time.Second

// followDiscovery reconciles the informers with what the cluster serves, until ctx ends.
func (w *Watches) followDiscovery(ctx context.Context) {
	var failure apierr.Lasting
	expected := w.expectedAtFirst()
	for {
		cfg := w.Tracker.Judge().Config
		served, err := w.Client.Discover(ctx, cfg.Groups())
		if err == nil {
			expected = w.confirmAbsences(ctx, cfg, served, expected)
		}
		if ctx.Err() != nil {
			return
		}
		failure.Log(w.Logger, "API discovery failed; known kinds go on", err)
		if err == nil {
			w.setServed(ctx, served)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.rediscover:
		case <-time.After(discoveryInterval):
		}
	}
}

// expectedAtFirst lists the policies and schedulers. They can carry a hold, so they count as served until they are known not to be.
func (w *Watches) expectedAtFirst() (resources []informers.Resource) {
	for _, source := range team.Sources(kinds.Schedulers()) {
		if !w.omits(source) {
			resources = append(resources, teamapi.Expected(source))
		}
	}
	return resources
}

func (w *Watches) omits(source team.Source) bool {
	return slices.Contains(w.OmittedSchedulers, source.Resource())
}

// confirmAbsences corrects a discovery that lacks an expected resource, since dropping that would
// make its holds invisible. It returns those to expect in the next one.
func (w *Watches) confirmAbsences(ctx context.Context, cfg *config.Config, served *informers.Served,
	expected []informers.Resource) (next []informers.Resource) {
	wanted := cfg.Kinds().Resources()
	for _, source := range team.Sources(kinds.Schedulers()) {
		wanted = append(wanted, source.Resource())
	}
	for _, resource := range expected {
		name := resource.GroupResource().String()
		if slices.Contains(wanted, name) && !w.Client.ConfirmAbsent(ctx, served, resource, w.scopes()[0]) &&
			len(served.Versions(name)) == 0 {
			next = append(next, resource)
		}
	}
	for _, name := range wanted {
		if resource, listed, _ := served.Find(name); listed {
			next = append(next, resource)
		}
	}
	return next
}

func (w *Watches) setServed(ctx context.Context, served *informers.Served) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lifetime, w.served = ctx, served
	w.reconcile()
}
