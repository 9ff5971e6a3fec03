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
		job.UID = types.UID(fmt.Sprint(i))
		object := slim.Reduce(cfg, cfg.Kinds()[0], job)
		if first, again := r.cameBackAgain(object, now), r.cameBackAgain(object, now); first != step.want || again {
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

func TestAPodHasComeBackOnlyUnderTheSameOwner(t *testing.T) {
	cfg, r := config.Default(), newRecreations()
	for i, step := range []struct {
		owner string
		want  bool
	}{{"a", false}, {"b", false}, {"c", false}, {"c", false}, {"c", true}} {
		pod := podOf("driver", step.owner)
		pod.UID = types.UID(fmt.Sprint(i))
		object := slim.Reduce(cfg, cfg.Kinds().Of("pods")[0], pod)
		if got := r.cameBackAgain(object, time.Unix(1e9, 0)); got != step.want {
			t.Errorf("Pod %d: %t", i, got)
		}
		r.deleting(object, time.Unix(1e9, 0))
	}
}
