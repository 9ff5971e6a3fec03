// Package workqueue is the daemon's delaying workqueue, in two stages that know nothing of their items.
// A Delay holds each item until its deadline, and a Queue hands those that are due to workers, by namespace in turn.
//
// client-go's queue would not do, since it can neither postpone an item nor take one back, and has no order but arrival.
package workqueue
