package capture

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/informers"
)

// quickAnswer is how long a worker of the saver waits for a log to begin. Each Node that hangs can cost every worker that much.
const quickAnswer = 300 * time.Millisecond

// LivePod is one that the cluster still has.
type LivePod struct {
	witness.Reference
	Attempts []record.Container
}

// AddLogs reads the logs that a draft lacks from the kubelets, one at a time, each after a call of pace. It waits for no slow Node:
// such a Pod is captured meanwhile, as Reading then shows. It reports false if a Pod found no room for that.
func (c *Capturer) AddLogs(ctx context.Context, d *draft.Draft, run witness.Run, pods []LivePod, pace func() error) (bool, error) {
	hasWaited, all := false, true
	shareSecrets := sync.OnceFunc(func() {
		c.mu.Lock()
		secrets := c.secretsOf(c.runFor(run))
		c.mu.Unlock()
		secrets.learn(d.Masker())
	})
	for _, pod := range pods {
		for _, attempt := range pod.Attempts {
			seenTo, givenUp := c.effortFor(pod.UID, attempt)
			if seenTo || !d.WantsLog(attempt) {
				continue
			}
			node := c.logs.nodes.state(attempt.Node)
			if node.quick && node.failingSince.IsZero() || !node.quick && !node.slow && !hasWaited {
				if err := pace(); err != nil {
					return false, err
				}
				if c.readQuickly(ctx, d, pod, attempt) {
					continue
				}
				hasWaited = true
			}
			if givenUp { // It has had all the patience that there is.
				continue
			}
			raw, err := c.getRaw(ctx, pod.Reference)
			if err != nil {
				return false, err
			}
			if raw.Data != nil {
				shareSecrets()
				all = c.adopt(run, pod.Reference, raw) && all
				d.AddAttempt(withoutLog(attempt, notFetched(nil)), nil)
			}
		}
	}
	return all, nil
}

// effortFor says what has been done for an attempt's log. One that is seen to is being read, is gone for good, or was read for this
// record's sake. One that was given up may be there by now, since its run can have gone on for days.
func (c *Capturer) effortFor(pod types.UID, status record.Container) (seenTo, givenUp bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var a *attempt
	if m := c.members[pod]; m != nil {
		a = m.attemptOf(status)
	}
	if a == nil {
		return false, false
	}
	givenUp = a.settled && (a.log.Open || MayYetBeHad(withLog(status, a.log)))
	return !a.readingSince.IsZero() || a.snapshot && (a.settled || a.snapped && status.IsRunning()) ||
		a.settled && a.log.State == record.Unavailable && !givenUp, givenUp
}

func (c *Capturer) readQuickly(ctx context.Context, d *draft.Draft, pod LivePod, attempt record.Container) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, quickRead)
	defer cancel()
	got, err := c.logs.readTimed(ctx, logRequest{
		namespace: pod.Namespace, attempt: attempt, limit: d.LogBytes(), mayRestart: !pod.Finished && attempt.ExitCode != nil,
		unanswered: time.AfterFunc(quickAnswer, cancel),
	})
	if done = err == nil && ctx.Err() == nil; done {
		d.AddAttempt(withLog(attempt, got.log), got.tail)
	}
	got.tail.Close()
	return done
}

// adopt has a Pod's logs read with all patience, also those of the containers that still run. It reports whether there was room.
func (c *Capturer) adopt(known witness.Run, ref witness.Reference, raw informers.Raw) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.members[ref.UID]
	if m == nil {
		m = c.addMember(ref)
	}
	if m.run == nil {
		c.join(m, c.runFor(known))
	}
	if m.object == nil { // Otherwise the watch keeps it up to date.
		obj, err := raw.Whole()
		if err == nil {
			m.Finished, m.terminating = !informers.IsUnfinishedPod(obj), obj.GetDeletionTimestamp() != nil
		}
		c.readStatus(m, raw)
	}
	for _, a := range m.attempts {
		if !a.snapshot && a.readingSince.IsZero() && a.served {
			if a.settled = false; a.tail == nil { // A standby may have forgotten it unwritten, so the same log again is news.
				a.log = record.Log{}
			}
		}
		a.snapshot = true
	}
	return c.takeInHand(m, raw.Data)
}
