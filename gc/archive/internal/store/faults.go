package store

import (
	"context"
	"errors"
	"fmt"
)

// cause says what is wrong with a store and what to do. Tenants read it, so it is a constant, and can name no bucket, path or key.
type cause string

func (c cause) Error() string { return string(c) }

// with adds the details, which are for the log and for those who hold the store's credentials.
func (c cause) with(details error) error { return fmt.Errorf("%w (%w)", c, details) }

const (
	// ErrSlow says that a call has passed the store's own deadline.
	ErrSlow cause = "the store does not answer in time: see that its server is up and can be reached"
	// ErrFull says that a write has found no room.
	ErrFull cause = "the store is full: give it more room, or remove old records"
	// ErrLocked comes from a removal, and may hold for that file alone.
	ErrLocked cause = "the bucket's Object Lock forbids removing a file until its retention ends"
	// ErrNotErased says that a file's versions may not be erased. After Remove, the file can no longer be seen.
	ErrNotErased cause = "the bucket has versions, so a removed file is only hidden: to erase it, grant s3:ListBucketVersions and " +
		"s3:DeleteObjectVersion, or let a lifecycle rule expire noncurrent versions"

	errUnknown      cause = "the store fails, and the daemon's log says how"
	errMayNotDelete cause = "the store refuses to delete: grant s3:DeleteObject"
	errPermissions  cause = "the directory's permissions forbid it: see to the volume's owner, as with podSecurityContext.fsGroup"
)

// Cause says briefly why a call failed and what to do, without the URL, the bucket's name or any key.
func Cause(err error) string {
	if known, found := errors.AsType[cause](err); found {
		return string(known)
	}
	for _, plain := range []error{ErrFrozen, ErrDamaged} {
		if errors.Is(err, plain) {
			return plain.Error()
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return string(ErrSlow)
	}
	return string(errUnknown)
}
