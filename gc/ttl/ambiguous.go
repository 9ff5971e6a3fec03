package ttl

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// People write 1,5d for a day and a half, and 86,400 or 604.800 for thousands of seconds.
// Each also parses as a far shorter lifetime, so neither meaning is assumed.
// The chart's admission policy has the same two tests.
var (
	shortNumberThenComma = regexp.MustCompile(`(?:^|[,=])[\s\v\x{85}\pZ]*([0-9]{1,3})(,)([0-9][^,]*)`)
	threeDecimals        = regexp.MustCompile(`(?:^|[,=])[\s\v\x{85}\pZ]*([0-9]*\.[0-9]{3})[\s\v\x{85}\pZ]*(?:,|$)`)
	threeDigits          = regexp.MustCompile(`^[0-9]{3}(?:[^0-9]|$)`)
)

// CheckAmbiguity says how to write either meaning of an ambiguous number in text, or returns nil.
func CheckAmbiguity(text string) error {
	if match := shortNumberThenComma.FindStringSubmatchIndex(text); match != nil {
		before, after := text[match[2]:match[3]], strings.TrimSpace(text[match[6]:match[7]])
		oneNumber := before + "." + after
		if threeDigits.MatchString(after) {
			oneNumber = before + after
		}
		twoValues := "give the first a unit and an outcome"
		if start := strings.LastIndex(text[:match[2]], ",") + 1; strings.Contains(text[start:match[2]], "=") {
			twoValues = fmt.Sprintf("write %s=%ss,%s", strings.Trim(text[start:match[2]], " ="), before, after)
		}
		return fmt.Errorf("%s,%s is ambiguous: for one number write %s, and for two values %s", before, after, oneNumber, twoValues)
	}
	if match := threeDecimals.FindStringSubmatch(text); match != nil {
		return fmt.Errorf("%s is ambiguous: for thousands write %s, and for a fraction of a second write %[1]ss",
			match[1], AsThousands(match[1]))
	}
	return nil
}

// AsThousands reads the dots in a number as separators of thousands.
func AsThousands(number string) string { return strings.ReplaceAll(number, ".", "") }

// BareNumbers gives advice on each number in a valid TTL or duration that looks more like days or hours than like seconds.
func BareNumbers(text string) (advice []string) {
	const daysInAYear, fiveMinutes = 366, 300
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '=' }) {
		number, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
		if err == nil && number > 0 && number <= daysInAYear && number != fiveMinutes && Check(text) == nil {
			advice = append(advice,
				fmt.Sprintf("%v has no unit, so it means seconds: write %[1]vs if that is meant, or %[1]vd for days", number))
		}
	}
	return slices.Compact(advice)
}
