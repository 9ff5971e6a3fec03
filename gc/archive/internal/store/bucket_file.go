package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
)

const (
	// endBytes come with the first request. They hold a ZIP's directory and record.json, and all of a usual record.
	endBytes = 64 << 10
	// longestSkip is how far a reply is read on and discarded, rather than asked for anew.
	longestSkip = 64 << 10

	errNoRanges cause = "the store does not answer a request for a part of a file with that part: see to any proxy before it"
)

// remoteFile reads an object in a bucket. Reads that follow each other share one request, so a ZIP's member costs one.
// It is not safe for concurrent use.
type remoteFile struct {
	get      func(from, to int64) (io.ReadCloser, error) // Both ends are inclusive.
	length   int64
	end      []byte
	body     io.ReadCloser // It is nil until something before the end is read.
	position int64         // body has reached this offset.
}

func (b *bucket) Open(ctx context.Context, key string) (File, error) {
	get := func(from, to int64) (body io.ReadCloser, header http.Header, _ error) {
		var options minio.GetObjectOptions
		if err := options.SetRange(from, to); err != nil {
			return nil, nil, err
		}
		err := b.read(ctx, key, func(client *minio.Core) (err error) {
			body, _, header, err = client.GetObject(ctx, b.name, b.prefix+key, options)
			return err
		})
		return body, header, err
	}
	f := &remoteFile{get: func(from, to int64) (io.ReadCloser, error) {
		body, header, err := get(from, to)
		if err == nil && from > 0 && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", from)) {
			_ = body.Close()
			return nil, errNoRanges
		}
		return body, err
	}}
	body, header, err := get(0, -endBytes)
	switch {
	case statusOf(err) == http.StatusRequestedRangeNotSatisfiable: // The file is empty.
		return f, nil
	case err != nil:
		return nil, err
	}
	defer body.Close()
	if f.end, err = io.ReadAll(io.LimitReader(body, endBytes+1)); err != nil {
		return nil, err
	}
	f.length = int64(len(f.end))
	if _, total, ranged := strings.Cut(header.Get("Content-Range"), "/"); ranged {
		f.length, err = strconv.ParseInt(total, 10, 64)
	}
	if err != nil || len(f.end) > endBytes || f.length < int64(len(f.end)) {
		return nil, errNoRanges
	}
	return f, nil
}

func (f *remoteFile) Size() int64 { return f.length }

func (f *remoteFile) ReadAt(data []byte, offset int64) (read int, err error) {
	if offset < 0 {
		return 0, errors.New("a negative offset")
	}
	endsAt := f.length - int64(len(f.end))
	if offset < endsAt {
		if read, err = f.readBeforeEnd(data[:min(int64(len(data)), endsAt-offset)], offset, endsAt); err != nil {
			return read, ReadFailure{err}
		}
	}
	if from := offset + int64(read) - endsAt; from >= 0 && from < int64(len(f.end)) {
		read += copy(data[read:], f.end[from:])
	}
	if read < len(data) {
		return read, io.EOF
	}
	return read, nil
}

func (f *remoteFile) readBeforeEnd(data []byte, offset, endsAt int64) (read int, err error) {
	if skip := offset - f.position; f.body != nil && skip >= 0 && skip <= longestSkip {
		_, err = io.CopyN(io.Discard, f.body, skip)
	} else {
		_ = f.Close()
		f.body, err = f.get(offset, endsAt-1)
	}
	if err == nil {
		read, err = io.ReadFull(f.body, data)
	}
	if f.position = offset + int64(read); err != nil {
		_ = f.Close()
	}
	return read, err
}

func (f *remoteFile) Close() error {
	body := f.body
	if f.body = nil; body == nil {
		return nil
	}
	return body.Close()
}
