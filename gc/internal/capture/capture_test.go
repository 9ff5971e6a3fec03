package capture

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
)

func TestAForgottenRun(t *testing.T) {
	play(t, "what was only in memory is dropped, and is no failure", func(w *world) {
		w.running("stored", "one\n").exit(1).finish().show().remove().show()
		w.pass(time.Second)
		w.wantParts(1)
		w.running("waiting", "two\n").exit(1).finish().show()
		w.pass(time.Second)
		id := w.jobRun().Identity
		_, err := w.Store.Forget(w.t.Context(), id.Scope(), archive.IDOf(id), archive.ForgetOptions{UID: id.UID})
		w.check(err)
		w.pass(time.Minute)
		w.wantParts(0)
		w.wantNothingHeld()
		if failures := w.storeFailures(); failures > 0 {
			w.t.Errorf("it has counted %d failures of the store", failures)
		}
	})
}

func TestLeadership(t *testing.T) {
	play(t, "a new process finds the parts, and the Pods that ended meanwhile", func(w *world) {
		gone := w.running("gone", "one\n").exit(1).finish().show().remove().show()
		w.pass(time.Second)
		ended := w.running("ended", "two\n").exit(1).finish()
		w.start(true)
		w.relist()
		w.pass(10 * time.Second)
		ended.remove().show()
		r := w.save()
		r.want(gone, 1, record.Complete, "one\n")
		r.want(ended, 1, record.Complete, "two\n")
		w.wantParts(0)
	})
	play(t, "a standby writes nothing, and forgets", func(w *world) {
		w.set(func() { w.term = 0 })
		w.running("a", strings.Repeat("text\n", 20_000)).exit(1).finish().show()
		w.pass(witness.StandbyMemory + time.Second)
		w.wantParts(0)
		w.wantNothingHeld()
	})
	play(t, "a standby has its last minute, whatever came before", func(w *world) {
		w.set(func() { w.term = 0 })
		p := w.running("a", "first\n").exit(1).show()
		w.pass(witness.StandbyMemory - 5*time.Second)
		p.restart().print("second\n").exit(2).finish().show().remove().show()
		w.pass(15 * time.Second)
		w.set(func() { w.term = 1 })
		w.save().want(p, 2, record.Complete, "second\n")
	})
	play(t, "what a standby has forgotten is read again", func(w *world) {
		w.set(func() { w.term = 0 })
		p := w.running("a", "text\n").exit(1).backOff().show()
		w.pass(2 * witness.StandbyMemory)
		w.set(func() { w.term, w.finished = 1, true })
		p.suffer(failing(errNodeDown))
		w.trySave()
		p.suffer(nil)
		w.pass(time.Second)
		p.remove().show()
		w.save().want(p, 1, record.Complete, "text\n")
	})
	play(t, "the parts that another leader has used are not missed", func(w *world) {
		w.running("a", "text\n").exit(1).finish().show().remove().show()
		w.pass(time.Second)
		w.set(func() { w.term = 0 })
		for _, path := range w.zips("_parts") {
			w.check(os.Remove(path))
		}
		w.set(func() { w.term = 2 })
		if w.check(w.Load(w.t.Context())); w.Has(jobUID) {
			w.t.Error("it still counts on them")
		}
	})
}

func TestOptingOutLater(t *testing.T) {
	for name, membership := range map[string]witness.Membership{"a Pod": witness.Member, "a Pod whose owner is gone": witness.Undecided} {
		play(t, name, func(w *world) {
			p := w.running("a", "private\n").exit(1).show()
			w.pass(time.Second)
			w.wantParts(1)
			w.set(func() { w.membership = membership })
			p.optOut().show().remove().show()
			w.wantParts(0)
			if r := w.save(); len(r.Containers) > 0 {
				w.t.Errorf("the record has %+v", r.Containers)
			}
		})
	}
	play(t, "an owner or a Namespace, before the part is written", func(w *world) {
		w.running("a", "private\n").exit(0).finish().show()
		w.set(func() { w.membership = witness.Outside })
		w.pass(2 * gathering)
		w.wantParts(0)
		w.wantNothingHeld()
	})
	play(t, "an owner that goes before its Pod", func(w *world) {
		owner := w.job.DeepCopy()
		owner.SetUID("child")
		owner.SetAnnotations(map[string]string{"ttlgc.dev/archive": "false"})
		owner.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "jobset.x-k8s.io/v1alpha2", Kind: "JobSet", UID: jobUID}})
		w.Departed(witness.Departure{Run: w.jobRun(), Descendants: []witness.Reference{{UID: "child"}}})
		w.set(func() { w.membership = witness.Undecided })
		w.Saw(witness.Sighting{Object: reduce(kinds.JobResource, owner), Raw: w.raw(jobs, owner), Gone: true})
		p := w.pending("a")
		p.edit(func() { p.owner = "child" }).restart().print("private\n").terminate().show().exit(1).finish().show().remove().show()
		if r := w.save(); len(r.Containers) > 0 {
			w.t.Errorf("the record has %+v", r.Containers)
		}
	})
}

func TestAPodThatIsOrphaned(t *testing.T) {
	play(t, "leaves its parts to its run", func(w *world) {
		p := w.running("a", "text\n").exit(1).finish().show()
		w.pass(2 * gathering)
		w.set(func() { w.membership = witness.Outside })
		orphan := p.object()
		orphan.OwnerReferences = nil
		w.Saw(witness.Sighting{Object: reduce(kinds.PodResource, orphan), Raw: w.raw(informers.Pods(), orphan)})
		p.remove()
		w.save().want(p, 1, record.Complete, "text\n")
	})
}

func TestAPodThatOutlivesItsRun(t *testing.T) {
	play(t, "leaves its parts to it, whatever the rules say of the Pod alone", func(w *world) {
		p := w.running("a", "text\n").exit(1).finish().show()
		w.pass(2 * gathering)
		w.Departed(witness.Departure{Run: w.jobRun()})
		w.set(func() { w.membership = witness.Outside })
		p.remove().show()
		w.save().want(p, 1, record.Complete, "text\n")
	})
}

func (w *world) wantMaskedLogInParts() {
	w.t.Helper()
	if w.wantNoSecretIn("_parts"); !strings.HasPrefix(w.unzip("_parts")["logs/a/main.log"], "it has ") {
		w.t.Error("no part has the log")
	}
}

func TestSecrets(t *testing.T) {
	const both = "it has " + jobSecret + " and " + podSecret + "\n"
	play(t, "those of a Pod and its owner", func(w *world) {
		for _, name := range []string{"a", "b"} {
			w.running(name, both).exit(1).finish().show().remove().show()
		}
		w.pass(time.Second)
		w.wantMaskedLogInParts()
		if reads := get(w, &w.ownerReads); reads != 1 {
			w.t.Errorf("the owner was read %d times", reads)
		}
	})
	play(t, "those of a run that is gone before its watch says so", func(w *world) {
		last := w.raw(jobs, w.job)
		w.set(func() { w.job = nil })
		w.running("a", both).exit(1).finish().show().remove().show()
		w.pass(time.Second)
		w.Departed(witness.Departure{Run: w.jobRun(), Last: last})
		w.pass(5 * time.Second)
		w.wantMaskedLogInParts()
	})
	play(t, "those of a Pod that was read for a record, and went unseen", func(w *world) {
		p := w.running("a", both).suffer(failing(errNodeDown))
		w.set(func() { w.finished = true })
		w.trySave()
		p.suffer(nil)
		w.pass(time.Second)
		p.remove()
		w.relist()
		w.pass(5 * time.Second)
		w.wantMaskedLogInParts()
	})
	play(t, "those of the owner of a Pod that only the saver has shown", func(w *world) {
		w.set(func() { w.finished = true })
		w.pass(time.Second)
		p := w.pending("a").restart().print(both).exit(1).finish().suffer(failing(errNodeDown))
		w.trySave()
		p.suffer(nil)
		w.pass(5 * time.Second)
		w.wantMaskedLogInParts()
	})
	play(t, "those of a Pod that is long gone, in its run's status", func(w *world) {
		w.running("a", "text\n").exit(1).finish().show().remove().show()
		w.pass(5 * time.Minute)
		w.set(func() { w.job.Object["status"] = map[string]any{"message": "it said " + podSecret} })
		w.save()
		w.wantNoSecretIn("runs")
		w.wantNothingHeld()
	})
}

func TestNothingIsLeft(t *testing.T) {
	begin := func(w *world) {
		w.running("running", "text\n")
		w.running("ended", "text\n").exit(1).finish().show()
		w.running("gone", "text\n").exit(1).finish().show().remove().show()
		w.running("stuck", "text\n").suffer(failing(errForbidden)).exit(1).show()
		w.running("followed", "text\n").terminate().show()
		w.pass(5 * time.Second)
	}
	for name, end := range map[string]func(*world){
		"the run is forgotten":    func(w *world) { w.Forget(jobUID) },
		"no rule archives":        func(w *world) { w.set(func() { w.membership, w.claim = witness.Outside, witness.Unclaimed }) },
		"the run has gone unseen": func(w *world) { w.set(func() { w.membership, w.claim = witness.Undecided, witness.Unclaimed }) },
	} {
		play(t, name, func(w *world) {
			begin(w)
			end(w)
			w.pass(2*surveyInterval + time.Minute)
			w.wantNothingHeld()
			w.wantParts(0)
		})
	}
	play(t, "a dry run lets go, but leaves the store alone", func(w *world) {
		begin(w)
		parts := len(w.zips("_parts"))
		w.set(func() { w.membership, w.claim, w.term = witness.Outside, witness.Unclaimed, 0 })
		w.pass(2*surveyInterval + time.Minute)
		w.wantNothingHeld()
		w.wantParts(parts)
	})
	play(t, "an owner never comes", func(w *world) {
		w.set(func() { w.membership = witness.Undecided })
		w.running("a", "text\n").exit(1).show()
		w.pass(longestLag + time.Second)
		w.wantNothingHeld()
	})
	play(t, "a finished run's record does not come", func(w *world) {
		w.set(func() { w.finished = true })
		w.running("a", "text\n").exit(0).finish().show()
		w.pass(2 * time.Minute)
		w.wantParts(1)
	})
	play(t, "the parts of a run that no replica saw go", func(w *world) {
		w.running("a", "text\n").exit(1).finish().show().remove().show()
		w.pass(time.Second)
		w.set(func() { w.claim = witness.Unclaimed })
		w.start(true)
		w.pass(2*surveyInterval + time.Minute)
		if w.wantParts(0); get(w, &w.lost) != 1 {
			w.t.Error("it is not counted as lost")
		}
	})
}

func TestTheTrackerHearsAtOnceOfNewsForASavedRun(t *testing.T) {
	play(t, "so that it is not deleted while a log is read", func(w *world) {
		p := w.running("a", "text\n")
		w.save()
		w.set(func() { w.captured = 0 })
		if p.suffer(failing(errNodeDown)).exit(1).show(); get(w, &w.captured) == 0 {
			w.t.Error("it has not heard")
		}
	})
}

func TestBounds(t *testing.T) {
	play(t, "a store that is down is tried with one part at a time", func(w *world) {
		w.setStoreDown(true)
		var pods []*pod
		for i := range 40 {
			pods = append(pods, w.running(fmt.Sprint("p", i), "text\n").exit(1).finish().show().remove().show())
		}
		w.pass(time.Minute)
		before := w.storeFailures()
		w.pass(time.Minute)
		if tries := w.storeFailures() - before; tries == 0 || tries > 31 {
			w.t.Errorf("it was tried %d times in a minute", tries)
		}
		w.setStoreDown(false)
		w.pass(time.Minute)
		w.wantParts(len(pods))
	})
	play(t, "a Pod that finds no room is taken later, and one that is about to go at once", func(w *world) {
		var stuck []*pod
		for i := range mostInHand / 2 {
			p := w.pending(fmt.Sprint("p", i)).restart().suffer(failing(errForbidden)).exit(0)
			w.Saw(p.sighting())
			stuck = append(stuck, p)
		}
		waits := w.running("waits", "one\n").exit(0).finish().show()
		goes := w.running("goes", "two\n").terminate().show().exit(0).finish().show().remove().show()
		w.pass(time.Second)
		if w.wantParts(1); len(w.inHand) != len(stuck) {
			w.t.Errorf("%d are in hand", len(w.inHand))
		}
		for _, p := range stuck {
			w.Saw(p.optOut().remove().sighting())
		}
		w.pass(2 * time.Minute)
		waits.remove().show()
		r := w.save()
		r.want(waits, 1, record.Complete, "one\n")
		r.want(goes, 1, record.Complete, "two\n")
		w.wantNothingHeld()
	})
	play(t, "a followed log is not traded for a shorter one when room runs out", func(w *world) {
		text := strings.Repeat("a line of some length\n", 5000)
		p := w.running("a", text).terminate().show().exit(1)
		w.pass(time.Second)
		for size := int64(roomForLogs); size > 0; size /= 2 {
			w.room.Take(size)
		}
		p.finish().show().remove().show()
		w.save().want(p, 1, record.Complete, text)
	})
	play(t, "a Node that does not answer has few requests at once, and holds up no other", func(w *world) {
		request := logRequest{attempt: record.Container{Node: "node"}}
		outdated := make(chan struct{})
		time.AfterFunc(time.Second, func() { close(outdated) })
		for i := range readsPerNode + 1 {
			if admitted := w.logs.nodes.admit(w.t.Context(), request, outdated) != nil; admitted != (i < readsPerNode) {
				w.t.Errorf("request %d: admitted is %t", i, admitted)
			}
		}
		w.running("a", "text\n").exit(1).finish().show()
		w.wantReading(false)
	})
}
