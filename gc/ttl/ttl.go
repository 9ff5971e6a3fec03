// Package ttl is the syntax of a TTL, such as 1h,failed=7d, and the arithmetic of deadlines.
package ttl

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ttlgc/ttlgc/gc/words"
)

const (
	Day       = 24 * time.Hour
	Longest   = 36525 * Day // 100 years; time.Duration overflows at 292
	MostBytes = 256         // bytes
	ttlForms  = "write 90s, 1h30m, 7d, 2w, never or 1h,failed=7d"
)

// Lifetime is how long a finished object stays.
type Lifetime time.Duration

// Forever is the Lifetime that is written as never, or as forever.
const Forever = Lifetime(math.MaxInt64)

// String gives a short form that parses back to the same value.
func (l Lifetime) String() string {
	if l == Forever {
		return "never"
	}
	var text strings.Builder
	rest := time.Duration(l)
	for _, unit := range []struct {
		size   time.Duration
		symbol string
	}{{Day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if rest >= unit.size {
			text.WriteString(strconv.FormatInt(int64(rest/unit.size), 10) + unit.symbol)
			rest %= unit.size
		}
	}
	if rest > 0 || l == 0 {
		seconds := fmt.Sprintf("%d.%09d", rest/time.Second, rest%time.Second)
		text.WriteString(strings.TrimSuffix(strings.TrimRight(seconds, "0"), ".") + "s")
	}
	return text.String()
}

// Value is a parsed TTL value: a lifetime for some or all outcomes.
type Value = ByOutcome[Lifetime]

// OptionalLifetime is a Lifetime that may be unset.
type OptionalLifetime = Optional[Lifetime]

// Check says why text is not a TTL value, or returns nil.
func Check(text string) error {
	_, err := Parse(text)
	return err
}

// ParseDuration reads one duration in the syntax of a TTL. It must have a unit, and cannot be never.
func ParseDuration(text string) (time.Duration, error) {
	lifetime, err := ParseLifetime(words.Shorten(text))
	if err == nil && (lifetime == Forever || !strings.ContainsFunc(text, unicode.IsLetter)) {
		err = errors.New("it is not a duration with a unit, such as 24h or 7d")
	}
	return time.Duration(lifetime), err
}

// Parse reads a TTL, and refuses one that is too long or ambiguous.
func Parse(text string) (Value, error) {
	if len(text) > MostBytes {
		return Value{}, fmt.Errorf("it is longer than %d characters", MostBytes)
	}
	if err := CheckAmbiguity(text); err != nil {
		return Value{}, err
	}
	return ParseOutcomes(text)
}

// ParseOutcomes is Parse without those two checks.
func ParseOutcomes(text string) (Value, error) {
	return parseByOutcome(text, ParseLifetime, "for a fraction write 1.5d")
}

var lifetimeTerm = regexp.MustCompile(`^ ?([0-9]*\.?[0-9]+) ?([a-zA-Z]*)`)

// ParseLifetime reads one duration, a number of seconds, or never.
func ParseLifetime(text string) (Lifetime, error) {
	text = strings.Join(strings.Fields(text), " ")
	switch {
	case text == "":
		return 0, errors.New("it is empty: " + ttlForms)
	case words.LowerASCII(text) == "never", words.LowerASCII(text) == "forever":
		return Forever, nil
	case text[0] == '-':
		return 0, errors.New("it is negative: write 0 for at once, or never")
	}
	// Exact arithmetic: neither rounding nor overflow may shorten a lifetime.
	total := new(big.Rat)
	var previous time.Duration
	for rest := text; rest != ""; {
		term := lifetimeTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, errors.New("it is not a duration: " + ttlForms)
		}
		rest = rest[len(term[0]):]
		if term[2] == "" && term[0] != text {
			return 0, fmt.Errorf("%s has no unit: %s", term[1], ttlForms)
		}
		unit, err := parseUnit(term[2], previous)
		if err != nil {
			return 0, err
		}
		amount, _ := new(big.Rat).SetString(term[1]) // the pattern admits only decimals
		total.Add(total, amount.Mul(amount, big.NewRat(int64(unit), 1)))
		previous = unit
	}
	if total.Cmp(big.NewRat(int64(Longest), 1)) > 0 {
		return 0, errors.New("it is over 100 years: write never")
	}
	nanoseconds := new(big.Int).Quo(total.Num(), total.Denom()).Int64()
	if !total.IsInt() {
		nanoseconds++
	}
	return Lifetime(nanoseconds), nil
}

func parseUnit(unit string, previous time.Duration) (time.Duration, error) {
	if unit == "M" && previous != time.Hour { // in 1H30M it can only be minutes
		return 0, errors.New("the unit M is ambiguous between minutes and months: write m or min, or days such as 30d")
	}
	switch words.LowerASCII(unit) {
	case "ms":
		return time.Millisecond, nil
	case "", "s", "sec", "secs", "second", "seconds":
		return time.Second, nil
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute, nil
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour, nil
	case "d", "day", "days":
		return Day, nil
	case "w", "wk", "wks", "week", "weeks":
		return 7 * Day, nil
	case "mo", "mos", "mon", "month", "months":
		return 0, errors.New("months vary in length: write days, such as 30d")
	case "y", "yr", "yrs", "year", "years":
		return 0, errors.New("years vary in length: write days, such as 365d")
	}
	return 0, fmt.Errorf("%q is not a unit: use s, m, h, d or w", unit)
}
