package store

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

// checksAtOnce bounds the requests that look for locks.
const checksAtOnce = 8

// IsReadOnly is true for the failure of a write or a removal in a store that this process may only read.
func IsReadOnly(err error) bool {
	known, _ := errors.AsType[cause](err)
	return slices.Contains([]cause{errMayNotWrite, errMayNotDelete, errAnonymous, errReadOnly, errPermissions}, known)
}

// probesBeside gives a key that no reader heeds in each folder of some files, since rights can differ from place to place.
func probesBeside(keys []string) (probes []string) {
	for _, key := range keys {
		probes = append(probes, path.Dir(key)+"/_check")
	}
	slices.Sort(probes)
	return slices.Compact(probes)
}

func (d *directory) Erase(ctx context.Context, key string) error { return d.Remove(ctx, key) }

// MayErase writes its probes, since removing a file that is not there needs no right.
func (d *directory) MayErase(ctx context.Context, keys []string) error {
	removeAbandoned(ctx, d, temporaryFolder) // What a crash has left there may be a copy of one of the files.
	for _, probe := range probesBeside(keys) {
		if err := d.Put(ctx, probe, Bytes(nil)); err != nil {
			return err
		}
		if err := d.Remove(ctx, probe); err != nil {
			return err
		}
	}
	return nil
}

// MayErase deletes files that are not there. A bucket with versions answers that with a marker, which is then erased in turn.
func (b *bucket) MayErase(ctx context.Context, keys []string) error {
	for _, probe := range probesBeside(keys) {
		err := b.delete(ctx, probe, "")
		if err == nil && b.transport.versioned.Load() {
			err = b.Erase(ctx, probe)
		}
		if err != nil {
			return err
		}
	}
	if !b.transport.versioned.Load() {
		return nil
	}
	checking, ctx := errgroup.WithContext(ctx)
	checking.SetLimit(checksAtOnce)
	for _, key := range keys {
		checking.Go(func() error {
			versions, _ := b.versionsOf(ctx, key) // The removal will meet any failure again.
			if slices.ContainsFunc(versions, func(version string) bool { return b.isLocked(ctx, key, version) }) {
				return ErrLocked
			}
			return nil
		})
	}
	return checking.Wait()
}

// listWithHidden asks for versions even if no reply has shown any, since a bucket keeps them after its versioning is suspended.
func (b *bucket) listWithHidden(ctx context.Context, folder string, options ListOptions) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		start, seen := b.prefix+folder+"/", map[string]bool{}
		for object, err := range b.objects(ctx, minio.ListObjectsOptions{Prefix: start + options.Prefix, WithVersions: true}) {
			switch status, versioned := statusOf(err), b.transport.versioned.Load(); {
			case status == http.StatusForbidden && versioned:
				yield(Listed{}, ErrNotErased.with(replyOf(err)))
				return
			case status == http.StatusNotImplemented, status/100 == 4 && status != http.StatusTooManyRequests && !versioned:
				options.WithHidden = false
				b.List(ctx, folder, options)(yield)
				return
			case err != nil:
				yield(Listed{}, err)
				return
			}
			if object.IsDeleteMarker || object.VersionID != "" && object.VersionID != "null" {
				b.transport.versioned.Store(true)
			}
			if name := strings.TrimPrefix(object.Key, start); !seen[name] && !strings.Contains(name, "/") && name > options.After {
				if seen[name] = true; !yield(Listed{name, object.LastModified}, nil) {
					return
				}
			}
		}
	}
}
