package archiveapi

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/gc/archive"
)

func TestOnlyAWholeReplyOfLogsPasses(t *testing.T) {
	const reply = `{"step":"record","id":"a"}
{"step":"log","container":{}}
{"step":"text","bytes":30}
{"step":"recordEnd","id":"a"}
{"step":"logEnd"}
{"step":"recordEnd","id":"a"}
{"step":"recordEnd","id":"b","error":{"reason":"Forbidden","code":403}}
`
	var pieces []archive.LogPiece
	read := func(reply string) error {
		pieces = nil
		return ReadLogs(strings.NewReader(reply), archive.LogQuery{IDs: []string{"a", "b"}}, func(piece archive.LogPiece) error {
			pieces = append(pieces, piece)
			return nil
		})
	}
	if err := read(reply); err != nil || len(pieces) != 6 || len(pieces[2].Text) != 30 || !apierrors.IsForbidden(pieces[5].Err) {
		t.Errorf("got %+v, %v", pieces, err)
	}
	for length := range len(reply) {
		if err := read(reply[:length]); !errors.Is(err, ErrCutShort) {
			t.Errorf("cut after %d bytes: got %v", length, err)
		}
	}
	for _, other := range []string{"<html>", "{}", `{"step":"log"}`, `{"step":"recordEnd","id":"b"}`, `{"step":"text","bytes":999999999}`} {
		if err := read(other + "\n"); err == nil || errors.Is(err, ErrCutShort) || len(pieces) > 0 {
			t.Errorf("%s: got %v", other, err)
		}
	}
}

func TestBadQueriesForLogs(t *testing.T) {
	const id = "jobs.batch_nightly_20300101T120000Z_1a2b3c4d"
	for text, want := range map[string]string{
		"also=../a": "not the name of a record", "places=-1": "hexadecimal", "places=": "hexadecimal", "from=-1": "from is not",
		"tailLines=x": "tailLines is not", "pod=a": "chosen with places", strings.Repeat("&also="+id, MostLogRecords): "at most 100",
	} {
		given, _ := url.ParseQuery(text)
		if _, err := parseLogQuery(id, given); !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}
