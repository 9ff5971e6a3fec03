package gc

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// This file reads afresh the other tracked objects that a verdict rests on: the members that a count keeps
// in the object's place, and its descendants. What has changed goes to the tracker.

const (
	rereadAtOneTime = 8
	// A list is cheaper than reading each by name, unless they are few, or a small part of all that it would bring.
	fewestForAList = 10
	listedPerGet   = 20
)

// rereadOthers reports whether the tracker had missed a change. The descendants come last, since any of them may be held at any time.
func (c *Collector) rereadOthers(ctx context.Context, claim *tracker.Claim) (missed bool, err error) {
	for _, group := range claim.UnprovenGroups(sharedReadLifetime) {
		missed, err = c.groupReads.start(group, func() (bool, error) { return c.reread(ctx, claim.Newest(group)) })()
		if err != nil {
			return false, fmt.Errorf("reading the newer members of its group: %w", err)
		}
		if missed {
			return true, nil
		}
	}
	if missed, err = c.reread(ctx, claim.Descendants()...); err != nil {
		return false, fmt.Errorf("reading its descendants: %w", err)
	}
	return missed, nil
}

func (c *Collector) reread(ctx context.Context, all ...tracker.Others) (bool, error) {
	var missed atomic.Bool
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(rereadAtOneTime)
	for _, others := range all {
		correct := func(before *slim.Object, obj metav1.Object) {
			if others.Correct(before, obj) {
				missed.Store(true)
			}
		}
		if n := len(others.Records); n >= fewestForAList && n*listedPerGet >= others.Among {
			reading.Go(func() error { return c.relist(ctx, others, correct) })
			continue
		}
		for _, record := range others.Records {
			reading.Go(func() error {
				obj, _, err := c.client.Get(ctx, others.Query.Resource, record.Namespace(), record.Name)
				if err = ignoreGone(err); err == nil {
					correct(record, obj)
				}
				return err
			})
		}
	}
	err := reading.Wait()
	return missed.Load(), err
}

// relist calls correct for each record, with nil if its object is gone.
func (c *Collector) relist(ctx context.Context, others tracker.Others, correct func(*slim.Object, metav1.Object)) error {
	unseen := map[string]*slim.Object{}
	for _, record := range others.Records {
		unseen[record.Name] = record
	}
	_, err := c.client.List(ctx, others.Query, func(obj metav1.Object) {
		if record := unseen[obj.GetName()]; record != nil {
			delete(unseen, record.Name)
			correct(record, obj)
		}
	})
	if err != nil {
		return err
	}
	for _, record := range unseen {
		correct(record, nil)
	}
	return nil
}
