package tracker

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/fixtures"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/team/teamapi"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const archiving = "rules: [{resources: [jobs], ttl: 1h, archive: true}]"

// saving lets real time pass, and wants workers then to be given those objects to save. It returns the last claim.
func (r *rig) saving(t *testing.T, after time.Duration, want ...string) (last *Claim) {
	t.Helper()
	var got []string
	elapse(after)
	r.settle()
	for queue := r.Saves.Queue; queue.entries.Len() > 0 && len(got) < 2; { // A namespace starts with two workers.
		e, _ := queue.entries.Get()
		if claim := queue.claim(e); claim != nil {
			got, last = append(got, claim.Object.Name()), claim
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("claimed %v to save, want %v", got, want)
	}
	return last
}

// savingADueJob returns the claim to save a Job that is overdue.
func (r *rig) savingADueJob(t *testing.T) *Claim {
	t.Helper()
	r.feed.Update(r.job("a", 2*time.Hour, nil))
	return r.saving(t, settleTime, "a")
}

func (r *rig) setConfig(t *testing.T, body string) {
	r.SetConfig(fixtures.Judge(t, "grace: 0\n"+body).Config)
}

func TestARunSettlesAndIsSavedBeforeItIsDeleted(t *testing.T) {
	inRig(t, archiving, func(t *testing.T, r *rig) {
		r.feed.Update(r.job("a", 2*time.Hour, nil))
		r.saving(t, settleTime-1)
		claim := r.saving(t, 1, "a")
		r.expect(t, time.Minute)
		claim.Finish(Result{Saved: true})
		deleting := r.feed.kind.foreground.Next()
		if deleting.Save.Identity != claim.Save.Identity || !deleting.Save.Found {
			t.Errorf("the claim to delete has %+v", deleting.Save)
		}
		deleting.RecordMissing()
		deleting.Finish(Result{})
		r.expect(t, 0)
		r.saving(t, settleTime, "a")
	})
}

func TestWhatIsAboutToGoIsSavedFirst(t *testing.T) {
	inRig(t, archiving, func(t *testing.T, r *rig) {
		for name, finishedAgo := range map[string]time.Duration{"older": 10 * time.Minute, "newer": time.Minute, "due": 59 * time.Minute} {
			r.feed.Update(r.job(name, finishedAgo, nil))
		}
		r.saving(t, settleTime, "due", "newer")
	})
}

func TestAFailedSaveBacksOffUntilTheStoreIsBack(t *testing.T) {
	inRig(t, archiving, func(t *testing.T, r *rig) {
		failed := Result{Retry: true, Failed: true}
		r.savingADueJob(t).Finish(failed)
		r.Saves.SetStoreFailure("it fails")
		r.saving(t, firstBackOff-1)
		claim := r.saving(t, time.Minute, "a")
		if !claim.Save.Failed || r.Report().Archive.Failure == "" {
			t.Errorf("the claim has %+v, and the report is %+v", claim.Save, r.Report())
		}
		claim.Finish(failed)
		r.saving(t, 30*time.Second)
		r.Saves.SetStoreFailure("")
		r.saving(t, 0, "a")
		r.expect(t, 0)
	})
}

func TestAListSaysNothingOfARunThatIsOlderThanItReaches(t *testing.T) {
	inRig(t, archiving, func(t *testing.T, r *rig) {
		claim := r.savingADueJob(t)
		_, oldest := claim.NotLookedUp()
		r.feed.Update(r.job("older", day, nil))
		_ = claim.MarkExisting(oldest, func(func(archive.Key)) error { return nil })
		if left, _ := claim.NotLookedUp(); left != 1 {
			t.Errorf("%d runs are still to be looked up, want the older one", left)
		}
	})
}

func TestAFailingStoreParksTheNativeTTL(t *testing.T) {
	inRig(t, archiving, func(t *testing.T, r *rig) {
		job := r.job("a", 0, nil)
		job.Spec.TTLSecondsAfterFinished = new(int32(3600))
		r.feed.Update(job)
		before := r.drain(r.Patches)
		r.Saves.SetStoreFailure("it fails")
		if after := r.drain(r.Patches); len(before) != 0 || len(after) != 1 {
			t.Errorf("it patches %v while the store works, and %v while it fails", before, after)
		}
	})
}

func TestARecordOfAnEarlierRunDoesNotCount(t *testing.T) {
	inRig(t, archiving, func(t *testing.T, r *rig) {
		claim := r.savingADueJob(t)
		r.feed.Update(r.job("a", 90*time.Minute, nil))
		claim.Finish(Result{Saved: true})
		r.expect(t, 0)
		r.saving(t, settleTime, "a")
	})
}

func TestSavingWaitsForTheWatchOfPods(t *testing.T) {
	inRig(t, archiving, func(t *testing.T, r *rig) {
		pods := r.AddKind("pods", r.options.Metrics.AddResource("pods", metrics.Vocabulary{}))
		feed := pods.NewFeeds(r.judge.Kinds().Of("pods")[0], informers.Resource{}, []string{""})[0]
		r.feed.Update(r.job("a", 0, nil))
		elapse(time.Minute)
		if e, _ := r.Saves.Queue.entries.Get(); r.Saves.Queue.claim(e) != nil {
			t.Fatal("it is saved without its Pods")
		}
		feed.Replace(nil)
		feed.Health(nil)
		r.saving(t, time.Second, "a")
	})
}

func TestOneListOfTheStoreSettlesANamespace(t *testing.T) {
	for _, listErr := range []error{nil, errors.New("cut")} {
		inRig(t, archiving, func(t *testing.T, r *rig) {
			claim := r.savingADueJob(t)
			r.feed.Update(r.job("stored", 3*time.Hour, nil))
			stored := claim.Save.Identity
			stored.Name, stored.UID, stored.FinishedAt = "stored", "stored", r.clock.Now().Add(-3*time.Hour)
			if count, oldest := claim.NotLookedUp(); count != 2 || !oldest.Equal(stored.FinishedAt) {
				t.Errorf("%d are to be looked up, back to %s", count, oldest)
			}
			_ = claim.MarkExisting(stored.FinishedAt, func(found func(archive.Key)) error {
				found(archive.KeyOf(stored))
				return listErr
			})
			if left, _ := claim.NotLookedUp(); (left == 0) != (listErr == nil) {
				t.Errorf("after %v: %d are left to look up", listErr, left)
			}
			r.expect(t, 0, "stored")
		})
	}
}

func TestAConfigChangeDuringASave(t *testing.T) {
	relist := func(r *rig) {
		r.feed = r.feed.kind.NewFeeds(r.judge.Kinds()[0], r.feed.kind.api, []string{""})[0]
		object, _ := r.feed.Slim(r.job("a", 2*time.Hour, nil))
		r.feed.Replace([]Listed{object})
		r.feed.Health(nil)
	}
	const otherRules = "rules: [{resources: [jobs], selector: '!x', ttl: 1h, archive: true}]"
	for name, play := range map[string]func(*testing.T, *rig, *Claim){
		"leaves the claim its own config": func(t *testing.T, r *rig, claim *Claim) {
			r.setConfig(t, "rules: [{resources: [jobs], ttl: 1h}]")
			if !claim.Judge.Archives() {
				t.Error("the claim's config has changed")
			}
		},
		"keeps the record through a new list": func(t *testing.T, r *rig, claim *Claim) {
			r.setConfig(t, otherRules)
			claim.Finish(Result{Saved: true})
			r.expect(t, 0)
			relist(r)
			r.saving(t, time.Minute)
			r.expect(t, 0, "a")
		},
		"starts no second save, and no delete": func(t *testing.T, r *rig, claim *Claim) {
			r.setConfig(t, otherRules)
			relist(r)
			r.saving(t, time.Minute)
			claim.Finish(Result{Retry: true, Failed: true})
			r.expect(t, time.Minute)
			r.saving(t, 0, "a")
		},
		"to a dry run ends the attempts": func(t *testing.T, r *rig, claim *Claim) {
			r.setConfig(t, "dryRun: true\n"+archiving)
			claim.Finish(Result{Retry: true, Failed: true})
			if r.saving(t, time.Hour); len(r.Saves.unsaved) != 0 {
				t.Error("it still counts as unsaved")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, archiving, func(t *testing.T, r *rig) { play(t, r, r.savingADueJob(t)) })
		})
	}
}

func TestAClaimIsNotConfirmedOnceThereAreOtherRulesToRead(t *testing.T) {
	inRig(t, "", func(t *testing.T, r *rig) {
		r.feed.Update(r.job("a", time.Hour, withTTL("0")))
		claim := r.feed.kind.foreground.Next()
		if tracked, current := claim.Confirm(claim.Object); !current || !tracked.Wanted {
			t.Fatalf("it is not confirmed at first: %+v", tracked)
		}
		r.Teams.Follow(team.Source{}, teamapi.Expected(team.Source{}), []string{""})[0].Replace(nil)
		if _, current := claim.Confirm(claim.Object); current {
			t.Error("it is confirmed, though its worker has read no policies")
		}
	})
}
