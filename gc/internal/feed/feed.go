// Package feed has the life cycle that all feeds share. A feed takes the objects of one resource, in one namespace
// or in all, from an informer to the tracker.
package feed

import (
	"context"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/informers"
)

// Life is embedded in each feed. It lasts from NewLife until Retire.
type Life struct {
	query    informers.Query
	lifetime context.Context
	retire   context.CancelFunc
	// Failure is the state of the watch. The tracker's lock guards it.
	Failure apierr.Lasting
}

// NewLife starts the life of a feed that is to be given the objects of that query.
func NewLife(query informers.Query) Life {
	lifetime, retire := context.WithCancel(context.Background())
	return Life{query: query, lifetime: lifetime, retire: retire}
}

// Query says which objects the feed is to be given.
func (l *Life) Query() informers.Query { return l.query }

// Covers reports whether the query takes in a namespace.
func (l *Life) Covers(namespace string) bool {
	return l.query.Namespace == "" || l.query.Namespace == namespace
}

// Lifetime ends when the feed is retired, which is to stop its informer.
func (l *Life) Lifetime() context.Context { return l.lifetime }

// Retire ends the feed's life.
func (l *Life) Retire() { l.retire() }

// Retired says that the feed must ignore what its informer still brings.
func (l *Life) Retired() bool { return l.lifetime.Err() != nil }

// Failing reports whether the last list or watch has failed.
func (l *Life) Failing() bool { return l.Failure.Failing() }
