// Package fresh makes the fresh GET that precedes each write. It reads from the API server's storage a claimed object
// and all else that its verdict rests on, since the tracker's copies come from watches, which can lag or go silent.
package fresh

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

// slowestAnswer is Kubernetes' own objective for reading one object. A slower answer may be out of date when it comes.
const slowestAnswer = time.Second

// Reader is safe for concurrent use. What many objects have in common is read once for all the workers that need it.
type Reader struct {
	client        *informers.Client
	refreshConfig func(context.Context) error

	config     sharedReads[struct{}, struct{}]
	namespaces sharedReads[string, *team.Namespace]
	policies   sharedReads[string, []team.Item]
	schedulers sharedReads[schedulerName, team.Item]
	groups     sharedChecks[ranking.Group]
	owners     sharedChecks[types.UID]
}

// NewReader takes the function that reads the config and the stop button, and puts any change in force.
func NewReader(client *informers.Client, refreshConfig func(context.Context) error) *Reader {
	return &Reader{client: client, refreshConfig: refreshConfig}
}

// Reading is an object, its Namespace, and the policies and scheduler that apply to it, as the API server has them now.
type Reading struct {
	Object    *slim.Object  // nil if the object is gone
	Decoded   metav1.Object // what Object was made from
	Namespace *team.Namespace
	AskedAt   time.Time // when the object was asked for, by the monotonic clock
	ServerNow time.Time // zero if the reply had no Date header
	Doubt     error     // why a policy or the scheduler could not be read, which keeps the object
	// OthersChanged says that the tracker had missed a change of a descendant, of an owner, or of a newer member of its groups.
	OthersChanged bool
}

// Now is the earlier of the server's clock and ours, so that neither alone can make anything early.
func (r Reading) Now(local time.Time) time.Time {
	if !r.ServerNow.IsZero() && r.ServerNow.Before(local) {
		return r.ServerNow
	}
	return local
}

// ForDelete reads the object, the other tracked objects that its verdict rests on, its Namespace with the rules in it,
// and the stop button. What no precondition can cover comes last, so that however long the rest took, none of it is
// older at the DELETE than sharedReadLifetime and slowestAnswer together.
func (r *Reader) ForDelete(ctx context.Context, claim *tracker.Claim) (Reading, error) {
	const attempts = 3
	for range attempts {
		r.startConfig(ctx)
		reading, err := r.readObject(ctx, claim)
		if reading.Decoded == nil {
			return Reading{}, err
		}
		if reading.ServerNow.IsZero() {
			return Reading{}, errors.New("the API server's reply has no Date header to check the clock against")
		}
		if reading.OthersChanged, err = r.readOthers(ctx, claim); err != nil {
			return Reading{}, err
		}
		asked, awaitConfig, awaitOwners := time.Now(), r.startConfig(ctx), r.startOwners(ctx, claim)
		if reading, err = r.addNamespace(ctx, claim, reading); err != nil {
			return Reading{}, err
		}
		ownersChanged, err := awaitOwners()
		if err != nil {
			return Reading{}, fmt.Errorf("reading its owners: %w", err)
		}
		reading.OthersChanged = reading.OthersChanged || ownersChanged
		if _, err := awaitConfig(); err != nil {
			return Reading{}, fmt.Errorf("reading the stop button: %w", err)
		}
		if reading.Doubt != nil || time.Since(asked) <= slowestAnswer {
			return reading, nil //nolint:nilerr // A doubt is no failure: it keeps the object, however slow the reads were.
		}
	}
	return Reading{}, fmt.Errorf("reading the stop button and all that may hold it takes over %s: %w",
		slowestAnswer, context.DeadlineExceeded)
}

// ForProtecting reads only the object and its Namespace with the rules in it. That will do for an edit that can only keep the object.
func (r *Reader) ForProtecting(ctx context.Context, claim *tracker.Claim) (Reading, error) {
	reading, err := r.readObject(ctx, claim)
	if reading.Decoded == nil {
		return Reading{}, err
	}
	return r.addNamespace(ctx, claim, reading)
}

// RefreshConfig succeeds if a read of the config and the stop button that began within the last second has.
func (r *Reader) RefreshConfig(ctx context.Context) error {
	_, err := r.startConfig(ctx)()
	return err
}

// StartNamespace begins to read a Namespace, and returns the function that waits for it. That gives nil for the name "".
func (r *Reader) StartNamespace(ctx context.Context, name string) func() (*team.Namespace, error) {
	return r.namespaces.start(name, func() (*team.Namespace, error) {
		if name == "" {
			return nil, nil
		}
		obj, _, err := r.client.Get(ctx, informers.Namespaces(), "", name)
		if err != nil {
			return nil, err
		}
		return team.SlimNamespace(obj), nil
	})
}

// NamespaceChanged ends the sharing of a read that the watch has overtaken.
func (r *Reader) NamespaceChanged(name string) { r.namespaces.forget(name) }

// readObject leaves Decoded nil for one that is gone. It gives the shared reads a head start.
func (r *Reader) readObject(ctx context.Context, claim *tracker.Claim) (Reading, error) {
	r.StartNamespace(ctx, claim.Object.Namespace())
	r.startRules(ctx, claim)
	askedAt := time.Now()
	obj, serverNow, err := r.client.Get(ctx, claim.API, claim.Object.Namespace(), claim.Object.Name())
	return Reading{Decoded: obj, AskedAt: askedAt, ServerNow: serverNow}, informers.IgnoreGone(err)
}

// addNamespace completes a reading. The shared reads begin anew if they have gone stale since their head start.
func (r *Reader) addNamespace(ctx context.Context, claim *tracker.Claim, reading Reading) (Reading, error) {
	awaitRules := r.startRules(ctx, claim)
	namespace, err := r.StartNamespace(ctx, claim.Object.Namespace())()
	if err != nil {
		return Reading{}, fmt.Errorf("reading its Namespace: %w", err)
	}
	rules, doubt := awaitRules()
	reading.Object, reading.Namespace, reading.Doubt = claim.Slim(reading.Decoded, rules), namespace.With(rules), doubt
	return reading, nil
}

func (r *Reader) startConfig(ctx context.Context) func() (struct{}, error) {
	return r.config.start(struct{}{}, func() (struct{}, error) { return struct{}{}, r.refreshConfig(ctx) })
}
