package archiveapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// manyContainers is the value of ContainerParameter that asks for many logs. No container has that name, so a server that cannot give
// them refuses, and never sends one log whose text could pass for such a reply.
const manyContainers = "*"

// These parameters carry an archive.LogQuery.
const (
	alsoParameter   = "also"
	uidParameter    = "uid"
	placesParameter = "places"
	fromParameter   = "from"
	tailParameter   = "tailLines"
)

// MostLogRecords is how many records one request can ask for the logs of.
const MostLogRecords = 100

// ErrCutShort says that a reply of many logs has ended early.
var ErrCutShort = errors.New("the API's reply broke off, and the log of ttlgc-archive may have the cause")

// logFrame is a line of JSON, after which come so many bytes of text.
type logFrame struct {
	archive.LogPiece
	Bytes  uint32         `json:"bytes,omitempty"`
	Status *metav1.Status `json:"error,omitempty"`
}

// LogParameters are those of a request for the subresource log of the query's first record.
func LogParameters(query archive.LogQuery) url.Values {
	given := url.Values{ContainerParameter: {manyContainers}, alsoParameter: query.IDs[1:]}
	for _, id := range query.IDs {
		given.Add(uidParameter, query.UIDs[id])
	}
	if query.Places != nil {
		given.Set(placesParameter, query.Places.Text(16))
	}
	for name, number := range map[string]int{fromParameter: query.From, tailParameter: query.Tail} {
		if number > 0 {
			given.Set(name, strconv.Itoa(number))
		}
	}
	return given
}

func parseLogQuery(id string, given url.Values) (query archive.LogQuery, _ error) {
	if slices.ContainsFunc([]string{PodParameter, PodUIDParameter, PreviousParameter, AttemptParameter}, given.Has) {
		return query, badRequest("beside %s=%s, logs are chosen with %s", ContainerParameter, manyContainers, placesParameter)
	}
	if query.IDs = append([]string{id}, given[alsoParameter]...); len(query.IDs) > MostLogRecords {
		return query, badRequest("one request gives the logs of at most %d records", MostLogRecords)
	}
	query.UIDs = map[string]string{}
	for i, id := range query.IDs {
		if uids := given[uidParameter]; i < len(uids) {
			query.UIDs[id] = uids[i]
		}
		if _, valid := archive.ResourceOf(id); !valid {
			return query, badRequest("%s: %.300q is not the name of a record", alsoParameter, id)
		}
	}
	if given.Has(placesParameter) {
		var valid bool
		if query.Places, valid = new(big.Int).SetString(given.Get(placesParameter), 16); !valid || query.Places.Sign() < 0 {
			return query, badRequest("%s is not a hexadecimal number", placesParameter)
		}
	}
	for name, number := range map[string]*int{fromParameter: &query.From, tailParameter: &query.Tail} {
		var err error
		if *number, err = strconv.Atoi(cmp.Or(given.Get(name), "0")); err != nil || *number < 0 {
			return query, badRequest("%s is not a whole number", name)
		}
	}
	return query, nil
}

// streamLogs answers for a caller who may read logs in the scope. The reply is whole once each record's end has come.
func (r *request) streamLogs(ctx context.Context, w http.ResponseWriter, scope record.Scope) error {
	query, err := parseLogQuery(r.id, r.http.URL.Query())
	if err != nil {
		return err
	}
	query.Scope, query.Admit = scope, r.admit
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	encoder, ended := json.NewEncoder(w), 0
	return r.records.ReadLogs(ctx, query, func(piece archive.LogPiece) error {
		frame := logFrame{LogPiece: piece, Bytes: uint32(len(piece.Text))} //nolint:gosec // A piece has about 1 MiB at most.
		if piece.Err != nil {
			frame.Status = new(r.statusOf(r.http, r.about(query.IDs[ended]).asStatus(piece.Err)))
		}
		if err := encoder.Encode(frame); err != nil {
			return err
		}
		if piece.Step == archive.RecordEnds {
			ended++
			return http.NewResponseController(w).Flush()
		}
		_, err := w.Write(piece.Text)
		return err
	})
}

// about is the same request for another record of the namespace.
func (r *request) about(id string) *request {
	other := *r
	other.id = id
	return &other
}

// admit asks about each record by its name, since the API server has asked only about the one in the path.
// Most callers may read all, and one question then does.
func (r *request) admit(id, resource string) error {
	if r.about("").requireRecord(resource) == nil {
		return nil
	}
	return r.about(id).requireRecord(resource)
}

// ReadLogs gives each piece of the reply to a query to each. It fails with ErrCutShort unless all its records have come to their ends.
func ReadLogs(reply io.Reader, query archive.LogQuery, each func(archive.LogPiece) error) error {
	const longestPiece = 4 << 20
	in := bufio.NewReaderSize(reply, 64<<10)
	var text []byte
	for ids := query.IDs; len(ids) > 0; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("%w: %w", ErrCutShort, err)
		}
		var frame logFrame
		if json.Unmarshal(line, &frame) != nil || frame.Bytes > longestPiece || !frame.isOf(ids[0]) {
			return errors.New("the reply is not what the API for records would send; is a proxy in the way?")
		}
		text = slices.Grow(text[:0], int(frame.Bytes))[:frame.Bytes]
		if _, err := io.ReadFull(in, text); err != nil {
			return fmt.Errorf("%w: %w", ErrCutShort, err)
		}
		if frame.Text = text; frame.Status != nil {
			frame.Err = &apierrors.StatusError{ErrStatus: *frame.Status}
		}
		if frame.Step == archive.RecordEnds {
			ids = ids[1:]
		}
		if err := each(frame.LogPiece); err != nil {
			return err
		}
	}
	return nil
}

func (f logFrame) isOf(id string) bool {
	switch f.Step {
	case archive.RecordBegins, archive.RecordEnds:
		return f.ID == id
	case archive.LogBegins:
		return f.Container != nil
	}
	return f.Step != ""
}
