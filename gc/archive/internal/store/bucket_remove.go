package store

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"
)

// Remove hides a file whose versions it may not erase.
func (b *bucket) Remove(ctx context.Context, key string) error {
	err := b.Erase(ctx, key)
	if errors.Is(err, ErrNotErased) {
		return cmp.Or(b.delete(ctx, key, ""), err)
	}
	return err
}

// Erase takes every version of a file, since in a bucket that keeps them a plain delete only hides it.
// A file that is locked stays in sight, so that it is found and erased once the lock has ended.
func (b *bucket) Erase(ctx context.Context, key string) error {
	if !b.transport.versioned.Load() {
		if err := b.delete(ctx, key, ""); err != nil || !b.transport.versioned.Load() {
			return err
		}
	}
	err := b.eraseVersions(ctx, key)
	switch status := statusOf(err); {
	case errors.Is(err, ErrLocked):
		return err
	case status == http.StatusNotImplemented: // Some stores give a version's ID, and keep no versions.
		return b.delete(ctx, key, "")
	case status == http.StatusForbidden:
		return ErrNotErased.with(replyOf(err))
	}
	return err
}

// delete takes no version for the file itself.
func (b *bucket) delete(ctx context.Context, key, version string) error {
	err := b.call(ctx, errMayNotDelete, func(client *minio.Core) error {
		return client.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{VersionID: version})
	})
	switch status := statusOf(err); {
	case isMissing(err):
		return nil
	case status/100 == 4 && (aboutLock.MatchString(replyOf(err).Message) || b.isLocked(ctx, key, version)):
		return ErrLocked.with(replyOf(err))
	}
	return err
}

// isLocked is for stores that answer for a lock as for a missing right. It is false if they do not tell.
func (b *bucket) isLocked(ctx context.Context, key, version string) bool {
	if version == "" {
		return false
	}
	info, err := b.client.Load().StatObject(ctx, b.name, b.prefix+key, minio.StatObjectOptions{VersionID: version})
	until, _ := time.Parse(time.RFC3339, info.Metadata.Get("X-Amz-Object-Lock-Retain-Until-Date"))
	return err == nil && (until.After(time.Now()) || info.Metadata.Get("X-Amz-Object-Lock-Legal-Hold") == "ON")
}

// versionsOf gives the newest first.
func (b *bucket) versionsOf(ctx context.Context, key string) (versions []string, _ error) {
	for object, err := range b.objects(ctx, minio.ListObjectsOptions{Prefix: b.prefix + key, WithVersions: true}) {
		if err != nil {
			return nil, err
		}
		if object.Key == b.prefix+key {
			versions = append(versions, object.VersionID)
		}
	}
	return versions, nil
}

func (b *bucket) eraseVersions(ctx context.Context, key string) error {
	versions, err := b.versionsOf(ctx, key)
	if err != nil {
		return err
	}
	// The oldest goes first, or a failure could bring it back into sight.
	for _, version := range slices.Backward(versions) {
		if err := b.delete(ctx, key, version); err != nil {
			return err
		}
	}
	return nil
}
