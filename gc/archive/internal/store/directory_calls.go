package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// callsAtOnce bounds the threads that a volume which hangs can take.
const callsAtOnce = 32

const (
	errNoDirectory cause = "the archive's directory cannot be opened: see that its volume is mounted"
	errReadOnly    cause = "the volume is mounted read-only"
	errNoRenames   cause = "the volume has neither links nor renames, as with Mountpoint for S3, so no file can appear whole: " +
		"give the bucket's own s3:// URL instead"
)

// callVolume waits for work no longer than ctx, the directory's patience and any extra time allow. No system call can be cancelled,
// and on a hard NFS mount one lasts for as long as the server is away. So work runs on its own, and may outlive the call:
// it must share nothing with the caller but its result, which is closed if it comes too late.
func callVolume[T any](ctx context.Context, d *directory, extra time.Duration, work func() (T, error)) (none T, _ error) {
	type outcome struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeoutCause(ctx, d.patience+extra, ErrSlow)
	defer cancel()
	if ctx.Err() != nil {
		return none, orSlow(ctx, ctx.Err())
	}
	select {
	case d.calls <- struct{}{}:
	case <-ctx.Done():
		return none, orSlow(ctx, ctx.Err())
	}
	done := make(chan outcome)
	go func() {
		defer func() { <-d.calls }()
		value, err := work()
		select {
		case done <- outcome{value, err}:
		case <-ctx.Done():
			if opened, needsClosing := any(value).(io.Closer); needsClosing && err == nil {
				_ = opened.Close()
			}
		}
	}()
	select {
	case result := <-done:
		return result.value, explainFileError(result.err)
	case <-ctx.Done():
		return none, orSlow(ctx, ctx.Err())
	}
}

func explainFileError(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return ErrFull.with(err)
	case errors.Is(err, syscall.EROFS):
		return errReadOnly.with(err)
	case errors.Is(err, fs.ErrPermission):
		return errPermissions.with(err)
	}
	return err
}

// closeSoon does not wait, since even closing can hang. Nothing can be opened then, so these calls do not pile up.
func closeSoon(opened io.Closer) { go func() { _ = opened.Close() }() }

// localFile reads a file of a directory, for as long as the context of its opening lasts.
type localFile struct {
	ctx       context.Context //nolint:containedctx // ReadAt takes none.
	directory *directory
	content   *os.File
	length    int64
}

func (f *localFile) Size() int64 { return f.length }

func (f *localFile) ReadAt(data []byte, offset int64) (int, error) {
	buffer := make([]byte, len(data))
	read, err := callVolume(f.ctx, f.directory, 0, func() (int, error) { return f.content.ReadAt(buffer, offset) })
	if err != nil && !errors.Is(err, io.EOF) && offset >= 0 { // Only a damaged ZIP leads to a negative offset.
		err = ReadFailure{err}
	}
	return copy(data, buffer[:read]), err
}

func (f *localFile) Close() error {
	closeSoon(f.content)
	return nil
}
