package workqueue

import (
	"math/rand/v2"
	"testing"
)

func TestPagesBehaveLikeASliceAndGiveMemoryBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var paged pages[int]
	var plain []int
	for range 200 {
		length := max(0, random.IntN(5)*pageSize+random.IntN(5)-2) // It ends near the edge of a page.
		for len(plain) < length {
			plain = append(plain, random.Int())
			paged.push(plain[len(plain)-1])
			i, j := random.IntN(len(plain)), len(plain)-1
			plain[i], plain[j] = plain[j], plain[i]
			paged.swap(i, j)
		}
		for ; len(plain) > length; plain = plain[:len(plain)-1] {
			if got, want := paged.pop(), plain[len(plain)-1]; got != want {
				t.Fatalf("item %d is %d, not %d", len(plain), got, want)
			}
		}
		if paged.length != length || len(paged.all) > length/pageSize+1 {
			t.Fatalf("%d items count as %d, and have %d pages", length, paged.length, len(paged.all))
		}
	}
}
