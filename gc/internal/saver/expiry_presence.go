package saver

import (
	"context"
	"fmt"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/informers"
)

// expiryReadsPerSecond bounds what a round asks of the API server.
const expiryReadsPerSecond = 100

// presence tells one round of the expiry what still exists. The tracker is believed when it has an object.
// That one is gone takes a fresh GET, since a watch can be silent, and since an object that runs again is not tracked.
type presence struct {
	tracker *tracker.Tracker
	client  *informers.Client
	limiter *rate.Limiter
	// unwatched has what discovery has said of each resource that is not watched.
	unwatched map[string]discovered
}

type discovered struct {
	api    informers.Resource
	served bool
	err    error
}

func newPresence(t *tracker.Tracker, client *informers.Client) *presence {
	return &presence{tracker: t, client: client, limiter: rate.NewLimiter(expiryReadsPerSecond, 1), unwatched: map[string]discovered{}}
}

func (p *presence) Covers(namespace string) bool { return p.tracker.WorksIn(namespace) }

func (p *presence) HasNamespace(ctx context.Context, scope record.Scope) (bool, error) {
	if scope.Namespace == "" || p.tracker.NamespaceUID(scope.Namespace) == scope.UID {
		return true, nil
	}
	return p.exists(ctx, informers.Namespaces(), archive.Subject{Name: scope.Namespace, UID: scope.UID})
}

func (p *presence) HasObject(ctx context.Context, object archive.Subject) (bool, error) {
	switch known, api := p.tracker.PresenceOf(object.Resource, object.Namespace, types.UID(object.UID)); {
	case known == tracker.Present:
		return true, nil
	case known == tracker.Doubtful:
		return false, fmt.Errorf("the watch of %s is down", object.Resource)
	case known == tracker.Unwatched:
		return p.hasUnwatched(ctx, object)
	case object.Name == "": // Its record cannot be read, and there is no name to ask for.
		return false, nil
	default:
		return p.exists(ctx, api, object)
	}
}

// hasUnwatched takes the store's note for the answer where the daemon cannot look, as when its right went with its rule.
func (p *presence) hasUnwatched(ctx context.Context, object archive.Subject) (bool, error) {
	resource := p.discover(ctx, object.Resource)
	switch {
	case resource.err != nil || !resource.served:
		return false, resource.err
	case object.Name == "" && object.Noted:
		return false, nil
	case object.Name == "":
		return false, fmt.Errorf("a record of %s cannot be read, and they are not watched", object.Resource)
	}
	exists, err := p.exists(ctx, resource.api, object)
	if apierrors.IsForbidden(err) && object.Noted {
		return false, nil
	}
	return exists, err
}

func (p *presence) discover(ctx context.Context, resource string) discovered {
	found, known := p.unwatched[resource]
	if !known {
		var served *informers.Served
		if served, found.err = p.client.Discover(ctx, []string{schema.ParseGroupResource(resource).Group}); found.err == nil {
			found.api, found.served, found.err = served.Find(resource)
		}
		p.unwatched[resource] = found
	}
	return found
}

func (p *presence) exists(ctx context.Context, api informers.Resource, object archive.Subject) (bool, error) {
	if err := p.limiter.Wait(ctx); err != nil {
		return false, err
	}
	found, _, err := p.client.Get(ctx, api, object.Namespace, object.Name)
	if err != nil {
		return false, informers.IgnoreGone(err)
	}
	return string(found.GetUID()) == object.UID, nil
}
