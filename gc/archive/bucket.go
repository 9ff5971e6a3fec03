package archive

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// bucket is a store behind the S3 API.
type bucket struct {
	client *minio.Core
	name   string
	prefix string // It is empty, or ends in a slash.
}

func statusOf(err error) int { return minio.ToErrorResponse(err).StatusCode }

// isMissing is false for a bucket that is missing, which is a fault.
func isMissing(err error) bool {
	return statusOf(err) == http.StatusNotFound && !IsNoBucket(err)
}

// IsNoBucket recognises the error of a bucket that does not exist.
func IsNoBucket(err error) bool { return minio.ToErrorResponse(err).Code == minio.NoSuchBucket }

func (b *bucket) tidy() error { return nil }

// put makes one request, with the size and checksums known: without the size minio-go allocates half a gigabyte,
// and an upload in parts would leave them behind after a crash.
func (b *bucket) put(ctx context.Context, key string, content *io.SectionReader) error {
	const slowestUpload = 256 << 10 // It is in bytes a second.
	ctx, cancel := context.WithTimeout(ctx, replyTimeout+time.Duration(content.Size()/slowestUpload)*time.Second)
	defer cancel()
	md5Sum, shaSum := md5.New(), sha256.New() // MD5 only detects damage, and a bucket with Object Lock demands it.
	if _, err := io.Copy(io.MultiWriter(md5Sum, shaSum), content); err != nil {
		return err
	}
	send := func(onlyIfAbsent bool) error {
		options := minio.PutObjectOptions{DisableContentSha256: true} // The sum is given, so the body needs no signed chunks.
		if strings.HasSuffix(key, ".zip") {
			options.ContentType = "application/zip"
		}
		if onlyIfAbsent {
			options.SetMatchETagExcept("*")
		}
		_, err := b.client.PutObject(ctx, b.name, b.prefix+key, io.NewSectionReader(content, 0, content.Size()), content.Size(),
			base64.StdEncoding.EncodeToString(md5Sum.Sum(nil)), hex.EncodeToString(shaSum.Sum(nil)), options)
		return err
	}
	switch err := send(true); statusOf(err) {
	case http.StatusPreconditionFailed:
		return nil
	case http.StatusNotImplemented: // The store has no conditional writes.
		if _, err := b.stat(ctx, key); !errors.Is(err, ErrNotFound) {
			return err
		}
		return send(false)
	default:
		return err
	}
}

func (b *bucket) stat(ctx context.Context, key string) (int64, error) {
	info, err := b.client.StatObject(ctx, b.name, b.prefix+key, minio.StatObjectOptions{})
	if isMissing(err) {
		return 0, ErrNotFound
	}
	return info.Size, err
}

func (b *bucket) entries(ctx context.Context, folder string, options listOptions) iter.Seq2[listed, error] {
	folder = b.prefix + folder + "/"
	request := minio.ListObjectsOptions{Prefix: folder + options.prefix, MaxKeys: min(options.pageSize, 1000), FetchOwner: new(false)}
	if options.after != "" {
		request.StartAfter = folder + options.after
	}
	return func(yield func(listed, error) bool) {
		for object := range b.client.ListObjectsIter(ctx, b.name, request) {
			if !yield(listed{strings.TrimPrefix(object.Key, folder), object.LastModified}, object.Err) || object.Err != nil {
				return
			}
		}
		if ctx.Err() != nil { // minio-go then ends the list as if it were whole.
			yield(listed{}, ctx.Err())
		}
	}
}

func (b *bucket) list(ctx context.Context, folder string, options listOptions) iter.Seq2[listed, error] {
	return func(yield func(listed, error) bool) {
		for one, err := range b.entries(ctx, folder, options) {
			if !strings.HasSuffix(one.name, "/") && !yield(one, err) {
				return
			}
		}
	}
}

func (b *bucket) folders(ctx context.Context, folder string) (names []string, _ error) {
	for one, err := range b.entries(ctx, folder, listOptions{}) {
		if err != nil {
			return nil, err
		}
		if name, isFolder := strings.CutSuffix(one.name, "/"); isFolder {
			names = append(names, name)
		}
	}
	return names, nil
}

func (b *bucket) remove(ctx context.Context, key string) error {
	return b.client.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{})
}
