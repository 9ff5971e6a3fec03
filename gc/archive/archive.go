// Package archive keeps records in a store. It gives them their keys, and saves, finds, reads, expires and forgets them.
// It knows nothing of the cluster. docs/archive-format.md describes the format.
package archive

import (
	"context"
	"fmt"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
)

var (
	// ErrNotFound says that a record, or a part of one, is not in the store.
	ErrNotFound = store.ErrNotFound
	// ErrFrozen says that a record exists, but that its storage class does not let it be read.
	ErrFrozen = store.ErrFrozen
	// ErrDamaged says that a record is there, but cannot be read.
	ErrDamaged = store.ErrDamaged
)

// Cause says briefly why a call of an Archive failed and what to do, without the URL, the bucket's name or any key.
func Cause(err error) string { return store.Cause(err) }

// IsNoBucket recognises the error of a bucket that does not exist.
func IsNoBucket(err error) bool { return store.IsNoBucket(err) }

// Archive reads and writes the records in one store. It is safe for concurrent use.
type Archive struct {
	store   store.Store
	name    string
	checker store.Checker
}

// Open takes s3://bucket/prefix or file:///path. It makes no request, so a store that is down stops nothing from starting.
func Open(location string) (*Archive, error) {
	s, name, err := store.Open(location)
	if err != nil {
		return nil, err
	}
	return &Archive{store: s, name: name}, nil
}

// String is the URL without its options.
func (a *Archive) String() string { return a.name }

// CheckOptions say what the daemon will ask of the store.
type CheckOptions struct {
	Expires bool // --archive-keep is set.
}

// Check readies the store for writing, and tries with a small file all that the daemon does there.
// The error is for the log, and Cause gives what tenants may read of it.
// The warnings are for what works only in part, and tenants may read them too.
func (a *Archive) Check(ctx context.Context, options CheckOptions) (warnings []string, _ error) {
	// The right to delete may be limited to the parts. No part is outside a namespace's folder, so the second is none.
	found, err := a.checker.Check(ctx, a.store, formatFolder+"/_check", partsFolder+"/_check")
	if err == nil { // Each write does this, outside all folders.
		if _, err = a.isForgotten(ctx, Key{}); err != nil {
			return nil, fmt.Errorf("looking for %s*: %w", tombstonePrefix, err)
		}
	}
	warnings = found.Warnings
	if found.Refusal != nil && options.Expires {
		warnings = append(warnings, "--archive-keep cannot erase records: "+Cause(found.Refusal))
	}
	if found.SecondRefusal != nil {
		warnings = append(warnings, "the parts of records stay in the store after their use: "+Cause(found.SecondRefusal))
	}
	return warnings, err
}
