package archive

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math/big"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// LogQuery asks for logs of some records in one scope.
type LogQuery struct {
	Scope record.Scope
	IDs   []string
	// UIDs may have the whole UID of each record's run, by the ID. That spares a list, which in a directory passes over all records.
	UIDs map[string]string
	// Places and From choose among the containers of the first record, which count from 0. A nil Places has a bit set for each.
	Places *big.Int
	From   int
	// Tail, if above 0, asks for so many lines of each log's end. If those are very long, more may come before them.
	Tail int
	// Admit, if set, can refuse a record. It is asked before the store is, and again once the record has confirmed its resource.
	// It is called concurrently.
	Admit func(id, resource string) error
}

// LogStep says what a LogPiece is.
type LogStep string

// A record's pieces come in this order, with the three in the middle for each container. One that cannot be opened has only its end.
const (
	RecordBegins LogStep = "record"
	LogBegins    LogStep = "log"
	LogText      LogStep = "text" // A log has any number of these.
	LogEnds      LogStep = "logEnd"
	RecordEnds   LogStep = "recordEnd"
)

// LogPiece is one step through the logs of some records.
type LogPiece struct {
	Step      LogStep           `json:"step"`
	ID        string            `json:"id,omitempty"` // A record's beginning and its end have it.
	Revision  int               `json:"revision,omitempty"`
	Place     int               `json:"place,omitempty"` // A log's beginning has it, and the container.
	Container *record.Container `json:"container,omitempty"`
	Text      []byte            `json:"-"` // It is valid only until the next piece.
	Err       error             `json:"-"` // An end has it if the log or the record could not be read to there.
}

// ReadLogs gives the logs of each record in the order in which they lie in its ZIP, so that one request to the store brings them all.
// A log or a record that cannot be read hides no other. Only ctx, or an error from each, ends it early.
func (a *Archive) ReadLogs(ctx context.Context, query LogQuery, each func(LogPiece) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	var ahead []chan *fetched
	defer func() {
		cancel()
		for _, coming := range ahead {
			(<-coming).close()
		}
	}()
	give := func(piece LogPiece) error {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = each(piece)
		}
		return err
	}
	for i, id := range query.IDs {
		for _, later := range query.IDs[i+len(ahead) : min(i+readsAtOnce, len(query.IDs))] {
			coming, asked := make(chan *fetched, 1), query
			go func() { coming <- a.fetch(ctx, asked, later) }()
			ahead = append(ahead, coming)
		}
		f := <-ahead[0]
		ahead = ahead[1:]
		failure := a.readFetched(ctx, f, query, give)
		if f.close(); give(LogPiece{Step: RecordEnds, ID: id, Err: failure}) != nil {
			return err
		}
		query.Places, query.From = nil, 0
	}
	return nil
}

// fetched is a store that has one record open already. Nothing of that is decoded before its turn, so it takes little memory.
type fetched struct {
	store.Store
	key  Key
	file store.File
	err  error
}

func (a *Archive) fetch(ctx context.Context, query LogQuery, id string) *fetched {
	f := &fetched{Store: a.store}
	resource, rest, _ := strings.Cut(id, "_")
	if query.Admit != nil {
		if f.err = query.Admit(id, resource); f.err != nil {
			return f
		}
	}
	key, _ := parseBaseName(query.Scope, resource, rest)
	if key.uid = segment.UID(query.UIDs[id]); key.id() == id {
		if revisions, err := a.countRevisions(ctx, key, 1); err == nil && f.prefetch(ctx, key.withRevision(revisions)) {
			return f
		}
	}
	if key, f.err = a.keyOfID(ctx, query.Scope, id); f.err == nil { // This also finds a record whose first revisions have expired.
		f.prefetch(ctx, key)
	}
	return f
}

// prefetch leaves a file that it cannot open to be tried again in its turn.
func (f *fetched) prefetch(ctx context.Context, key Key) (isOpen bool) {
	file, err := f.Store.Open(ctx, key.recordPath())
	if f.key = key; err == nil {
		f.file = file
	}
	return err == nil
}

func (f *fetched) Open(ctx context.Context, path string) (store.File, error) {
	if file := f.file; file != nil && path == f.key.recordPath() {
		f.file = nil
		return file, nil
	}
	return f.Store.Open(ctx, path)
}

func (f *fetched) close() {
	if f.file != nil {
		_ = f.file.Close()
	}
}

func (a *Archive) readFetched(ctx context.Context, f *fetched, query LogQuery, give func(LogPiece) error) error {
	if f.err != nil {
		return f.err
	}
	o, err := (&Archive{store: f}).open(ctx, f.key)
	if err != nil {
		return err
	}
	defer o.Close()
	if query.Admit != nil {
		if err := query.Admit(f.key.id(), o.Record.Resource); err != nil {
			return err
		}
	}
	if err := give(LogPiece{Step: RecordBegins, ID: f.key.id(), Revision: o.Record.Revision}); err != nil {
		return err
	}
	place, list := 0, recordzip.Unlisted{Containers: o.Record.Containers}
	for number := 1; ; number++ {
		for _, c := range list.Containers {
			if place >= query.From && (query.Places == nil || query.Places.Bit(place) == 1) {
				if err := (&Logs{o}).give(place, c, query.Tail, give); err != nil {
					return err
				}
			}
			place++
		}
		if !o.Has(recordzip.UnlistedMember(number)) || query.Places != nil && place >= query.Places.BitLen() {
			return nil
		}
		list = recordzip.Unlisted{}
		if err := o.Decode(recordzip.UnlistedMember(number), &list); err != nil {
			return o.Damaged(err)
		}
	}
}

func (l *Logs) give(place int, c record.Container, tail int, give func(LogPiece) error) error {
	err := give(LogPiece{Step: LogBegins, Place: place, Container: &c})
	if err == nil && c.Log.HasFile() {
		end := &logEnd{out: textPieces(give), lines: tail}
		if err = l.Copy(end, c); err == nil {
			err = end.flush()
		}
	}
	return give(LogPiece{Step: LogEnds, Err: err})
}

type textPieces func(LogPiece) error

func (give textPieces) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	return len(text), give(LogPiece{Step: LogText, Text: text})
}

// longestTail bounds the memory for a log's last lines, in bytes.
const longestTail = 512 << 10

// logEnd holds back all but a log's last lines. Once those are too long to hold, or with 0 lines, it passes on all that comes.
type logEnd struct {
	out   io.Writer
	lines int
	held  []byte
}

func (e *logEnd) Write(text []byte) (int, error) {
	if e.lines <= 0 {
		return e.out.Write(text)
	}
	if e.held = append(e.held, text...); len(e.held) > 2*longestTail {
		if e.held = append(e.held[:0], e.last()...); len(e.held) > longestTail {
			return len(text), e.flush()
		}
	}
	return len(text), nil
}

func (e *logEnd) last() []byte {
	before := len(e.held) - 1 // The last line's own end does not count.
	for n := 0; n < e.lines && before >= 0; n++ {
		before = bytes.LastIndexByte(e.held[:before], '\n')
	}
	return e.held[before+1:]
}

func (e *logEnd) flush() error {
	_, err := e.out.Write(e.last())
	e.lines, e.held = 0, nil
	return err
}
