package findings

import (
	"github.com/dustin/go-humanize"

	"github.com/ttlgc/ttlgc/gc/words"
)

// Objects counts the runs and their dependents.
func (a Amount) Objects() int { return a.Runs + a.Dependents }

// Plus adds two amounts.
func (a Amount) Plus(b Amount) Amount {
	return Amount{a.Runs + b.Runs, a.Dependents + b.Dependents, a.Bytes + b.Bytes}
}

// Ends gives what goes now, and what has gone by the last day.
func (f Forecast) Ends() (now, last Day) {
	if len(f.Days) == 0 {
		return now, last
	}
	return f.Days[0], f.Days[len(f.Days)-1]
}

// BytesOf adds up the sizes of claims.
func BytesOf(claims []Claim) (bytes int64) {
	for _, claim := range claims {
		bytes += claim.Bytes
	}
	return bytes
}

// Number has commas between the thousands.
func Number(n int) string { return humanize.Comma(int64(n)) }

// Count writes a Number with its noun, as in "1,200 runs".
func Count(n int, noun string) string { return Number(n) + " " + words.Plural(int64(n), noun) }

// Size rounds, as in "1.2 GiB".
func Size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }
