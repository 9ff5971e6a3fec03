package capture

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/metrics"
)

const (
	// patienceWithKubelet is for one that answers, but with an error. That outlasts a restart of the runtime, and is not much to wait
	// for a container that has been removed, of which the kubelet says the same.
	patienceWithKubelet = 2 * time.Minute
	firstPause          = 200 * time.Millisecond
	longestPause        = time.Minute
	// statusLag is how long the status may take to show an exit that has ended a stream.
	statusLag = 3 * time.Second
	// lastWords is how long a stream may go on after its Pod is gone.
	lastWords = 10 * time.Second
)

// fetch reads one attempt's log until it has all that can be had. One goroutine owns it.
type fetch struct {
	capturer *Capturer
	member   *member
	attempt  *attempt
	followed fetched // of the last stream that came to a clean end
	patience patience
}

// patience begins anew when a Pod begins to be deleted, and when its container exits.
type patience struct {
	follow, terminating bool
	since               time.Time
	pause               time.Duration
	// These are when the kubelet first answered with an error, and when it first could not be reached.
	kubeletFailedAt, nodeFailedAt time.Time
}

// view is what a fetch needs to know of its attempt at one instant.
type view struct {
	logRequest
	run witness.Run
	// wanted is false if there is no more to read. Lost says that the kubelet can no longer be asked.
	wanted, lost, gone, terminating bool
	changed                         <-chan struct{}
	at                              time.Time
}

func newFetch(c *Capturer, m *member, a *attempt) *fetch {
	return &fetch{capturer: c, member: m, attempt: a}
}

func (f *fetch) view() view {
	c, m, a := f.capturer, f.member, f.attempt
	c.mu.Lock()
	defer c.mu.Unlock()
	return view{
		logRequest: logRequest{
			namespace: m.Namespace, attempt: a.status, limit: c.Contents.LogBytes, room: c.room, retried: a.failure != nil,
			follow: m.terminating && a.status.IsRunning() && !m.Finished, mayRestart: m.mayRestartAfter(a.status),
		},
		run: m.run.Run, wanted: !m.dropped && m.wantsReading(a), lost: m.gone || !a.served, gone: m.gone || m.dropped,
		terminating: m.terminating, changed: m.changed, at: time.Now(),
	}
}

func (f *fetch) run(ctx context.Context) {
	defer f.end()
	for v := f.view(); v.wanted && ctx.Err() == nil; v = f.view() {
		if v.lost {
			f.settle(v.whyLost())
			return
		}
		if p := f.patience; p.since.IsZero() || p.follow != v.follow || p.terminating != v.terminating {
			f.patience = patience{follow: v.follow, terminating: v.terminating, since: v.at, pause: firstPause}
		}
		got, admitted, err := f.readInTurn(ctx, v)
		if errors.Is(err, errOtherAttempt) && !v.attempt.Previous { // The status has yet to show the restart.
			v.attempt.Previous = true
			got, admitted, err = f.readInTurn(ctx, v)
		}
		if admitted && (f.take(v, got, err) || !f.awaitRetry(ctx, v, err)) {
			return
		}
	}
}

// take reports whether a request has ended the reading.
func (f *fetch) take(v view, got fetched, err error) (done bool) {
	// The stream went on through a rotation, the log has gone since, or there is less room for it now.
	if streamed := f.followed.log; f.followed.reaches(v.attempt) &&
		cmp.Or(cmp.Compare(got.log.ServedBytes, streamed.ServedBytes), cmp.Compare(got.log.Bytes, streamed.Bytes)) < 0 {
		got.tail.Close()
		f.settle("")
		return true
	}
	if !got.followedTo.IsZero() {
		f.followed = got
	}
	final := err == nil && !v.follow
	f.keep(got, err, final)
	return final
}

// awaitRetry reports false if it has given up instead. A nil err is that of a stream which has ended before the status shows why.
func (f *fetch) awaitRetry(ctx context.Context, v view, err error) bool {
	p := &f.patience
	switch {
	case ctx.Err() != nil:
		return false
	case err == nil && time.Since(p.since) < patienceWithNode:
		wait(ctx, v.changed, statusLag)
	case err == nil || f.givesUp(v, err):
		f.settle(notFetched(err))
		return false
	default:
		if v.terminating && time.Since(p.since) < time.Minute { // The log will soon be gone.
			p.pause = min(p.pause, time.Second/2)
		}
		wait(ctx, v.changed, p.pause)
		p.pause = min(longestPause, 2*p.pause)
	}
	return true
}

// givesUp counts a failure, and says whether to do without the log. A right that is lacking is never a reason to, nor is the time that
// it has cost.
func (f *fetch) givesUp(v view, err error) bool {
	p := &f.patience
	if _, answered := errors.AsType[kubeletFailure](err); answered {
		p.kubeletFailedAt = cmp.Or(p.kubeletFailedAt, v.at)
		waited := time.Since(p.kubeletFailedAt)
		return waited > patienceWithKubelet && !v.follow || waited > patienceWithNode
	}
	v.run.Metrics.SavingFailed(metrics.CauseCluster)
	if lacksRight(err) {
		p.kubeletFailedAt, p.nodeFailedAt = time.Time{}, time.Time{}
		return false
	}
	p.nodeFailedAt = cmp.Or(p.nodeFailedAt, v.at)
	forOthers := cmp.Or(f.capturer.logs.nodes.state(v.attempt.Node).failingSince, v.at)
	return max(time.Since(p.nodeFailedAt), time.Since(forOthers)) >= patienceWithNode
}

// readInTurn is not admitted if the Pod changes while it waits for its turn.
func (f *fetch) readInTurn(ctx context.Context, v view) (got fetched, admitted bool, err error) {
	logs := f.capturer.logs
	done := logs.nodes.admit(ctx, v.logRequest, v.changed)
	if done == nil {
		return got, false, nil
	}
	defer done()
	if !v.follow {
		got, err = logs.readTimed(ctx, v.logRequest)
		return got, true, err
	}
	ctx, cancel := context.WithTimeout(ctx, patienceWithNode)
	defer cancel()
	f.capturer.running.Go(func() { // A stream from a Node that has died would otherwise stay open.
		defer cancel()
		for now := v; !now.gone && ctx.Err() == nil; now = f.view() {
			wait(ctx, now.changed, patienceWithNode)
		}
		wait(ctx, nil, lastWords)
	})
	got, err = logs.read(ctx, v.logRequest)
	return got, true, err
}

// keep takes what a request has brought, if that is better than what the attempt has.
func (f *fetch) keep(got fetched, err error, final bool) {
	c, m, a := f.capturer, f.member, f.attempt
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.failure = err; final {
		a.settled, a.snapped = !got.log.Open || m.Finished && a.status.IsRunning(), true
	}
	if m.dropped || !got.log.Betters(a.log) {
		got.tail.Close()
		return
	}
	a.tail.Close()
	a.log, a.tail, a.version = got.log, got.tail, m.touch()
	if !final { // The end of the read has it written otherwise.
		c.advance(m)
	}
}

// settle ends the reading with what there is. It takes why there is no log, in case there is none.
func (f *fetch) settle(why string) {
	f.capturer.mu.Lock()
	defer f.capturer.mu.Unlock()
	a := f.attempt
	a.settled = true
	switch {
	case f.followed.reaches(a.status) && a.log == f.followed.log && a.tail != nil:
		a.log = f.followed.whole
	case a.log.State == "":
		a.log = record.Log{State: record.Unavailable, Why: why}
	}
	a.version = f.member.touch()
}

func (f *fetch) end() {
	c, m := f.capturer, f.member
	c.mu.Lock()
	f.attempt.readingSince = time.Time{}
	c.advance(m)
	run, news := m.run.UID(), !m.dropped && m.readingSince().IsZero()
	c.mu.Unlock()
	if news {
		c.Runs.Captured(run)
	}
}

func (v view) whyLost() string {
	if v.gone {
		return record.PodWasGone
	}
	return "the container restarted before the log could be read"
}

const notFetchedPrefix = "it could not be fetched: "

// MayYetBeHad is true for an attempt whose log was given up while its Pod was still there.
func MayYetBeHad(c record.Container) bool { return strings.HasPrefix(c.Log.Why, notFetchedPrefix) }

func notFetched(err error) string {
	return notFetchedPrefix + cmp.Or(err, errors.New("its Node has not answered")).Error()
}

// reaches reports whether a stream lasted until its container's end. The kubelet rounds that time down to the second.
func (f fetched) reaches(attempt record.Container) bool {
	return !f.followedTo.IsZero() && !attempt.FinishedAt.IsZero() && !f.followedTo.Before(attempt.FinishedAt)
}

func wait(ctx context.Context, changed <-chan struct{}, longest time.Duration) {
	timer := time.NewTimer(longest)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-changed:
	case <-timer.C:
	}
}
