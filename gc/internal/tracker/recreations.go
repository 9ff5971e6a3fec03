package tracker

import (
	"hash/maphash"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
)

const (
	recreationWindow = 10 * time.Minute
	// rememberedNames bounds the memory at about 1 MB. A large drain pushes out older names.
	rememberedNames = 5000
)

// recreations notices a name that comes back each time it is deleted, as under Crossplane or
// Terraform, which leave no mark that a guard could see.
type recreations struct {
	seed    maphash.Seed
	deleted *lru.Cache // of *deletedName, by a hash of the name
}

type deletedName struct {
	deletedAt time.Time // by the API server's clock; zero once the name is back
	uid       types.UID // the latest object of that name
	returns   int       // in a row
}

func newRecreations() *recreations {
	return &recreations{seed: maphash.MakeSeed(), deleted: lru.New(rememberedNames)}
}

// key tells apart the Pods of two runs, since a podTTL is not why a new run has a Pod of the same name.
func (r *recreations) key(object *slim.Object) uint64 {
	var run types.UID
	if object.Facts().Guards.ChildOf != "" {
		run = object.Owner()
	}
	return maphash.Comparable(r.seed, [...]string{object.Resource(), object.Namespace(), object.Name(), string(run)})
}

// deleting must come before the DELETE, since the next object can be seen before the reply.
func (r *recreations) deleting(object *slim.Object, serverNow time.Time) {
	if object.IsHook() {
		return
	}
	key, next := r.key(object), &deletedName{deletedAt: serverNow, uid: object.UID()}
	if last, found := r.deleted.Get(key); found && last.(*deletedName).uid == object.UID() {
		next.returns = last.(*deletedName).returns
	}
	r.deleted.Add(key, next)
}

// cameBackAgain is true once for an object whose name has returned at least twice running.
func (r *recreations) cameBackAgain(object *slim.Object, created time.Time) bool {
	value, found := r.deleted.Get(r.key(object))
	if !found {
		return false
	}
	last := value.(*deletedName)
	if last.uid == object.UID() || last.deletedAt.IsZero() {
		return false
	}
	returns := 0
	if created.Sub(last.deletedAt) <= recreationWindow {
		returns = last.returns + 1
	}
	*last = deletedName{uid: object.UID(), returns: returns}
	return returns >= 2
}

func recreatedWarning(object *slim.Object) marks.Warning {
	return marks.Warning{
		Reason: "Recreated",
		Message: "this name keeps coming back soon after ttlgc deletes it, so each deletion may run the work again; " +
			"if that is not meant, keep it with `" + object.HoldCommand() + "`",
	}
}
