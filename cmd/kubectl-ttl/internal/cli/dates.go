package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/ttl"
)

// Date writes a time for a person, in their own zone, and the zero time as "". ParsePast reads it back.
func Date(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("Mon 2006-01-02 15:04:05 MST")
}

// ShortDate is Date without the seconds, for a table.
func ShortDate(t time.Time) string { return t.Local().Format("Mon 2006-01-02 15:04 MST") }

var (
	agoPattern   = regexp.MustCompile(`^(\d{1,6}|an?) ?(second|sec|minute|min|hour|hr|day|week|month|mo|year|yr|y)s?( ago)?$`)
	clockPattern = regexp.MustCompile(`(?:^|[ t])(?:at )?(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?|\d{1,2} ?[ap]m)$`)
	zonePattern  = regexp.MustCompile(`(?:\d|[ap]m)( ?(?:z|[+-]\d\d:?\d\d| [+-]\d\d))$| ([a-z]{3,5})$`)
	ordinal      = regexp.MustCompile(`(\d)(st|nd|rd|th)\b`)
	numbersOnly  = regexp.MustCompile(`^\d{1,2}[-/.]\d{1,2}([-/.](\d{2,4})?)?$`)
	capitalM     = regexp.MustCompile(`^\s*\d+ ?M( ago)?\s*$`)
)

// rewrites put other spellings into the order of a day, a time and one zone.
var rewrites = []struct {
	from *regexp.Regexp
	to   string
}{
	{regexp.MustCompile(`\bnoon\b`), "12:00"},
	{regexp.MustCompile(`\bmidnight\b`), "00:00"},
	{regexp.MustCompile(`^(\d[\d:]*(?: ?[ap]m)?) ((?:last )?[a-z]+day)$`), "$2 $1"},
	{regexp.MustCompile(`^(.+) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$`), "$1 $3 $2"}, // The command date prints that.
	{regexp.MustCompile(`( [+-]\d{4}) [a-z]{3,5}$`), "$1"},                       // Go prints that, and so do alerts.
	{regexp.MustCompile(`^(\d{8})t(\d\d)(\d\d)(\d\d)z$`), "$1 $2:$3:${4}z"},      // A record's name has that.
}

// ParsePast reads a time as people type it: a duration ago, a day by its name or date, a time of day, or a day and a time.
// A day stands for its start. What is left out is the latest that is not in the future, and the zone is that of now.
func ParsePast(typed string, now time.Time) (time.Time, error) {
	text := strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(typed), ",", " ")), " ")
	if capitalM.MatchString(typed) {
		return time.Time{}, fmt.Errorf("%.80q is ambiguous: write m for minutes, or mo for months", typed)
	}
	if moment, found := parseAgo(text, now); found {
		return moment, nil
	}
	for _, rewrite := range rewrites {
		text = rewrite.from.ReplaceAllString(text, rewrite.to)
	}
	text, zone := cutZone(text, now)
	text, clock, hasClock := cutClock(text)
	now = now.In(zone)
	at := func(day time.Time) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, zone)
	}
	if day, found := parseDay(text, now); found && (text != "" || hasClock) {
		if at(day).After(now) && text != "today" { // Today's has yet to come. A whole date comes out the same again.
			if earlier, found := parseDay(text, now.AddDate(0, 0, -1)); found {
				day = earlier
			}
		}
		return at(day), nil
	}
	if numbersOnly.MatchString(text) {
		return time.Time{}, fmt.Errorf("%.80q is ambiguous: write the year first, as in 2030-01-31, or name the month", typed)
	}
	return time.Time{}, fmt.Errorf("%.80q is no time that ttlgc can read: write one such as 24h, 7d, yesterday, 'last tuesday', "+
		"'Jan 31', 2030-01-31 or '2030-01-31 14:00'", typed)
}

func parseAgo(text string, now time.Time) (time.Time, bool) {
	if within, err := ttl.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil || text == "now" {
		return now.Add(-within), true
	}
	parts := agoPattern.FindStringSubmatch(strings.Replace(text, "last ", "a ", 1))
	if parts == nil {
		return time.Time{}, false
	}
	count, err := strconv.Atoi(parts[1])
	if err != nil { // It is the article.
		count = 1
	}
	switch unit := parts[2]; unit {
	case "year", "yr", "y":
		return now.AddDate(-count, 0, 0), true
	case "month", "mo":
		return now.AddDate(0, -count, 0), true
	default:
		within, err := ttl.ParseDuration(strconv.Itoa(count) + unit[:1])
		return now.Add(-within), err == nil
	}
}

// cutZone knows UTC, an offset, and the names that the zone of now has in summer and in winter. Other names are not unique.
func cutZone(text string, now time.Time) (string, *time.Location) {
	parts := zonePattern.FindStringSubmatch(text)
	if parts == nil {
		return text, now.Location()
	}
	rest, name := strings.TrimSpace(strings.TrimSuffix(text, parts[1]+parts[2])), strings.ToUpper(strings.TrimSpace(parts[1]+parts[2]))
	if slices.Contains([]string{"Z", "UTC", "GMT"}, name) {
		return rest, time.UTC
	}
	for _, season := range []time.Time{now, now.AddDate(0, -4, 0), now.AddDate(0, -8, 0)} {
		if own, offset := season.Zone(); own == name {
			return rest, time.FixedZone(name, offset)
		}
	}
	if offset, found := parseAny(name, "-07:00", "-0700", "-07"); found && clockPattern.MatchString(rest) {
		_, seconds := offset.Zone()
		return rest, time.FixedZone(name, seconds)
	}
	return text, now.Location()
}

func cutClock(text string) (rest string, clock time.Time, found bool) {
	parts := clockPattern.FindStringSubmatch(text)
	if parts == nil {
		return text, clock, false
	}
	if clock, found = parseAny(strings.ReplaceAll(parts[1], " ", ""), "15:04", "15:04:05", "3pm", "3:04pm", "3:04:05pm"); !found {
		return text, clock, false
	}
	return strings.TrimSuffix(text, parts[0]), clock, true
}

func parseDay(text string, now time.Time) (time.Time, bool) {
	switch text {
	case "today", "":
		return now, true
	case "yesterday":
		return now.AddDate(0, 0, -1), true
	}
	name, isLast := strings.CutPrefix(text, "last ")
	name, date, hasDate := strings.Cut(name, " ")
	for back := range 7 {
		day := now.AddDate(0, 0, -back)
		switch {
		case len(name) < 3 || !strings.HasPrefix(strings.ToLower(day.Weekday().String()), name):
		case hasDate:
			dated, found := parseDate(date, now)
			return dated, found && dated.Weekday() == day.Weekday()
		case isLast && back == 0:
			return day.AddDate(0, 0, -7), true
		default:
			return day, true
		}
	}
	return parseDate(text, now)
}

func parseDate(text string, now time.Time) (time.Time, bool) {
	text = ordinal.ReplaceAllString(text, "$1")
	withMonth := []string{"Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006"}
	if day, found := parseAny(text, append(withMonth, "2006-1-2", "2006/1/2", "2006.1.2", "20060102")...); found {
		return day, true
	}
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	for year := now.Year(); year >= now.Year()-8; year-- { // The last 29 February can be that long ago.
		if day, found := parseAny(fmt.Sprint(text, " ", year), withMonth...); found && !day.After(today) {
			return day, true
		}
	}
	return time.Time{}, false
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}

// DateCell loses its weekday and zone in a tight table. --since and --before read either form as the same time.
type DateCell time.Time

func (d DateCell) String() string { return ShortDate(time.Time(d)) }

// Abbreviated implements Abbreviator.
func (d DateCell) Abbreviated() string { return time.Time(d).Local().Format("2006-01-02 15:04") }
