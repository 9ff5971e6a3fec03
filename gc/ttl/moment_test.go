package ttl

import (
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	for want, all := range map[string][]string{
		"2030-02-01T00:00:00Z": {"2030-01-31", " 2030-01-31\n"},
		"2030-01-31T08:00:00Z": {
			"2030-01-31T08:00:00Z", "2030-01-31t8:00z", "2030-01-31 08:00 UTC", "2030-01-31 08:00:00 gmt", "2030-01-31T09:00+01",
			"2030-01-31 13:30 +0530", "2030-01-31T00:00-08:00", "2030-01-31 07:59:59,5+00:00",
		},
		"2030-01-31T08:00:00Z with no zone": {"2030-01-31T08:00", "2030-01-31 8:00", "2030-01-31 08:00:00.000"},
		"refused": {
			"", "01/02/2030", "2030-02-30", "2030-01-31T24:00", "2030-01-31 18", "2030-01-31 6:00 pm", "2030-01-31 18:00 CST",
			"2030-01-31 18:00 UTC+2", "2030-01-31-08:00", "2030-01-31T18:00.5", "2030-01-31T18:00+25", "18:00", "never",
		},
	} {
		for _, text := range all {
			moment, err := ParseMoment(text)
			got := moment.End().Format(time.RFC3339)
			if err != nil {
				got = "refused"
			} else if moment.Zoneless {
				got += " with no zone"
			}
			if got != want {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}
