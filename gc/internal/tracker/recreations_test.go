package tracker

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/slim"
)

func TestANameMustComeBackSoonAndTwiceRunning(t *testing.T) {
	cfg, r, now := config.Default(), newRecreations(), time.Unix(1e9, 0)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate"}}
	for i, step := range []struct {
		gap  time.Duration
		want bool
	}{{time.Second, false}, {11 * time.Minute, false}, {time.Second, false}, {10 * time.Minute, true}, {0, true}, {time.Hour, false}} {
		r.deleting(slim.Reduce(cfg, cfg.Kinds()[0], job), now)
		now = now.Add(step.gap)
		job.UID, job.CreationTimestamp = types.UID(fmt.Sprint(i)), metav1.NewTime(now)
		if first, again := r.cameBackAgain("jobs.batch", job), r.cameBackAgain("jobs.batch", job); first != step.want || again {
			t.Errorf("return %d, after %s: %t and then %t", i+1, step.gap, first, again)
		}
	}
	for i := range 2 * rememberedNames {
		job.Name = fmt.Sprint(i)
		r.deleting(slim.Reduce(cfg, cfg.Kinds()[0], job), now)
	}
	if r.deleted.Len() != rememberedNames {
		t.Errorf("%d names are remembered", r.deleted.Len())
	}
}
