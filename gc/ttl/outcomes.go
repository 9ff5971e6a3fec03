package ttl

import (
	"fmt"
	"strings"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Optional is a value that may be unset.
type Optional[T any] struct {
	Value T
	Set   bool
}

// ByOutcome is a value for some or all outcomes, written as in 1h,failed=7d.
type ByOutcome[T any] struct{ Bare, Succeeded, Failed, Cancelled Optional[T] }

// Of gives the value for one outcome. A cancelled run takes that of a failed one unless it has its own.
func (b ByOutcome[T]) Of(outcome kinds.Outcome) Optional[T] {
	switch {
	case outcome == kinds.Succeeded && b.Succeeded.Set:
		return b.Succeeded
	case outcome == kinds.Cancelled && b.Cancelled.Set:
		return b.Cancelled
	case outcome != kinds.Succeeded && b.Failed.Set:
		return b.Failed
	}
	return b.Bare
}

// parseByOutcome takes commaAdvice for someone who meant a comma as part of one value.
func parseByOutcome[T any](text string, parseValue func(string) (T, error), commaAdvice string) (ByOutcome[T], error) {
	var parsed, none ByOutcome[T]
	for part := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(text), ","), ",") {
		slot, name := &parsed.Bare, "the value for all outcomes"
		if outcome, rest, found := strings.Cut(part, "="); found {
			name, part = words.LowerASCII(strings.TrimSpace(outcome)), rest
			switch name {
			case "succeeded", "succeed", "success", "successful":
				slot = &parsed.Succeeded
			case "failed", "fail", "failure":
				slot = &parsed.Failed
			case "cancelled", "canceled", "cancel":
				slot = &parsed.Cancelled
			default: // Such as completed, which may mean any outcome, and error, which may mean only some failures.
				return none, fmt.Errorf("%q is not an outcome: use succeeded, failed or cancelled", name)
			}
		}
		value, err := parseValue(part)
		if err != nil {
			return none, err
		}
		if slot.Set {
			return none, fmt.Errorf("%s is given twice (a comma separates outcomes; %s)", name, commaAdvice)
		}
		*slot = Optional[T]{value, true}
	}
	return parsed, nil
}
