package fresh

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	rereadAtOneTime = 8
	// A list is cheaper than reading each by name, unless they are few, or a small part of all that it would bring.
	fewestForAList = 10
	listedPerGet   = 20
)

// readOthers reads the other tracked objects that a verdict rests on: the members that a count keeps in the object's place,
// and its descendants. These come last, since any of them may be held at any time. What has changed goes to the tracker,
// and the result says whether anything had.
func (r *Reader) readOthers(ctx context.Context, claim *tracker.Claim) (missed bool, err error) {
	for _, group := range claim.UnprovenGroups(sharedReadLifetime) {
		newest := claim.Newest(group)
		missed, err = r.groups.start(group, newest.Objects, func() (bool, error) { return r.reread(ctx, newest) })()
		if err != nil {
			return false, fmt.Errorf("reading the newer members of its group: %w", err)
		}
		if missed {
			return true, nil
		}
	}
	if missed, err = r.reread(ctx, claim.Descendants()...); err != nil {
		return false, fmt.Errorf("reading its descendants: %w", err)
	}
	return missed, nil
}

// startOwners begins to read the owners of a Pod that a podTTL takes, and returns the function that waits for them.
// The Pods of one run share each read, since a run of thousands of Pods can itself be a megabyte.
func (r *Reader) startOwners(ctx context.Context, claim *tracker.Claim) func() (missed bool, err error) {
	var awaits []func() (bool, error)
	for _, owner := range claim.Owners() {
		reread := func() (bool, error) { return r.reread(ctx, owner) }
		awaits = append(awaits, r.owners.start(owner.Objects[0].UID(), owner.Objects, reread))
	}
	return func() (missed bool, err error) {
		for _, await := range awaits {
			if missed, err = await(); missed || err != nil {
				break
			}
		}
		return missed, err
	}
}

func (r *Reader) reread(ctx context.Context, all ...tracker.Others) (bool, error) {
	var missed atomic.Bool
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(rereadAtOneTime)
	for _, others := range all {
		correct := func(before *slim.Object, obj metav1.Object) {
			if others.Correct(before, obj) {
				missed.Store(true)
			}
		}
		if n := len(others.Objects); n >= fewestForAList && n*listedPerGet >= others.Among {
			reading.Go(func() error { return r.relist(ctx, others, correct) })
			continue
		}
		for _, object := range others.Objects {
			reading.Go(func() error {
				obj, _, err := r.client.Get(ctx, others.Query.Resource, object.Namespace(), object.Name())
				if err = informers.IgnoreGone(err); err == nil {
					correct(object, obj)
				}
				return err
			})
		}
	}
	err := reading.Wait()
	return missed.Load(), err
}

// relist calls correct for each of the others, with nil for one that is gone.
func (r *Reader) relist(ctx context.Context, others tracker.Others, correct func(*slim.Object, metav1.Object)) error {
	unseen := map[string]*slim.Object{}
	for _, object := range others.Objects {
		unseen[object.Name()] = object
	}
	_, err := r.client.List(ctx, others.Query, func(obj metav1.Object) {
		if object := unseen[obj.GetName()]; object != nil {
			delete(unseen, object.Name())
			correct(object, obj)
		}
	})
	if err != nil {
		return err
	}
	for _, object := range unseen {
		correct(object, nil)
	}
	return nil
}
