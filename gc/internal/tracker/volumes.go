package tracker

import (
	"slices"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/gc/internal/feed"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

// VolumeFeed takes the PersistentVolumeClaims that have an owner, in one namespace or all, from an informer to the tracker.
// It is never retired, since what it keeps fits every config.
type VolumeFeed struct {
	feed.Life
	tracker *Tracker
	log     *zap.Logger

	claims map[types.NamespacedName]*slim.VolumeClaim
	up     bool
}

var _ informers.Handler[*slim.VolumeClaim] = (*VolumeFeed)(nil)

// NewVolumeFeed must be called once for each namespace that the kinds' feeds cover; "" stands for the whole cluster.
func (t *Tracker) NewVolumeFeed(namespace string) *VolumeFeed {
	t.mu.Lock()
	defer t.mu.Unlock()
	sizes := informers.SelectFields(slim.VolumeClaimPaths())
	query := informers.Query{Resource: informers.VolumeClaims(), Namespace: namespace, Fields: sizes}
	f := &VolumeFeed{Life: feed.NewLife(query), tracker: t, log: t.log, claims: map[types.NamespacedName]*slim.VolumeClaim{}}
	if namespace != "" {
		f.log = f.log.With(zap.String("namespace", namespace))
	}
	t.coverage.scopes[namespace] = &scope{volumes: f}
	t.coverage.update()
	return f
}

// Slim reduces a claim.
func (f *VolumeFeed) Slim(obj metav1.Object) (*slim.VolumeClaim, bool) {
	claim := slim.ReduceVolumeClaim(obj)
	return claim, claim != nil
}

// Replace applies a whole list, and gives up the lock as it goes. A claim that stays is never missing meanwhile.
func (f *VolumeFeed) Replace(claims []*slim.VolumeClaim) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	listed := sets.New[types.NamespacedName]()
	for _, claim := range claims {
		name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
		listed.Insert(name)
		f.set(name, claim)
		f.tracker.yield(verdictCost)
	}
	for name := range f.claims {
		if !listed.Has(name) {
			f.set(name, nil)
		}
		f.tracker.yield(verdictCost / 2)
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
	old := f.claims[name]
	if old != nil {
		delete(f.claims, name)
		t.index.removeVolume(old)
		t.reviewOwnersLater(old.Owners)
	}
	if claim == nil {
		return
	}
	f.claims[name] = claim
	if t.index.addVolume(claim); old == nil || !slices.Equal(old.Owners, claim.Owners) {
		t.reviewOwnersSoon(claim.Owners)
	}
}

// Health takes nil while changes are being followed, and otherwise the cause.
func (f *VolumeFeed) Health(err error) {
	f.tracker.mu.Lock()
	defer f.tracker.mu.Unlock()
	f.Failure.Log(f.log, "cannot watch PersistentVolumeClaims; what a default would delete with its claims is kept", err)
	f.up = err == nil
	f.tracker.coverage.update()
}
