package ranking

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
)

var defaults = config.Default()

func newMember(name string, finishedMicros int64) *slim.Object {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}}
	member := slim.Reduce(defaults, kinds.BuiltIn().Of(kinds.JobResource)[0], job)
	member.FinishedMicros = finishedMicros
	return member
}

func TestRankingAgreesWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, keep := range []int{1, 3, 40} {
		ranked, newest := NewRanking(Group{Keep: keep}), map[*slim.Object]bool{}
		var members []*slim.Object
		for step := range 1500 {
			var subject, moved *slim.Object
			if len(members) > 0 && random.IntN(100) < 47 {
				i := random.IntN(len(members))
				subject, members = members[i], slices.Delete(slices.Clone(members), i, i+1)
				moved = ranked.Remove(subject)
			} else {
				subject = newMember(fmt.Sprint(step), random.Int64N(20))
				members, moved = append(members, subject), ranked.Add(subject)
			}
			slices.SortFunc(members, func(a, b *slim.Object) int { return map[bool]int{true: 1, false: -1}[olderThan(a, b)] })
			if want := len(members) - keep - 1; want < 0 && ranked.overflow != nil || want >= 0 && ranked.overflow != members[want] {
				t.Fatalf("keep %d, step %d: the member that pushed out the oldest is not %+v", keep, step, ranked.overflow)
			}
			for i, member := range members {
				if ranked.Newest(member) != (i < keep) {
					t.Fatalf("keep %d, step %d: wrong answer for place %d", keep, step, i)
				}
				if changed := newest[member] != (i < keep); member != subject && changed != (member == moved) {
					t.Fatalf("keep %d, step %d: slot %d changed: %t, but was reported: %t", keep, step, i, changed, member == moved)
				}
				newest[member] = i < keep
			}
		}
	}
}

func BenchmarkRanking(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			ranked, members := NewRanking(Group{Keep: size / 2}), make([]*slim.Object, size)
			for i := range members {
				members[i] = newMember("", int64(i))
				ranked.Add(members[i])
			}
			for i := 0; b.Loop(); i++ {
				ranked.Remove(members[i*7919%size])
				ranked.Add(members[i*7919%size])
			}
		})
	}
}
