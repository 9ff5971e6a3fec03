package capture

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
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

// view is what a read needs to know of its attempt at one instant.
type view struct {
	logRequest
	run tracker.Run
	// wanted is false if there is no more to read. Lost says that the kubelet can no longer be asked.
	wanted, lost, gone, terminating bool
	changed                         <-chan struct{}
}

func (c *Capturer) viewOf(m *member, a *attempt) view {
	c.mu.Lock()
	defer c.mu.Unlock()
	return view{
		logRequest: logRequest{
			namespace: m.Namespace, attempt: a.status, limit: c.Contents.LogBytes, room: c.room,
			follow:     m.terminating && a.status.IsRunning() && !m.Finished,
			mayRestart: !m.Finished && (a.status.Previous || a.status.ExitCode != nil && *a.status.ExitCode != 0),
		},
		run: m.run.Run, wanted: !m.dropped && m.wantsReading(a), lost: m.gone || !a.served, gone: m.gone || m.dropped,
		terminating: m.terminating, changed: m.changed,
	}
}

// fetch reads one attempt's log until it has all that can be had.
func (c *Capturer) fetch(ctx context.Context, m *member, a *attempt) {
	defer c.endFetch(m, a)
	var followed fetched // of the last stream that came to a clean end
	started, pause := time.Now(), firstPause
	for v := c.viewOf(m, a); v.wanted && ctx.Err() == nil; v = c.viewOf(m, a) {
		if v.lost {
			c.settle(m, a, followed, v.whyLost())
			return
		}
		got, admitted, err := c.readInTurn(ctx, m, a, v)
		if errors.Is(err, errOtherAttempt) && !v.attempt.Previous { // The status has yet to show the restart.
			v.attempt.Previous = true
			got, admitted, err = c.readInTurn(ctx, m, a, v)
		}
		if !admitted {
			continue
		}
		final := err == nil && !v.follow
		if !got.followedTo.IsZero() {
			followed = got
		}
		// The stream went on through a rotation, or the log has gone since.
		if streamHasMore := !v.follow && !followed.followedTo.IsZero() && got.log.ServedBytes < followed.log.ServedBytes; streamHasMore &&
			(final || followed.reaches(v.attempt)) {
			got.tail.Close()
			c.settle(m, a, followed, "")
			return
		}
		c.keep(m, a, got, err, final)
		switch {
		case final:
			return
		case err == nil && time.Since(started) < patienceWithNode:
			wait(ctx, v.changed, statusLag)
		case err == nil || c.givesUp(v, err, started):
			c.settle(m, a, followed, notFetched(err))
			return
		default:
			if v.terminating && time.Since(started) < time.Minute { // The log will soon be gone.
				pause = min(pause, time.Second/2)
			}
			wait(ctx, v.changed, pause)
			pause = min(longestPause, 2*pause)
		}
	}
}

func (v view) whyLost() string {
	if v.gone {
		return archive.PodWasGone
	}
	return "the container restarted before the log could be read"
}

const notFetchedPrefix = "it could not be fetched: "

// MayYetBeHad is true for an attempt whose log was given up while its Pod was still there.
func MayYetBeHad(c archive.Container) bool { return strings.HasPrefix(c.Log.Why, notFetchedPrefix) }

func notFetched(err error) string {
	return notFetchedPrefix + cmp.Or(err, errors.New("its Node has not answered")).Error()
}

// reaches reports whether a stream lasted until its container's end. The kubelet rounds that time down to the second.
func (f fetched) reaches(attempt archive.Container) bool {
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

// readInTurn is not admitted if the Pod changes while it waits for its turn.
func (c *Capturer) readInTurn(ctx context.Context, m *member, a *attempt, v view) (got fetched, admitted bool, err error) {
	done := c.logs.nodes.admit(ctx, v.logRequest, v.changed)
	if done == nil {
		return got, false, nil
	}
	defer done()
	if !v.follow {
		c.logs.nodes.timed(v.attempt.Node, func() error {
			got, err = c.logs.read(ctx, v.logRequest)
			return err
		})
		return got, true, err
	}
	ctx, cancel := context.WithTimeout(ctx, patienceWithNode)
	defer cancel()
	go func() { // A stream from a Node that has died would otherwise stay open.
		defer cancel()
		for now := v; !now.gone && ctx.Err() == nil; now = c.viewOf(m, a) {
			wait(ctx, now.changed, patienceWithNode)
		}
		wait(ctx, nil, lastWords)
	}()
	got, err = c.logs.read(ctx, v.logRequest)
	return got, true, err
}

// givesUp counts a failure, and says whether to do without the log. A right that is lacking is never a reason to.
func (c *Capturer) givesUp(v view, err error, started time.Time) bool {
	if _, answered := errors.AsType[kubeletFailure](err); answered {
		return time.Since(started) > patienceWithKubelet && !v.follow || time.Since(started) > patienceWithNode
	}
	if c.lifetime.Err() == nil {
		v.run.Metrics.SavingFailed(metrics.CauseCluster)
	}
	if since := c.logs.nodes.state(v.attempt.Node).failingSince; !since.IsZero() && since.Before(started) {
		started = since
	}
	status := apierr.Status(err)
	return time.Since(started) >= patienceWithNode && status != http.StatusForbidden && status != http.StatusUnauthorized
}

// keep takes what a request has brought, if that is better than what the attempt has.
func (c *Capturer) keep(m *member, a *attempt, got fetched, err error, final bool) {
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
func (c *Capturer) settle(m *member, a *attempt, followed fetched, why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a.settled = true
	switch {
	case followed.reaches(a.status) && a.log == followed.log && a.tail != nil:
		a.log = followed.whole
	case a.log.State == "":
		a.log = archive.Log{State: archive.Unavailable, Why: why}
	}
	a.version = m.touch()
}

func (c *Capturer) endFetch(m *member, a *attempt) {
	c.mu.Lock()
	a.readingSince = time.Time{}
	c.advance(m)
	run, news := m.run.UID(), !m.dropped && m.readingSince().IsZero()
	c.mu.Unlock()
	if news {
		c.Runs.Captured(run)
	}
}
