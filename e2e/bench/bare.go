package main

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/informers"
)

// bareWorkers is twice ttlgc's number, so that only the control plane bounds the bare client's rate.
const bareWorkers = 32

// bareClient sends the requests that ttlgc sends for each one-Pod Job in the background, with ttlgc's rights and encodings.
// It watches nothing, judges nothing, and never waits for the garbage collector.
func (a *arena) bareClient(ctx context.Context, namespace string, jobs int) drainer {
	return func() (func(), error) {
		client, err := informers.NewClient(a.asDaemon)
		if err != nil {
			return nil, err
		}
		resources, done := jobOf(1).resources(), make(chan struct{})
		go func() {
			defer close(done)
			deleting, ctx := errgroup.WithContext(ctx)
			deleting.SetLimit(bareWorkers)
			for i := range jobs {
				deleting.Go(func() error {
					return readAndDelete(ctx, client, informers.Ref{Resource: resources[0], Namespace: namespace, Name: runName(i)},
						informers.Ref{Resource: resources[1], Namespace: namespace, Name: childName(runName(i), 0)})
				})
			}
			if err := deleting.Wait(); err != nil {
				fmt.Fprintln(os.Stderr, "bench: the bare client failed, so the drain will time out:", err)
			}
		}()
		return func() { <-done }, nil
	}
}

// readAndDelete reads all the objects, and then deletes each with preconditions. The garbage collector may come first to a dependent.
func readAndDelete(ctx context.Context, client *informers.Client, refs ...informers.Ref) (err error) {
	read := make([]metav1.Object, len(refs))
	for i, ref := range refs {
		if read[i], _, err = client.Get(ctx, ref.Resource, ref.Namespace, ref.Name); err != nil {
			return err
		}
	}
	for i, ref := range refs {
		err := client.Delete(ctx, ref, read[i].GetUID(), read[i].GetResourceVersion(), metav1.DeletePropagationBackground)
		if err != nil && (i == 0 || !informers.IsGone(err) && !apierrors.IsConflict(err)) {
			return err
		}
	}
	return nil
}
