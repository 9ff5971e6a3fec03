package ttl

import "time"

// EndOfTime is the last second that RFC 3339 can write.
var EndOfTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// AsDeadline rounds up to a whole second that can be printed.
func AsDeadline(t time.Time) time.Time {
	return EarlierOf(t.Add(time.Second-1).Truncate(time.Second), EndOfTime)
}

// EarlierOf takes the zero time for "never".
func EarlierOf(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// LaterOf takes the zero time for the earliest of all.
func LaterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// ZeroIfEndless turns EndOfTime into the zero time, which is how verdicts say that no time is set.
func ZeroIfEndless(t time.Time) time.Time {
	if t.Equal(EndOfTime) {
		return time.Time{}
	}
	return t
}
