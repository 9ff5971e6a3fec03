// Package passes goes over all the items of a namespace in small steps, so that its user can give up a lock in between.
// It serves namespaces in turn, and merges the requests for one. It knows nothing of its items, and has no lock of its own.
package passes

// Work is what a pass is asked to do, and why. It is a set of bits.
type Work uint8

// This package acts only on Regroup. It merges the others, and hands them back.
const (
	// Holdable reviews only the items that a pause or an unexamined change could hold up, and All reviews each.
	Holdable Work = 1 << iota
	All
	// Regroup ranks every item before it reviews any.
	Regroup
	// Change is for a change that must not be examined until the pass has ended.
	Change
	// Global is for a change that is examined in all namespaces at once.
	Global
	// Notices is for a change in what the namespace's team is to be told.
	Notices
)

// Has reports whether they share a bit.
func (w Work) Has(other Work) bool { return w&other != 0 }

// Target is what passes go over. Rank and Review can be given an item that has gone since Items, and say what it cost.
type Target[T any] interface {
	// Items returns a new slice. The user must itself rank and review an item that comes later.
	Items(namespace string, work Work) []T
	Rank(item T) (cost int)
	Review(item T, work Work) (cost int)
	// Ended follows the last review.
	Ended(namespace string, work Work) (cost int)
}

// Passes has at most one pass under way for each namespace, and one more to follow.
type Passes[T any] struct {
	target      Target[T]
	byNamespace map[string]*pass[T]
	turns       []*pass[T]
}

type pass[T any] struct {
	namespace string
	// running is zero between two passes. It loses Regroup once all items are ranked.
	running, next Work
	left          []T
}

// New returns Passes with nothing to do.
func New[T any](target Target[T]) *Passes[T] {
	return &Passes[T]{target: target, byNamespace: map[string]*pass[T]{}}
}

// Request asks for a pass that begins after this call. One that is under way goes on, so that a stream of requests
// cannot starve the items that it has yet to reach. Only Regroup starts it over, since its ranks are then of no use.
func (p *Passes[T]) Request(namespace string, work Work) {
	one := p.byNamespace[namespace]
	if one == nil {
		one = &pass[T]{namespace: namespace}
		p.byNamespace[namespace], p.turns = one, append(p.turns, one)
	}
	if one.next |= work; work.Has(Regroup) {
		one.next, one.running, one.left = one.next|one.running, 0, nil
	}
}

// Pending is all that has been requested for a namespace and is not yet done.
func (p *Passes[T]) Pending(namespace string) Work {
	if one := p.byNamespace[namespace]; one != nil {
		return one.running | one.next
	}
	return 0
}

// Running is the work of the pass that is under way in a namespace.
func (p *Passes[T]) Running(namespace string) Work {
	if one := p.byNamespace[namespace]; one != nil {
		return one.running
	}
	return 0
}

// With lists the namespaces in which any of that work is pending.
func (p *Passes[T]) With(work Work) (namespaces []string) {
	for _, one := range p.turns {
		if (one.running | one.next).Has(work) {
			namespaces = append(namespaces, one.namespace)
		}
	}
	return namespaces
}

// Idle reports that nothing is pending.
func (p *Passes[T]) Idle() bool { return len(p.turns) == 0 }

// Step works until it has spent the budget, or nothing is left.
func (p *Passes[T]) Step(budget int) {
	for budget > 0 && !p.Idle() {
		one := p.turns[0]
		for budget > 0 && one.running|one.next != 0 {
			budget -= p.advance(one)
		}
		p.turns[0] = nil
		if p.turns = p.turns[1:]; one.running|one.next != 0 {
			p.turns = append(p.turns, one)
		} else {
			delete(p.byNamespace, one.namespace)
		}
	}
}

func (p *Passes[T]) advance(one *pass[T]) (cost int) {
	switch {
	case one.running == 0:
		one.running, one.next = one.next, 0
	case len(one.left) > 0:
		item := one.left[0]
		if one.left = one.left[1:]; one.running.Has(Regroup) {
			return p.target.Rank(item)
		}
		return p.target.Review(item, one.running)
	case one.running.Has(Regroup):
		one.running = one.running&^Regroup | All
	default:
		done := one.running
		one.running, one.left = 0, nil
		return p.target.Ended(one.namespace, done)
	}
	one.left = p.target.Items(one.namespace, one.running)
	return len(one.left)
}
