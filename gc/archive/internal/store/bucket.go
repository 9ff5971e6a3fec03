package store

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
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
)

// bucket is a store behind the S3 API.
type bucket struct {
	name        string
	prefix      string             // It is empty, or ends in a slash.
	encryption  encrypt.ServerSide // nil leaves that to the bucket
	credentials *credentialSource
	transport   *storeTransport
	connect     func(region string) (*regionalClient, error)

	client atomic.Pointer[regionalClient]
	// A store honours If-None-Match on a write, or refuses it, or disregards it and replaces the file. Its replies show which.
	honoursConditions, refusesConditions atomic.Bool
}

type regionalClient struct {
	*minio.Core
	region string
}

var regionName = regexp.MustCompile(`^[-\w]{1,64}$`)

// call makes a request. If the store answers that the bucket is in another region, it is made again there, as are all later ones.
func (b *bucket) call(ctx context.Context, refusal cause, request func(*minio.Core) error) error {
	if err := b.credentials.await(ctx); err != nil {
		return err
	}
	client := b.client.Load()
	err := request(client.Core)
	if region := replyOf(err).Region; region != client.region && regionName.MatchString(region) &&
		(statusOf(err)/100 == 3 || statusOf(err) == http.StatusBadRequest) {
		if client, err = b.connect(region); err != nil {
			return err
		}
		b.client.Store(client)
		err = request(client.Core)
	}
	return b.explain(err, refusal)
}

func (b *bucket) prepare(context.Context) error { return nil }

func (b *bucket) warnings() []string {
	if b.credentials.anonymous.Load() {
		return []string{"no credentials were found, so the store is used without any"}
	}
	return nil
}

// Put looks for the file first, until the store has shown that it would not replace one.
func (b *bucket) Put(ctx context.Context, key string, content *io.SectionReader) error {
	if !b.honoursConditions.Load() {
		if _, err := b.Stat(ctx, key); !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return b.putIfAbsent(ctx, key, content)
}

// putIfAbsent replaces a file in a store that has no conditional writes.
func (b *bucket) putIfAbsent(ctx context.Context, key string, content *io.SectionReader) error {
	if b.refusesConditions.Load() {
		return b.upload(ctx, key, content, false)
	}
	err := b.upload(ctx, key, content, true)
	switch reply := replyOf(err); {
	case reply.StatusCode == http.StatusPreconditionFailed:
		b.honoursConditions.Store(true)
		return nil
	case !b.honoursConditions.Load() && (reply.StatusCode == http.StatusNotImplemented ||
		slices.Contains([]string{minio.NotImplemented, "InvalidArgument", "InvalidRequest"}, reply.Code)):
		err = b.upload(ctx, key, content, false)
		b.refusesConditions.Store(err == nil)
	}
	return err
}

// upload makes one request, with the size and checksums known: without the size minio-go allocates half a gigabyte,
// and an upload in parts would leave them behind after a crash.
func (b *bucket) upload(ctx context.Context, key string, content *io.SectionReader, onlyIfAbsent bool) error {
	whole := func() io.Reader { return io.NewSectionReader(content, 0, content.Size()) }
	md5Sum, shaSum := md5.New(), sha256.New() // MD5 only detects damage, and a bucket with Object Lock demands it.
	// With a limit, the copy's buffer is no larger than the file, and most files are empty.
	if _, err := io.CopyN(io.MultiWriter(md5Sum, shaSum), whole(), content.Size()); err != nil {
		return err
	}
	// The sum is given, so the body needs no signed chunks.
	options := minio.PutObjectOptions{DisableContentSha256: true, ServerSideEncryption: b.encryption}
	if strings.HasSuffix(key, ".zip") {
		options.ContentType = "application/zip"
	}
	if onlyIfAbsent {
		options.SetMatchETagExcept("*")
	}
	return b.call(ctx, errMayNotWrite, func(client *minio.Core) error {
		_, err := client.PutObject(ctx, b.name, b.prefix+key, whole(), content.Size(),
			base64.StdEncoding.EncodeToString(md5Sum.Sum(nil)), hex.EncodeToString(shaSum.Sum(nil)), options)
		return err
	})
}

func (b *bucket) Stat(ctx context.Context, key string) (int64, error) {
	var info minio.ObjectInfo
	err := b.read(ctx, key, func(client *minio.Core) (err error) {
		info, err = client.StatObject(ctx, b.name, b.prefix+key, minio.StatObjectOptions{})
		return err
	})
	return info.Size, err
}

// read is call for a request that reads one file, and gives ErrNotFound if there is none. After a refusal it lists the key:
// where the right to list is limited to a prefix, a missing file gives 403, and the reply to a HEAD has no body to give a reason in.
func (b *bucket) read(ctx context.Context, key string, request func(*minio.Core) error) error {
	err := b.call(ctx, errMayNotRead, request)
	switch status := statusOf(err); {
	case isMissing(err):
		return ErrNotFound
	case errors.Is(err, ErrFrozen) || status != http.StatusForbidden && status != http.StatusBadRequest:
		return err
	}
	for object, listErr := range b.objects(ctx, minio.ListObjectsOptions{Prefix: b.prefix + key, MaxKeys: 1}) {
		if listErr != nil {
			return listErr
		}
		if object.Key == b.prefix+key {
			return err
		}
	}
	return ErrNotFound
}

// objects ends after an error.
func (b *bucket) objects(ctx context.Context, request minio.ListObjectsOptions) iter.Seq2[minio.ObjectInfo, error] {
	request.FetchOwner = new(false)
	return func(yield func(minio.ObjectInfo, error) bool) {
		begun := false
		err := b.call(ctx, errMayNotList, func(client *minio.Core) error {
			for object := range client.ListObjectsIter(ctx, b.name, request) {
				if object.Err != nil && begun { // It must not be made again from the start.
					yield(object, b.explain(object.Err, errMayNotList))
					return nil
				}
				if object.Err != nil {
					return object.Err
				}
				if begun = true; !yield(object, nil) {
					return nil
				}
			}
			return ctx.Err() // minio-go then ends the list as if it were whole.
		})
		if err != nil {
			yield(minio.ObjectInfo{}, err)
		}
	}
}

// entries gives a folder's folders too, with a slash at the end of their names.
func (b *bucket) entries(ctx context.Context, folder string, options ListOptions) iter.Seq2[Listed, error] {
	folder = b.prefix + folder + "/"
	request := minio.ListObjectsOptions{Prefix: folder + options.Prefix, MaxKeys: min(options.PageSize, 1000)}
	if options.After != "" {
		request.StartAfter = folder + options.After
	}
	return func(yield func(Listed, error) bool) {
		for object, err := range b.objects(ctx, request) {
			if !yield(Listed{strings.TrimPrefix(object.Key, folder), object.LastModified}, err) {
				return
			}
		}
	}
}

func (b *bucket) List(ctx context.Context, folder string, options ListOptions) iter.Seq2[Listed, error] {
	if options.WithHidden {
		return b.listWithHidden(ctx, folder, options)
	}
	return func(yield func(Listed, error) bool) {
		for one, err := range b.entries(ctx, folder, options) {
			// In a bucket with versions, SeaweedFS also gives the name that the list was to start after.
			if (err != nil || !strings.HasSuffix(one.Name, "/") && one.Name > options.After) && !yield(one, err) {
				return
			}
		}
	}
}

func (b *bucket) Folders(ctx context.Context, folder string) (names []string, _ error) {
	for one, err := range b.entries(ctx, folder, ListOptions{}) {
		if err != nil {
			return nil, err
		}
		if name, isFolder := strings.CutSuffix(one.Name, "/"); isFolder {
			names = append(names, name)
		}
	}
	return names, nil
}
