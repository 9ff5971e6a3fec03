package tracker

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// A watch that is catching up brings one old version after another, also while a worker checks.

func TestAFreshCopyIsNewsUnlessTheWatchHasBroughtThatVersion(t *testing.T) {
	for brought, news := range map[int]bool{1: true, 2: false} {
		inRig(t, "", func(t *testing.T, r *rig) {
			versions := []metav1.Object{
				r.job("child", time.Hour, nil), r.job("child", time.Hour, nil),
				r.job("child", time.Hour, map[string]string{marks.HoldAnnotation: "x"}),
			}
			r.feed.Update(versions[0])
			e := r.feed.kind.find("ns", "child")
			others, before := e.partition.others(nil), e.object
			r.feed.Update(versions[brought])
			expect.Equal(t, news, others.Correct(before, versions[2]))
		})
	}
}

func TestAClaimIsRefusedIfAGroupPushesItOutAfterTheGroupsWereRead(t *testing.T) {
	inRig(t, "rules: [{resources: [jobs], keepAtMost: 1}]", func(t *testing.T, r *rig) {
		newer := r.job("newer", time.Hour, nil)
		r.feed.Update(r.job("older", 2*time.Hour, nil))
		r.feed.Update(newer)
		claim := r.feed.kind.foreground.Next()
		r.feed.Update(r.job("newer", time.Hour, withTTL("never")))
		expect.Equal(t, 0, len(claim.UnprovenGroups(time.Second)))
		r.feed.Update(r.job("newer", time.Hour, nil))
		tracked, current := claim.Confirm(claim.Object)
		expect.Equal(t, false, current && tracked.Wanted)
	})
}
