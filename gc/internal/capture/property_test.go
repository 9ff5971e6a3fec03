package capture

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
)

// history plays random lives of Pods. A calm one has a watch that is on time and kubelets that work, so nothing may be lost in it.
type history struct {
	*world
	random *rand.Rand
	calm   bool
	all    []*pod
	// lagging has the states that the watch has yet to bring.
	lagging []witness.Sighting
	// shown has the attempts whose end the watch has brought.
	shown map[string]bool
}

func TestEveryAttemptIsInTheRecordOrAccountedFor(t *testing.T) {
	for seed := range uint64(24) {
		play(t, fmt.Sprint("seed ", seed), func(w *world) {
			h := &history{world: w, random: rand.New(rand.NewPCG(seed, 22)), calm: seed%3 == 0, shown: map[string]bool{}}
			for range 60 {
				h.step()
			}
			h.deliver()
			w.setStoreDown(false)
			for _, p := range w.livePods() {
				if p.suffer(nil); p.deleted != nil && p.last().ended.IsZero() {
					h.tell(p.exit(143))
				}
			}
			h.deliver()
			w.pass(time.Duration(h.random.IntN(2)) * time.Minute)
			w.wantNoSecretIn("_parts")
			r := w.save()
			for _, p := range h.all {
				h.judge(r, p)
			}
			w.wantNoSecretIn("runs")
			w.Forget(jobUID)
			w.pass(time.Minute)
			w.wantNothingHeld()
			w.wantParts(0)
		})
	}
}

func (h *history) step() {
	live := h.livePods()
	if len(live) == 0 || h.random.IntN(10) == 0 {
		p := h.pending(fmt.Sprint("p", len(h.all)))
		h.all = append(h.all, p)
		h.tell(p)
		h.tell(h.say(p.restart()))
		return
	}
	p := live[h.random.IntN(len(live))]
	switch chance := h.random.IntN(12); {
	case chance == 0:
		h.setStoreDown(h.random.IntN(2) == 0)
	case chance == 1 && !h.calm:
		p.suffer([]fault{nil, nil, failing(errNodeDown), failing(errForbidden), runtimeDown, cutting}[h.random.IntN(6)])
	case chance == 2 && !h.calm && h.random.IntN(3) == 0:
		h.lagging = nil
		h.relist()
	default:
		h.tell(h.advance(p))
	}
	if h.calm || h.random.IntN(3) > 0 {
		h.deliver()
	}
	h.pass([]time.Duration{250 * time.Millisecond, 400 * time.Millisecond, 2 * time.Second, 12 * time.Second}[h.random.IntN(4)])
}

// cutting ends each log within its first line.
func cutting(options corev1.PodLogOptions, reply string) (string, error) {
	if isProbe(options) {
		return reply, nil
	}
	return reply[:min(3, len(reply))], nil
}

// advance takes a Pod one step along the states that kubelets show.
func (h *history) advance(p *pod) *pod {
	switch ended := !p.last().ended.IsZero(); {
	case p.deleted != nil && p.phase == corev1.PodFailed:
		return p.remove()
	case p.phase == corev1.PodFailed, p.deleted == nil && h.random.IntN(8) == 0:
		return p.terminate()
	case !ended:
		return h.say(p).exit(int32(len(p.lives)))
	case p.deleted != nil || h.random.IntN(6) == 0:
		return p.finish()
	case !p.backingOff && h.random.IntN(2) == 0:
		return p.backOff()
	}
	return h.say(p.restart())
}

// say prints what no other attempt does, and sometimes enough to take room.
func (h *history) say(p *pod) *pod {
	line := fmt.Sprintln(p.name, "attempt", len(p.lives), "at", len(p.last().text))
	if h.random.IntN(8) == 0 {
		p.print(strings.Repeat(line, 2000))
	}
	return p.print(line + "end of " + line)
}

func (h *history) tell(p *pod) { h.lagging = append(h.lagging, p.sighting()) }

func (h *history) deliver() {
	for _, seen := range h.lagging {
		obj, err := seen.Raw.Pod()
		h.check(err)
		for _, c := range record.ContainersOf(obj) {
			if c.ExitCode != nil {
				h.shown[fmt.Sprint(c.PodUID, c.Attempt)] = true
			}
		}
		h.Saw(seen)
	}
	h.lagging = nil
	h.pass(0)
}

func (h *history) judge(r savedRun, p *pod) {
	for i, l := range p.lives {
		c, found := r.attempt(p, i+1)
		text := r.files[c.Log.File]
		leftOut := i > 0 && i <= len(p.lives)-draft.MostAttempts
		switch {
		case leftOut && !found:
		case h.shown[fmt.Sprint(p.uid, i+1)] && c.ExitCode == nil, c.ExitCode != nil && *c.ExitCode != l.exitCode:
			h.t.Errorf("attempt %d of %s exited with %d, but is %+v", i+1, p.name, l.exitCode, c)
		case !found: // The watch has missed it.
			if !p.gone && !strings.Contains(strings.Join(r.Gaps, " "), "earlier attempts") {
				h.t.Errorf("attempt %d of %s is missing, but the gaps are %q", i+1, p.name, r.Gaps)
			}
		case !strings.HasPrefix(l.text, text), c.Log.State == record.Complete && text != l.text:
			h.t.Errorf("attempt %d of %s printed %.60q, but has %+v with %.60q", i+1, p.name, l.text, c.Log, text)
		case c.Log.State != record.Complete && c.Log.Why == "":
			h.t.Errorf("attempt %d of %s does not say why it is %s", i+1, p.name, c.Log.State)
		case h.calm && !l.ended.IsZero(), !p.gone && i == len(p.lives)-1 && c.Log.State == record.Unavailable:
			r.want(p, i+1, record.Complete, l.text)
		}
	}
}
