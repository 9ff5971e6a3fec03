package ttl

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var commaInNumber = regexp.MustCompile(`[0-9],[0-9]`)

// ParseCounts reads a keepAtMost, such as 100,failed=1500.
func ParseCounts(text string) (ByOutcome[int], error) {
	const advice = "write numbers with no separators, and the one for all outcomes first, as in 100,failed=1500"
	if commaInNumber.MatchString(text) { // failed=1,500 would otherwise keep one failure
		return ByOutcome[int]{}, errors.New("a comma between digits is ambiguous: " + advice)
	}
	return parseByOutcome(text, func(number string) (int, error) {
		count, err := strconv.Atoi(strings.TrimSpace(number))
		if err != nil || count < 1 {
			return 0, fmt.Errorf("%.32q is not a whole number above 0: %s", strings.TrimSpace(number), advice)
		}
		return count, nil
	}, advice)
}
