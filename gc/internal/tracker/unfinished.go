package tracker

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/metrics"
)

// unfinishedSince is in Unix seconds, and 0 for all but a top-level run that has yet to finish. Pods are left out, since the watch
// does not bring those that run.
func unfinishedSince(object *slim.Object, obj metav1.Object) int64 {
	if object.Outcome() != "" || object.Problem() != "" || object.Terminating() || object.Resource() == kinds.PodResource ||
		object.Facts().Guards.ChildOf != "" || kinds.NeverEnds(obj) {
		return 0
	}
	return max(0, kinds.UnfinishedSince(obj).Unix())
}

func (f *Feed) noteUnfinished(uid types.UID, since int64) {
	if since == 0 {
		delete(f.unfinished, uid)
	} else {
		f.unfinished[uid] = since
	}
}

// unfinished is nil until the kind has been listed, since a zero would say that all is well.
func (k *Kind) unfinished(now time.Time) *metrics.Unfinished {
	if k.resource == kinds.PodResource || !k.listed() {
		return nil
	}
	sum := &metrics.Unfinished{}
	for _, f := range k.feeds {
		for _, since := range f.unfinished {
			k.tracker.yield(lookCost)
			age := now.Sub(time.Unix(since, 0))
			if sum.Oldest = max(sum.Oldest, age); age > kinds.StuckUnfinished {
				sum.Stuck++
			}
		}
	}
	return sum
}
