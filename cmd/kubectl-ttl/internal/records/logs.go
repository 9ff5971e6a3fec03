package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// logSource reads the logs of records.
type logSource interface {
	// readLogs is archive.ReadLogs.
	readLogs(ctx context.Context, query archive.LogQuery, each func(archive.LogPiece) error) error
}

// CopyLog opens the record for one log. SavedLogs and Search.EachLog are for many.
func CopyLog(ctx context.Context, source logSource, out io.Writer, run *record.Run, c record.Container) error {
	logs := NewSavedLogs(source, run, -1)
	defer logs.Close()
	logs.Want(c)
	return logs.Copy(ctx, out, c)
}

func (d *directRecords) readLogs(ctx context.Context, query archive.LogQuery, each func(archive.LogPiece) error) error {
	return d.store.ReadLogs(ctx, query, func(piece archive.LogPiece) error {
		piece.Err = d.failed(piece.Err)
		return each(piece)
	})
}

func (api servedRecords) readLogs(ctx context.Context, query archive.LogQuery, each func(archive.LogPiece) error) error {
	return readResuming(query, each, func(rest archive.LogQuery, each func(archive.LogPiece) error) error {
		return api.askForLogs(ctx, rest, each)
	})
}

// askForLogs makes one request. If that is refused for the sake of its first record, it gives only the end of that one.
func (api servedRecords) askForLogs(ctx context.Context, query archive.LogQuery, each func(archive.LogPiece) error) error {
	request := api.client.Request(http.MethodGet, archiveapi.Resource(), query.Scope.Namespace).Name(query.IDs[0]).
		SubResource(archiveapi.LogSubresource)
	for name, values := range archiveapi.LogParameters(query) {
		for _, value := range values {
			request.Param(name, value)
		}
	}
	reply, err := request.Stream(ctx)
	switch refusal, _ := errors.AsType[*apierrors.StatusError](err); {
	case err == nil:
		defer reply.Close()
		return archiveapi.ReadLogs(reply, query, each)
	case apierrors.IsBadRequest(err):
		return fmt.Errorf("the cluster's API for records is too old to serve many logs; upgrade ttlgc, or give --archive (%w)", err)
	case !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err):
		return err
	case refusal != nil && refusal.ErrStatus.Details != nil && refusal.ErrStatus.Details.Name == query.IDs[0]:
		query.IDs = query.IDs[:1]
	}
	for _, id := range query.IDs {
		if err := each(archive.LogPiece{Step: archive.RecordEnds, ID: id, Err: err}); err != nil {
			return err
		}
	}
	return nil
}

// readResuming asks again for the rest of a reply that broke off, for as long as each brings something new.
// The server ends a reply after some minutes, and a reader at a pager takes longer.
func readResuming(query archive.LogQuery, each func(archive.LogPiece) error,
	ask func(archive.LogQuery, func(archive.LogPiece) error) error) error {
	var inRecord, inLog bool
	var revision, given int // given counts the bytes of the present log that each has had.
	for len(query.IDs) > 0 {
		repeated, advanced := given, false
		err := ask(query, func(piece archive.LogPiece) error {
			switch piece.Step {
			case archive.RecordBegins:
				if inRecord && piece.Revision != revision {
					return archiveapi.ErrNewRevision
				}
				if inRecord {
					return nil
				}
				inRecord, revision = true, piece.Revision
			case archive.LogBegins:
				if inLog {
					return nil
				}
				inLog, query.From = true, piece.Place
			case archive.LogText:
				skipped := min(repeated, len(piece.Text))
				if repeated, piece.Text = repeated-skipped, piece.Text[skipped:]; len(piece.Text) == 0 {
					return nil
				}
				given += len(piece.Text)
			case archive.LogEnds:
				inLog, given, repeated, query.From = false, 0, 0, query.From+1
			case archive.RecordEnds:
				inRecord, inLog, given, repeated = false, false, 0, 0
				query.IDs, query.Places, query.From = query.IDs[1:], nil, 0
			}
			advanced = true
			return each(piece)
		})
		if !advanced || err != nil && !errors.Is(err, archiveapi.ErrCutShort) {
			return err
		}
	}
	return nil
}
