package gc

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

// reading is an object, its Namespace, and the policies and scheduler that apply to it, as the API server has them now.
type reading struct {
	record    *slim.Object // nil if the object is gone
	namespace *team.Namespace
	askedAt   time.Time // for the object, by the monotonic clock
	serverNow time.Time // zero if the reply had no Date header
	doubt     error     // why a policy or the scheduler could not be read, which keeps the object
	// othersChanged says that the tracker had missed a change of a descendant, or of a newer member of its groups.
	othersChanged bool
}

// now is the earlier of two clocks, so that neither alone can make anything early.
func (r reading) now(local time.Time) time.Time {
	if !r.serverNow.IsZero() && r.serverNow.Before(local) {
		return r.serverNow
	}
	return local
}

// readFresh reads all of them side by side. It does for an edit that can only keep the object.
func (c *Collector) readFresh(ctx context.Context, claim *tracker.Claim) (reading, error) {
	obj, fresh, err := c.readObject(ctx, claim)
	if obj == nil {
		return reading{}, err
	}
	return c.readSurroundings(ctx, claim, obj, fresh)
}

// slowestAnswer is Kubernetes' own objective for reading one object. A slower answer may be out of date when it comes.
const slowestAnswer = time.Second

// readForDelete is readFresh, and also reads the other tracked objects that the verdict rests on, and the stop button.
// What no precondition can cover comes last, so that however long the rest took, none of it is older at the DELETE
// than sharedReadLifetime and slowestAnswer together.
func (c *Collector) readForDelete(ctx context.Context, claim *tracker.Claim) (reading, error) {
	const attempts = 3
	for range attempts {
		c.startSettingsRead(ctx)
		obj, fresh, err := c.readObject(ctx, claim)
		if obj == nil {
			return reading{}, err
		}
		if fresh.serverNow.IsZero() {
			return reading{}, errors.New("the API server's reply has no Date header to check the clock against")
		}
		if fresh.othersChanged, err = c.rereadOthers(ctx, claim); err != nil {
			return reading{}, err
		}
		asked, readButton := time.Now(), c.startSettingsRead(ctx)
		if fresh, err = c.readSurroundings(ctx, claim, obj, fresh); err != nil {
			return reading{}, err
		}
		if _, err := readButton(); err != nil {
			return reading{}, fmt.Errorf("reading the stop button: %w", err)
		}
		if keptAnyway := fresh.doubt != nil; keptAnyway || time.Since(asked) <= slowestAnswer {
			return fresh, nil
		}
	}
	return reading{}, fmt.Errorf("reading the stop button and all that may hold it takes over %s: %w",
		slowestAnswer, context.DeadlineExceeded)
}

// readObject returns nil for one that is gone. It gives the shared reads a head start.
func (c *Collector) readObject(ctx context.Context, claim *tracker.Claim) (metav1.Object, reading, error) {
	c.startNamespaceRead(ctx, claim.Record.Namespace())
	c.startTeamRead(ctx, claim)
	askedAt := time.Now()
	obj, serverNow, err := c.client.Get(ctx, claim.API, claim.Record.Namespace(), claim.Record.Name)
	return obj, reading{askedAt: askedAt, serverNow: serverNow}, ignoreGone(err)
}

// readSurroundings completes a reading. The shared reads begin anew if they have gone stale since their head start.
func (c *Collector) readSurroundings(ctx context.Context, claim *tracker.Claim, obj metav1.Object, fresh reading) (reading, error) {
	readTeam := c.startTeamRead(ctx, claim)
	namespace, err := c.startNamespaceRead(ctx, claim.Record.Namespace())()
	if err != nil {
		return reading{}, fmt.Errorf("reading its Namespace: %w", err)
	}
	settings, doubt := readTeam()
	fresh.record, fresh.namespace, fresh.doubt = claim.Slim(obj, settings), namespace.With(settings), doubt
	return fresh, nil
}

func (c *Collector) startNamespaceRead(ctx context.Context, name string) func() (*team.Namespace, error) {
	return c.namespaceReads.start(name, func() (*team.Namespace, error) {
		if name == "" {
			return nil, nil
		}
		obj, _, err := c.client.Get(ctx, informers.Namespaces(), "", name)
		if err != nil {
			return nil, err
		}
		return team.SlimNamespace(obj), nil
	})
}

func (c *Collector) startSettingsRead(ctx context.Context) func() (struct{}, error) {
	return c.settingsReads.start(struct{}{}, func() (none struct{}, err error) {
		if c.options.ConfigSource != nil {
			err = c.options.ConfigSource.Refresh(ctx)
		}
		return none, err
	})
}
