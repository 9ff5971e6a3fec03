package capture

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

func isProbe(options corev1.PodLogOptions) bool {
	return options.Timestamps || options.TailLines != nil
}

func TestALogGoesToItsOwnAttempt(t *testing.T) {
	for name, next := range map[string]struct {
		after  time.Duration
		text   string
		policy corev1.RestartPolicy
		code   int32
	}{
		"the next attempt prints later":           {2 * time.Second, "second\n", corev1.RestartPolicyOnFailure, 3},
		"the next attempt prints within a second": {300 * time.Millisecond, "second\n", corev1.RestartPolicyOnFailure, 3},
		"the next attempt has printed nothing":    {2 * time.Second, "", corev1.RestartPolicyOnFailure, 3},
		"a service restarts after a success":      {2 * time.Second, "second\n", corev1.RestartPolicyAlways, 0},
	} {
		play(t, name, func(w *world) {
			p := w.running("a", "first\n")
			late := p.edit(func() { p.policy = next.policy }).exit(next.code).sighting()
			w.pass(next.after)
			p.restart().print(next.text)
			w.Saw(late)
			w.pass(time.Second)
			p.show().exit(4).backOff().show().remove().show()
			w.save().want(p, 1, record.Complete, "first\n")
		})
	}
	play(t, "the kubelet has moved on by two", func(w *world) {
		p := w.running("a", "first\n")
		late := p.exit(3).restart().print("second\n").sighting()
		p.exit(4).backOff()
		w.Saw(late)
		w.pass(time.Second)
		p.show().finish().show()
		r := w.save()
		r.want(p, 1, record.Unavailable, "")
		r.want(p, 2, record.Complete, "second\n")
	})
	play(t, "another Pod takes the name during a gap in the watch", func(w *world) {
		p := w.running("a", "first\n").suffer(failing(errNodeDown)).exit(3).finish().show()
		w.pass(5 * time.Second)
		p.remove()
		other := w.pending("a")
		other.edit(func() { other.uid = "other" }).restart().print("other\n")
		w.pass(time.Minute)
		w.relist()
		w.save().want(p, 1, record.Unavailable, "")
	})
	play(t, "an attempt that ran unseen is not said never to have started", func(w *world) {
		p := w.pending("a").show().restart().exit(1).restart().exit(2).restart().print("third\n").exit(3).finish().show()
		if c, found := w.save().attempt(p, 1); found {
			w.t.Errorf("the record has %+v", c)
		}
	})
}

func TestALogIsCompleteOnlyIfThatIsKnown(t *testing.T) {
	long := strings.Repeat("a line of some length\n", 3000) + "the end\n"
	play(t, "a long run", func(w *world) {
		p := w.running("a", long)
		w.pass(time.Minute)
		p.exit(1).finish().show().remove().show()
		w.save().want(p, 1, record.Complete, long)
	})
	play(t, "a rotation", func(w *world) {
		p := w.running("a", "early\n")
		w.pass(time.Minute)
		p.rotate().print("late\n").exit(1).finish().show()
		w.save().want(p, 1, record.Uncertain, "late\n")
	})
	play(t, "a rotation whose check fails", func(w *world) {
		p := w.running("a", "early\n").suffer(func(options corev1.PodLogOptions, reply string) (string, error) {
			if options.Timestamps {
				return "", errNodeDown
			}
			return reply, nil
		})
		w.pass(time.Minute)
		p.rotate().print("late\n").exit(1).finish().show()
		w.save().want(p, 1, record.Uncertain, "late\n")
	})
	play(t, "a rotation just before the log is followed", func(w *world) {
		p := w.running("a", "early\n")
		w.pass(time.Minute)
		p.rotate().terminate().show().print("late\n").exit(1)
		w.pass(time.Second)
		p.finish().remove().show()
		w.save().want(p, 1, record.Uncertain, "late\n")
	})
	play(t, "a rotation while the log is followed", func(w *world) {
		p := w.running("a", "early\n").terminate().show()
		w.pass(20 * time.Second)
		p.rotate().print("late\n").exit(1)
		w.pass(time.Second)
		p.finish().show().remove().show()
		w.save().want(p, 1, record.Complete, "early\nlate\n")
	})
	play(t, "a followed stream is cut before a rotation", func(w *world) {
		p := w.running("a", long).suffer(func(options corev1.PodLogOptions, reply string) (string, error) {
			if options.Follow {
				return long, nil
			}
			return reply, nil
		}).terminate().show()
		w.pass(20 * time.Second)
		p.rotate().print("last words\n").exit(1).finish().show().remove().show()
		w.save().want(p, 1, record.Uncertain, long+"last words\n")
	})
	for name, broken := range map[string]struct{ reply, kept string }{
		"a cut within a line":            {long[:30], long[:30]},
		"a cut between lines":            {long[:44_000], long[:44_000]},
		"the kubelet's error after some": {long[:44] + `failed to read log file "/var/log/0.log": gone`, long[:44]},
	} {
		breaking := replying(broken.reply, func(options corev1.PodLogOptions) bool { return !isProbe(options) })
		play(t, name+" that passes", func(w *world) {
			p := w.running("a", long).suffer(breaking).exit(1).finish().show()
			w.pass(5 * time.Second)
			p.suffer(nil)
			w.save().want(p, 1, record.Complete, long)
		})
		play(t, name+" that lasts", func(w *world) {
			p := w.running("a", long).suffer(breaking).exit(1).finish().show().remove().show()
			w.save().want(p, 1, record.Uncertain, broken.kept)
		})
	}
}

func TestPatience(t *testing.T) {
	for name, c := range map[string]struct {
		fault     fault
		patience  time.Duration
		storeDown bool
	}{
		"a kubelet's error":            {runtimeDown, 2 * time.Minute, false},
		"a Node that is down":          {failing(errNodeDown), time.Hour, false},
		"a Node and a store both down": {failing(errNodeDown), time.Hour, true},
	} {
		play(t, name, func(w *world) {
			w.setStoreDown(c.storeDown)
			p := w.running("a", "text\n").suffer(c.fault).exit(1).finish().show()
			w.pass(c.patience - time.Second)
			w.wantReading(true)
			w.pass(longestPause + time.Second)
			w.wantReading(false)
			w.pass(10 * time.Minute)
			w.setStoreDown(false)
			ended := time.Now()
			if w.save().want(p, 1, record.Unavailable, ""); time.Now().After(ended) {
				w.t.Error("the wait begins anew")
			}
		})
	}
	play(t, "a right that is lacking counts for nothing", func(w *world) {
		p := w.running("a", "text\n").suffer(failing(errForbidden)).exit(1).finish().show()
		w.pass(61 * time.Minute)
		for _, next := range []fault{failing(errForbidden), failing(errNodeDown), runtimeDown} {
			p.suffer(next)
			w.pass(90 * time.Second)
			w.wantReading(true)
		}
		p.suffer(nil)
		w.save().want(p, 1, record.Complete, "text\n")
	})
	play(t, "a log that was given up is there at the run's end", func(w *world) {
		p := w.running("a", "text\n").suffer(runtimeDown).exit(1).finish().show()
		w.pass(10 * time.Minute)
		p.suffer(nil)
		w.save().want(p, 1, record.Complete, "text\n")
	})
	play(t, "a grace period of more than an hour", func(w *world) {
		p := w.running("a", "early\n").terminate().show()
		w.pass(62 * time.Minute)
		p.print("late\n").exit(1).finish().show().remove().show()
		w.save().want(p, 1, record.Complete, "early\nlate\n")
	})
	play(t, "the last cause is the one in the record", func(w *world) {
		p := w.running("a", "first\n").exit(1).show().suffer(failing(errNodeDown))
		p.restart().exit(2).show()
		p.suffer(nil).restart().print("third\n").exit(3).suffer(func(options corev1.PodLogOptions, reply string) (string, error) {
			if options.Previous {
				return "", errNodeDown
			}
			return reply, nil
		}).show()
		w.pass(10 * time.Second)
		p.remove().show()
		if c, _ := w.save().attempt(p, 2); c.Log.Why != record.PodWasGone {
			w.t.Errorf("it has %+v", c.Log)
		}
	})
}

func TestAContainerThatRestarts30Times(t *testing.T) {
	for name, c := range map[string]struct{ logs, storeDown bool }{
		"with logs": {true, false}, "without logs": {false, false}, "while the store is down": {true, true},
	} {
		play(t, name, func(w *world) {
			w.start(c.logs)
			w.setStoreDown(c.storeDown)
			p := w.pending("a").show()
			for i := range int32(30) {
				p.restart().print(fmt.Sprintln("attempt", i+1)).show().exit(i + 1).show().backOff().show()
				w.pass(10 * time.Second)
			}
			w.setStoreDown(false)
			w.mu.Lock()
			held := len(w.members["a-uid"].attempts)
			w.mu.Unlock()
			if parts := len(w.zips("_parts")); max(parts, held) > draft.MostAttempts+1 {
				w.t.Errorf("there are %d parts, and %d attempts in memory", parts, held)
			}
			p.remove().show()
			r := w.save()
			for _, number := range []int{1, 22, 23, 24, 25, 26, 27, 28, 29, 30} {
				if got, _ := r.attempt(p, number); got.ExitCode == nil || int(*got.ExitCode) != number {
					w.t.Errorf("attempt %d is %+v", number, got)
				}
				if c.logs {
					r.want(p, number, record.Complete, fmt.Sprintln("attempt", number))
				}
			}
			w.wantNothingHeld()
			w.wantParts(0)
		})
	}
}

func TestANodeThatHangsCostsAWorkerOneBriefWait(t *testing.T) {
	play(t, "with Pods that no watch has shown", func(w *world) {
		first := w.pending("a").restart().print("text\n").exit(1).finish()
		w.pending("b").restart().print("text\n").exit(1).finish()
		w.set(func() { w.nodeHangs = true })
		started := time.Now()
		if _, done := w.trySave(); done || time.Since(started) != quickAnswer {
			w.t.Errorf("after %s of simulated time, it is saved: %t", time.Since(started), done)
		}
		if !w.Struggles(jobUID) {
			w.t.Error("its record is to wait for the Node without end")
		}
		w.set(func() { w.nodeHangs = false })
		w.save().want(first, 1, record.Complete, "text\n")
	})
}

func TestAReadThatWaitsForItsTurnIsNoStruggle(t *testing.T) {
	play(t, "on a Node that answers", func(w *world) {
		turns := w.logs.nodes.reads
		for range cap(turns) {
			turns.take(nil, nil)
		}
		w.running("a", "text\n").exit(1).finish().show()
		w.pass(time.Minute)
		if w.wantReading(true); w.Struggles(jobUID) {
			w.t.Error("its record would be written without the log")
		}
		turns.give()
	})
}
