package tracker

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// diary is a Witness that notes what it is told of runs.
type diary []string

func (*diary) Saw(witness.Sighting)             {}
func (*diary) ListedPods(string)                {}
func (d *diary) RunWent(went witness.Departure) { *d = append(*d, "went "+went.Identity.Name) }
func (d *diary) Forget(run types.UID)           { *d = append(*d, "forget "+string(run)) }

func (r *rig) childOf(owner, name string) *batchv1.Job {
	child := r.job(name, 0, nil)
	child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: owner, UID: types.UID(owner)}}
	return child
}

func TestTheWitnessTakesOverARunThatGoesUnsaved(t *testing.T) {
	for name, tc := range map[string]struct {
		before func(*testing.T, *rig)
		want   string
	}{
		"in the queue":     {func(*testing.T, *rig) {}, "went a"},
		"in a worker's":    {func(t *testing.T, r *rig) { r.saving(t, settleTime, "a") }, "went a"},
		"on a standby":     {func(_ *testing.T, r *rig) { r.SetLeader(false) }, "went a"},
		"once it is saved": {func(t *testing.T, r *rig) { r.saving(t, settleTime, "a").Finish(Result{Saved: true}) }, "forget a"},
		"with a late child": {func(t *testing.T, r *rig) {
			r.saving(t, settleTime, "a").Finish(Result{Saved: true})
			r.feed.Update(r.childOf("a", "late"))
		}, "went a"},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, archiving, func(t *testing.T, r *rig) {
				var told diary
				r.Runs.SetWitness(&told)
				job := r.job("a", 0, nil)
				r.feed.Update(job)
				tc.before(t, r)
				if r.feed.Delete(job); !slices.Equal(told, diary{tc.want}) {
					t.Errorf("it is told %q, want %q", told, tc.want)
				}
			})
		})
	}
}

func TestWhatComesDuringASaveIsSavedBeforeTheDelete(t *testing.T) {
	for name, come := range map[string]func(*rig){
		"a child":   func(r *rig) { r.feed.Update(r.childOf("a", "late")) },
		"a capture": func(r *rig) { r.Runs.Captured("a") },
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, archiving, func(t *testing.T, r *rig) {
				claim := r.savingADueJob(t)
				come(r)
				claim.Finish(Result{Saved: true})
				r.expect(t, 0)
				r.saving(t, time.Second, "a").Finish(Result{Saved: true})
				r.expect(t, 0, "a")
			})
		})
	}
}

func TestARecordThatOnlyAListHasShownIsComparedShortlyBeforeTheDelete(t *testing.T) {
	inRig(t, archiving, func(t *testing.T, r *rig) {
		r.feed.Update(r.job("a", 30*time.Minute, nil))
		r.feed.Update(r.childOf("a", "child"))
		claim := r.saving(t, settleTime, "a")
		_ = claim.MarkExisting(time.Time{}, func(found func(archive.Key)) error {
			found(archive.KeyOf(claim.Save.Identity))
			return nil
		})
		claim.Finish(Result{})
		r.expect(t, 30*time.Minute-soon-time.Second)
		r.saving(t, time.Second)
		r.expect(t, time.Hour)
		if claim = r.saving(t, time.Second, "a"); claim.Save.Lookup != ToCompare {
			t.Errorf("the claim has %+v", claim.Save)
		}
		claim.Finish(Result{Saved: true, Lacking: true})
		r.expect(t, 0, "a")
	})
}

func TestALogThatWasGivenUpDoesNotKeepAFieldParked(t *testing.T) {
	inRig(t, "rules: [{resources: [jobs], archive: true}]", func(t *testing.T, r *rig) {
		r.feed.Update(r.job("a", 0, map[string]string{marks.ParkedTTLAnnotation: "7200"}))
		r.saving(t, settleTime, "a").Finish(Result{Saved: true, Lacking: true})
		if r.saving(t, time.Minute); len(r.drain(r.Patches)) != 1 {
			t.Error("its field is not restored")
		}
	})
}

func TestARunWithPartsIsSavedThoughTheSelectedPodIsGone(t *testing.T) {
	inRig(t, "rules: [{resources: [jobs], ttl: 1h}, {resources: [pods], archive: true}]", func(t *testing.T, r *rig) {
		r.feed.Update(r.job("a", 0, nil))
		r.saving(t, time.Second)
		r.Runs.Captured("a")
		r.expect(t, 2*time.Hour)
		r.saving(t, 0, "a")
	})
}

func TestThePartsOfARunThatDoesNotMatchInTheEndMakeNoRecord(t *testing.T) {
	inRig(t, "rules: [{resources: [jobs], when: condition('Failed'), archive: true}]", func(t *testing.T, r *rig) {
		job := r.job("a", 0, nil)
		r.feed.Update(job)
		r.Runs.Captured("a")
		r.saving(t, time.Second)
		if r.Runs.mayBeSaved(r.index.byUID.Get("a")) {
			t.Error("its parts are kept")
		}
		job.Status.Conditions = nil
		if r.feed.Update(job); !r.Runs.mayBeSaved(r.index.byUID.Get("a")) {
			t.Error("its parts are not kept while it runs")
		}
	})
}
