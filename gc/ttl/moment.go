package ttl

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"
)

// Moment is a date or a time as someone wrote it.
type Moment struct {
	Time     time.Time // in UTC; for a date, its start
	DateOnly bool
	Zoneless bool // it has a time of day and names no zone
}

// The chart's admission policies have the same forms. Other names of zones are not unique, and UTC+2 is behind UTC to POSIX.
var momentForms = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?( ?(?:Z|UTC|GMT|([-+]\d\d)(?::?(\d\d))?))?)?$`)

var errNoMoment = errors.New("it is neither a date such as 2030-01-31 nor a time such as 2030-01-31T18:00:00Z")

// ParseMoment reads a date, or an RFC 3339 time that may have a space for the T and lack the seconds. With no zone, either is in UTC.
func ParseMoment(text string) (Moment, error) {
	match := momentForms.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if match == nil {
		return Moment{}, errNoMoment
	}
	date, clock, seconds, zone := match[1], match[2], match[3], match[4]
	offset := cmp.Or(match[5], "+00") + ":" + cmp.Or(match[6], "00")
	at, err := time.Parse(time.RFC3339, date+"T"+cmp.Or(clock, "00:00")+cmp.Or(seconds, ":00")+offset)
	if err != nil {
		return Moment{}, errNoMoment
	}
	return Moment{Time: at.UTC(), DateOnly: clock == "", Zoneless: clock != "" && zone == ""}, nil
}

// End is when something that lasts until the moment is over. A date lasts through its day.
func (m Moment) End() time.Time {
	if m.DateOnly {
		return AsDeadline(m.Time.Add(Day))
	}
	return AsDeadline(m.Time)
}
