package recordzip

import (
	"archive/zip"
	"context"
	"encoding/binary"
	"io"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/budget"
)

// These are the most bytes that are read under a Budget, of a ZIP's directory and of its further lists. Some 70,000 Pods reach them.
const (
	largestDirectory = 16 << 20
	largestUnlisted  = 32 << 20
)

// A byte of a ZIP's directory, or of JSON, takes up to so many bytes of memory once it is decoded.
const (
	directoryCost = 5
	jsonCost      = 2
)

// readDirectory first waits for room for the directory, and then for all that a reader may decode and hold at one time.
func (f *File) readDirectory(ctx context.Context) (directory *zip.Reader, err error) {
	if f.share = budget.ShareOf(ctx); f.share == nil {
		if directory, err = zip.NewReader(f.content, f.content.Size()); err != nil {
			return nil, f.Damaged(err)
		}
		return directory, nil
	}
	const searchForEnd = 128 << 10
	size := min(directorySize(f.content, f.content.Size()), largestDirectory)
	if f.directoryRoom, err = f.share.TakeForDirectory(ctx, size*directoryCost); err != nil {
		return nil, err
	}
	metered := &meteredReader{ReaderAt: f.content, left: size + searchForEnd} // The ZIP's own word for its size binds no parser.
	directory, err = zip.NewReader(metered, f.content.Size())
	if metered.isFree = true; metered.left < 0 {
		return nil, budget.ErrTooLarge
	} else if err != nil {
		return nil, f.Damaged(err)
	}
	var lists, largest int64
	for _, member := range directory.File {
		switch size := int64(min(member.UncompressedSize64, LargestJSON)); {
		case member.Name == RecordMember, member.Name == EventsMember, strings.HasPrefix(member.Name, "unlisted/"):
			lists += size
		case !strings.HasPrefix(member.Name, "logs/"):
			largest = max(largest, size)
		}
	}
	f.contentRoom, err = f.share.TakeForContents(ctx, (lists+largest)*jsonCost)
	return directory, err
}

// directorySize is what the ZIP's last bytes say of it. If they are not the usual ones, it may be all of the file.
func directorySize(file io.ReaderAt, fileSize int64) int64 {
	const signature, sizeAt = "PK\x05\x06", 12
	var end [22]byte
	if n, _ := file.ReadAt(end[:], max(0, fileSize-int64(len(end)))); n < len(end) || string(end[:len(signature)]) != signature {
		return fileSize
	}
	return min(fileSize, int64(binary.LittleEndian.Uint32(end[sizeAt:])))
}

type meteredReader struct {
	io.ReaderAt
	left   int64
	isFree bool
}

func (r *meteredReader) ReadAt(data []byte, offset int64) (int, error) {
	if r.left -= int64(len(data)); r.left < 0 && !r.isFree {
		return 0, budget.ErrTooLarge
	}
	return r.ReaderAt.ReadAt(data, offset)
}

// KeepContents leaves the room for what has been decoded to the Share.
func (f *File) KeepContents() {
	if f.contentRoom != nil {
		f.contentRoom.Keep()
		f.contentRoom = nil
	}
}

// Close gives the record's room back too.
func (f *File) Close() error {
	f.directoryRoom.End()
	f.contentRoom.End()
	f.directoryRoom, f.contentRoom = nil, nil
	return f.content.Close()
}
