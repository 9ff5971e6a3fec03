package tracker

import (
	"cmp"
	"slices"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// VolumeFeed takes the PersistentVolumeClaims that have an owner, in one namespace or all, from an informer to the tracker.
// It lasts as long as the tracker, since its records fit every config.
type VolumeFeed struct {
	tracker *Tracker
	scope   string
	log     *zap.Logger

	claims  map[types.NamespacedName]*slim.VolumeClaim
	up      bool
	failure apierr.Lasting

	// These two are about all the feeds of its scope. See followingChanged.
	unfollowed verdict.Unfollowed
	anyFailing bool
}

var _ informers.Handler[*slim.VolumeClaim] = (*VolumeFeed)(nil)

// NewVolumeFeed must be called once for each namespace that the kinds' feeds cover; "" stands for the whole cluster.
func (t *Tracker) NewVolumeFeed(scope string) *VolumeFeed {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := &VolumeFeed{tracker: t, scope: scope, log: t.log, claims: map[types.NamespacedName]*slim.VolumeClaim{}}
	if scope != "" {
		f.log = f.log.With(zap.String("namespace", scope))
	}
	t.volumeFeeds[scope] = f
	t.followingChanged()
	return f
}

func (t *Tracker) volumeFeedOf(namespace string) *VolumeFeed {
	return cmp.Or(t.volumeFeeds[""], t.volumeFeeds[namespace])
}

// volumesState is about all the feeds together.
func (t *Tracker) volumesState() (loading, failing bool) {
	for _, f := range t.volumeFeeds {
		loading, failing = loading || !f.up && !f.failure.Failing(), failing || f.failure.Failing()
	}
	return loading, failing
}

// Query is what the feed is to be given.
func (f *VolumeFeed) Query() informers.Query {
	sizes := informers.SelectFields(slim.VolumeClaimPaths())
	return informers.Query{Resource: informers.VolumeClaims(), Namespace: f.scope, Fields: sizes}
}

// Slim reduces a claim.
func (f *VolumeFeed) Slim(obj metav1.Object) (*slim.VolumeClaim, bool) {
	claim := slim.ReduceVolumeClaim(obj)
	return claim, claim != nil
}

// Replace applies a whole list.
func (f *VolumeFeed) Replace(claims []*slim.VolumeClaim) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	for name := range f.claims {
		f.set(name, nil)
	}
	for _, claim := range claims {
		f.set(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, claim)
	}
}

// Update applies a new or changed claim.
func (f *VolumeFeed) Update(obj metav1.Object) { f.apply(obj, slim.ReduceVolumeClaim(obj)) }

// Delete forgets a claim.
func (f *VolumeFeed) Delete(obj metav1.Object) { f.apply(obj, nil) }

func (f *VolumeFeed) apply(obj metav1.Object, claim *slim.VolumeClaim) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	f.set(types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, claim)
}

// set takes nil for a claim that is not to be kept.
func (f *VolumeFeed) set(name types.NamespacedName, claim *slim.VolumeClaim) {
	t := f.tracker
	if old := f.claims[name]; old != nil {
		delete(f.claims, name)
		for _, owner := range old.Owners {
			t.volumesOf[owner] = slices.DeleteFunc(t.volumesOf[owner], func(other *slim.VolumeClaim) bool { return other == old })
			if len(t.volumesOf[owner]) == 0 {
				delete(t.volumesOf, owner)
			}
		}
		t.reviewOwnersSoon(old.Owners)
	}
	if claim != nil {
		f.claims[name] = claim
		for _, owner := range claim.Owners {
			t.volumesOf[owner] = append(t.volumesOf[owner], claim)
		}
		t.reviewOwnersSoon(claim.Owners)
	}
}

// Health takes nil while changes are being followed, and otherwise the cause.
func (f *VolumeFeed) Health(err error) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	f.failure.Log(f.log, "cannot watch PersistentVolumeClaims; what a default would delete with its claims is kept", err)
	f.up = err == nil
	f.tracker.followingChanged()
}
