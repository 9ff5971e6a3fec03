package ttl

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// acceptedTTLs gives the lifetimes after success, failure and cancellation; one stands for all three.
var acceptedTTLs = map[string]string{
	"90s": "1m30s", "1h30m": "1h30m", "7d": "7d", "2w": "14d", "1.5d": "1d12h", "7 days": "7d", "30 min": "30m", "24H": "1d",
	"1H30M": "1h30m", " 1 hour  30 Minutes\n": "1h30m", "7\u00a0d": "7d", ".5h": "30m", "500ms": "0.5s", "010": "10s",
	"3600": "1h", "0": "0s", "NEVER": "never", "36525d": "36525d", "0.0000000001s": "0.000000001s",
	"forever": "never", "1h,": "1h", "Success=1h, failure=Forever , ": "1h never never", "successful=1,fail=2m,cancel=3m": "1s 2m 3m",
	"1h,failed=7d":              "1h 7d 7d",
	"succeeded=1h,cancelled=0":  "1h - 0s",
	" Failed = never , 2 h":     "2h never never",
	"canceled=1m,failed=2m,3m":  "3m 2m 1m",
	"succeeded=1d, cancelled=5": "1d - 5s",
}

func TestParseTTL(t *testing.T) {
	for text, want := range acceptedTTLs {
		parsed, err := Parse(text)
		var got []string
		for _, outcome := range kinds.Outcomes() {
			got = append(got, map[bool]string{true: parsed.Of(outcome).Value.String(), false: "-"}[parsed.Of(outcome).Set])
		}
		if !strings.Contains(want, " ") {
			want = want + " " + want + " " + want
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("parseTTL(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseTTLNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"": "empty", " ": "empty", ",": "empty", "1h,,": "empty", ",1h": "empty", "failed=": "empty", "failed=,": "empty",
		"failed=1h,failure=2h": "twice", "completed=1h": "not an outcome", "604.800,": "ambiguous", "none": "not a duration",
		"-5m": "negative", "failed=-1": "negative", "1M": "ambiguous", "1d1M": "ambiguous", "1month": "months", "2 Years": "years",
		"36526d": "100 years", "99999999999999999999999": "100 years", "18446744074s": "100 years",
		"1h30": "no unit", "1 000": "no unit", "1h,5d": "twice", "failed=1h,failed=2h": "twice", "error=1h": "not an outcome",
		"soon": "not a duration", "1e3": "not a unit", "0x10": "not a unit", "1h-5m": "not a duration", "1.h": "no unit",
		"2030-01-31": "no unit", "1 wee\u212a": "not a unit", strings.Repeat("1s", 200): "longer than",
	} {
		if err := Check(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("CheckTTL(%q) = %v, want an error about %q", text, err, cause)
		}
	}
}

func FuzzParseTTL(f *testing.F) {
	for text := range acceptedTTLs {
		f.Add(text)
	}
	f.Add("9223372036854775807")
	f.Add("15250w15250w")
	term := regexp.MustCompile(`([0-9]*\.?[0-9]+)\s*([a-z]{0,2})`)
	f.Fuzz(func(t *testing.T, text string) {
		lifetime, err := ParseLifetime(text)
		if _, ttlErr := Parse(text); err != nil || ttlErr != nil || lifetime == Forever {
			return
		}
		// Floating point cannot overflow here, so it shows up any wrap-around into a short lifetime.
		var seconds float64
		for _, match := range term.FindAllStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), " ")), -1) {
			amount, _ := strconv.ParseFloat(match[1], 64)
			unit := map[byte]float64{'s': 1, 'm': 60, 'h': 3600, 'd': 86400, 'w': 604800}[(match[2] + "s")[0]]
			if match[2] == "ms" {
				unit = 0.001
			}
			seconds += amount * unit
		}
		if got := time.Duration(lifetime); got < 0 || got > Longest || math.Abs(got.Seconds()-seconds) > 1e-3 {
			t.Errorf("%q is %s, want %f seconds", text, lifetime, seconds)
		}
		if again, err := ParseLifetime(lifetime.String()); err != nil || again != lifetime {
			t.Errorf("%q prints as %s, which parses as %s, %v", text, lifetime, again, err)
		}
	})
}
