package main

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// watcher follows one target for wait. The command's lock guards it.
type watcher struct {
	target
	command  *waitCommand
	selector labels.Selector

	synced  bool
	seen    bool
	open    map[types.UID]sighting // not at the goal yet
	settled map[types.UID]bool
}

type sighting struct {
	name    string
	uid     types.UID
	outcome kinds.Outcome
	problem error
}

func newWatcher(command *waitCommand, t target, selector labels.Selector) *watcher {
	return &watcher{target: t, command: command, selector: selector, open: map[types.UID]sighting{}, settled: map[types.UID]bool{}}
}

func (w *watcher) Slim(obj metav1.Object) (sighting, bool) {
	status, err := w.definition.Evaluate(kinds.NewObject(obj))
	return sighting{obj.GetName(), obj.GetUID(), status.Outcome, err}, w.selector.Matches(labels.Set(obj.GetLabels()))
}

func (w *watcher) Replace(all []sighting) {
	w.command.locked(func() {
		for uid, last := range w.open {
			if !slices.ContainsFunc(all, func(one sighting) bool { return one.uid == uid }) {
				w.gone(last)
			}
		}
		for _, one := range all {
			w.observe(one)
		}
		w.synced = true
		w.command.review()
	})
}

func (w *watcher) Update(obj metav1.Object) {
	one, selected := w.Slim(obj)
	w.command.locked(func() {
		if delete(w.open, one.uid); selected {
			w.observe(one)
		}
		w.command.review()
	})
}

// Delete reads the outcome from the last state, which with a TTL of 0 may be the only one to show it.
func (w *watcher) Delete(obj metav1.Object) {
	if one, selected := w.Slim(obj); selected {
		w.command.locked(func() {
			w.observe(one)
			w.gone(one)
			w.command.review()
		})
	}
}

func (w *watcher) Health(err error) {
	w.command.locked(func() {
		switch {
		case apierrors.IsForbidden(err) && w.implied:
			w.command.warnf("skipped %s, which you may not watch", w.definition.Resource)
			w.synced = true
			w.command.review()
		case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			w.command.finish(err)
		case err != nil:
			w.command.warnf("lost the connection to the API server; still waiting")
		}
	})
}

func (w *watcher) observe(one sighting) {
	c := w.command
	w.seen = true
	// For a name, the first object to have it decides.
	if w.settled[one.uid] || w.name != "" && len(w.settled) > 0 {
		return
	}
	name := displayName(w.api, one.name)
	switch {
	case one.outcome == "" && one.problem != nil && c.goal != forDeleted:
		c.finish(fmt.Errorf("%s: %w", name, one.problem))
	case one.outcome == "" || c.goal == forDeleted:
		w.open[one.uid] = one
	case c.goal == forFinished || c.goal == string(one.outcome):
		w.settle(one, string(one.outcome))
	default:
		c.finish(exitError{exitWrongOutcome, fmt.Errorf("%s ended as %s, not %s", name, one.outcome, c.goal)})
	}
}

func (w *watcher) gone(last sighting) {
	switch _, awaited := w.open[last.uid]; {
	case !awaited:
	case w.command.goal == forDeleted:
		w.settle(last, forDeleted)
	default:
		w.command.finish(exitError{exitDeletedFirst, fmt.Errorf("%s was deleted before it was seen to finish", displayName(w.api, last.name))})
	}
}

func (w *watcher) settle(one sighting, how string) {
	delete(w.open, one.uid)
	w.settled[one.uid] = true
	w.command.printf("%s %s", displayName(w.api, one.name), how)
}
