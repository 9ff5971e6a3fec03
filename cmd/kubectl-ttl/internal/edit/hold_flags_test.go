package edit

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
)

func TestUntilEndsNoSoonerThanWasMeant(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		typed      string
		hoursAhead int
		want       string
		warns      bool
	}{
		{"2030-01-31 18:00", 0, "2030-01-31T18:00:00Z", false},
		{"2030-01-31 18:00", 9, "2030-01-31T18:00:00Z", true},
		{"2030-01-31 18:00", -8, "2030-02-01T02:00:00Z", true},
		{"2030-01-31 10:00", -8, "2030-01-31T18:00:00Z", true},
		{"2030-01-31T18:00+01", -8, "2030-01-31T17:00:00Z", false},
		{"2030-01-31T18:00:00+01:00", -8, "2030-01-31T18:00:00+01:00", false},
		{"2030-01-31", -8, "2030-01-31", false},
	} {
		var warnings strings.Builder
		flags := holdFlags{until: tc.typed}
		got, err := flags.holdUntil(cli.NewStreams(nil, io.Discard, &warnings), now, time.FixedZone("", tc.hoursAhead*3600))
		if err != nil || got != tc.want || strings.Contains(warnings.String(), tc.want) != tc.warns {
			t.Errorf("%+v: got %s, %v, with the warnings %q", tc, got, err, &warnings)
		}
	}
}
