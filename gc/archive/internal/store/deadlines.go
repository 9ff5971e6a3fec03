package store

import (
	"context"
	"errors"
	"time"
)

const (
	// storePatience is how long a store may take over one step: a request, a page of a list, or a read.
	storePatience = 20 * time.Second
	// A transfer that is slower than this, in bytes a second, uses up that patience.
	slowestUpload   = 256 << 10
	slowestDownload = 16 << 10
)

func timeFor(size, bytesPerSecond int64) time.Duration {
	return time.Duration(float64(max(0, size)) / float64(bytesPerSecond) * float64(time.Second))
}

// orSlow returns err, unless it was the store's own deadline that ended ctx.
func orSlow(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), ErrSlow) {
		return ErrSlow
	}
	return err
}
