package cli

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2030, 3, 12, 9, 30, 0, 0, zone) // It is the Tuesday after the clocks went forward.
	for want, all := range map[string][]string{
		"2030-03-12 09:30 EDT": {"now", "0s"},
		"2030-03-12 08:30 EDT": {"1h", "1h ago", "an hour ago", "60 minutes ago", "last hour", " 1 Hour "},
		"2030-03-11 09:30 EDT": {"24h", "1d", "a day ago"},
		"2030-03-05 08:30 EST": {"7d", "1w", "last week", "7 days ago"},
		"2030-01-12 09:30 EST": {"2 months ago", "2mo"},
		"2029-03-12 09:30 EDT": {"1y", "1 yr", "last year"},
		"2030-03-11 12:00 EDT": {"noon", "yesterday noon", "yesterday at noon"},
		"2030-03-12 00:00 EDT": {"today", "tuesday", "Tue", "tues", "2030-03-12", "march 12", "midnight"},
		"2030-03-11 00:00 EDT": {"yesterday", "monday", "last monday"},
		"2030-03-06 00:00 EST": {"wednesday", "last Wed"},
		"2030-03-05 00:00 EST": {
			"last tuesday", "Last  Tuesday", "2030-3-5", "2030/03/05", "20300305", "Mar 5", "5 mar", "March 5th, 2030", "Tue, 5 Mar 2030",
		},
		"2029-12-24 00:00 EST": {"dec 24", "24th December"},
		"2028-02-29 00:00 EST": {"feb 29"},
		"2030-03-12 08:00 EDT": {"8:00", "8am", "8 AM", "today 08:00", "12:00 UTC", "at 8am"},
		"2030-03-11 22:15 EDT": {"22:15", "10:15pm", "yesterday at 22:15", "monday 10:15 pm"},
		"2030-03-05 14:00 EST": {
			"2030-03-05 14:00", "2030-03-05T14:00", "2030-03-05T19:00:00Z", "2030-03-05t20:00:00.000+01:00", "2030-03-05 11:00 -0800",
			"last tuesday 2pm", "Tue 2030-03-05 14:00 EST", "Tue 2030-03-05 19:00:00 UTC", "2030-03-05 23:00:00 +04",
			"tuesday 2pm", "2pm last tuesday", "Tue Mar  5 14:00:00 EST 2030", "2030-03-05 20:00:00.5 +0100 CET", "20300305T190000Z",
		},
		"2030-03-04 19:00 EST": {"2030-03-05 UTC"},
		"is ambiguous":         {"03/05/2030", "3.5.2030", "5/3", "03-05-30", "3M", "1M ago"},
		"is no time": {
			"", "tomorrow", "2030-02-30", "2030-03-05 25:00", "Wed 2030-03-05", "2030-03-05 14:00 IST", "7", "-1h", "last", "never",
			"9999999 years ago",
		},
	} {
		for _, typed := range all {
			moment, err := ParsePast(typed, now)
			got := moment.In(zone).Format("2006-01-02 15:04 MST")
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, want) {
				t.Errorf("%q: got %s, want %s", typed, got, want)
			}
		}
	}
}

func TestADateThatIsShownCanBeTyped(t *testing.T) {
	moment := time.Date(2030, 3, 5, 14, 0, 0, 0, time.UTC)
	for _, shown := range []string{Date(moment), ShortDate(moment)} {
		if read, err := ParsePast(shown, time.Now()); err != nil || !read.Equal(moment) {
			t.Errorf("%q: got %v, %v", shown, read, err)
		}
	}
}
