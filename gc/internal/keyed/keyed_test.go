package keyed

import (
	"math/rand/v2"
	"testing"
)

func TestASetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, keys := range []int{3, 7, 14, 100, 1000} {
		set, want := New(func(item *int) int { return *item }), map[int]*int{}
		for step := range 40_000 {
			key, filling := random.IntN(keys), step/10_000%2 == 0
			if random.IntN(20) > 0 == filling {
				want[key] = &key
				set.Put(&key)
			} else {
				delete(want, key)
				set.Delete(key)
			}
			if other := random.IntN(keys); set.Get(key) != want[key] || set.Get(other) != want[other] || set.Len() != len(want) {
				t.Fatalf("%d keys, step %d: it differs at %d or %d, or in its length", keys, step, key, other)
			}
		}
		all := set.All()
		for _, item := range all {
			delete(want, *item)
			set.Delete(*item)
		}
		if len(want) > 0 || set.Len() > 0 || len(set.items) > 2*fewestSlots {
			t.Errorf("%d keys: All missed %d, and %d items remain in %d slots", keys, len(want), set.Len(), len(set.items))
		}
	}
}
