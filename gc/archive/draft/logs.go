package draft

import (
	"io"
	"math"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/internal/recordzip"
	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	// logBytesPerRun is shared among a run's logs, unless a single one may be larger. Each gets at least leastLogBytes.
	logBytesPerRun = 64 << 20
	leastLogBytes  = 2 << 10
	// noLimit is for the log of an earlier revision, which a new mask can make longer.
	noLimit = math.MaxInt64 / 2
)

const damagedLog = "its file in the archive was damaged"

const wasRotated = "the kubelet rotated it between two reads, so lines from that time may be missing or repeated"

// TailLimit is how much of a log's end must be read for a record to keep so many bytes of it.
func TailLimit(logBytes int64) int64 { return logBytes + mask.LongestSecret }

// share is an equal one of what is left, so that the first logs cannot crowd out the last.
func (d *Draft) share() int64 {
	a := &d.attempts
	return min(d.contents.LogBytes, max(leastLogBytes, a.room/int64(max(1, a.lacking+a.expected))))
}

// limitFor gives a log that is read again no less room than it had.
func (d *Draft) limitFor(a *attempt) int64 { return max(d.share(), a.log.Bytes) }

// LogBytes is the most that the next log may take.
func (d *Draft) LogBytes() int64 { return max(d.share(), d.attempts.longestOpen) }

// WantsLog is false for an attempt whose log the draft has, as far as the kubelet could give it.
func (d *Draft) WantsLog(c record.Container) bool {
	a := d.attempts.byKey[keyOf(c)]
	if !d.contents.Logs || c.NeverRan() || a == nil {
		return false
	}
	return !a.log.HasFile() || a.log.Open || a.log.Bytes < min(a.log.Served(), d.share()/2)
}

// offerReason keeps the first reason for having no log, but one from the revision before gives way to what is known now.
func (a *attempt) offerReason(offered record.Log) {
	if offered.State == record.Unavailable && (a.log.State == "" || a.oldReason) {
		a.log, a.oldReason = offered, false
	}
}

// logOffer is a log of which a source has the last Bytes.
type logOffer struct {
	record.Log
	limit  int64
	masked bool // Its start is then no longer in the middle of a secret.
	last   func(out io.Writer, count int64) error
}

// offerLog takes a log that is better than the attempt's. If it cannot be read, the attempt stays as it is.
func (d *Draft) offerLog(a *attempt, offer logOffer) error {
	next := attempt{status: a.status, log: offer.Log, limit: offer.limit}
	count := min(offer.Bytes, TailLimit(offer.limit))
	if next.log.Bytes, next.log.ServedBytes = min(count, offer.limit), offer.Served(); !next.log.Betters(a.log) {
		return nil
	}
	if count < offer.Bytes || !offer.masked && count < offer.Served() {
		next.margin = min(mask.LongestSecret, count/2)
	}
	from := d.raw.Size()
	if err := offer.last(&d.raw, count); err != nil {
		return err
	}
	if next.text = (span{from, d.raw.Size()}); d.showRotation(a, &next) {
		d.join(a, &next)
	}
	list := &d.attempts
	if a.lacksLog() {
		list.lacking--
	}
	if list.room += a.log.Bytes - next.log.Bytes; next.log.Open {
		list.longestOpen = max(list.longestOpen, next.log.Bytes)
	}
	*a = next
	return nil
}

// isWhole is true if the attempt's text is all that the kubelet served.
func (a *attempt) isWhole() bool { return a.text.to-a.text.from >= a.log.Served() }

// showRotation is true if a log has become shorter since it was read while open. One of the two may be masked already.
func (d *Draft) showRotation(earlier, later *attempt) bool {
	switch {
	case !earlier.log.Open || later.log.Open:
		return false
	case !earlier.isWhole():
		return later.log.Served() < earlier.log.Served()
	}
	return later.isWhole() && d.maskedSize(later.text) < d.maskedSize(earlier.text)
}

func (d *Draft) maskedSize(text span) int64 {
	var size byteCount
	d.fail(d.masker.Log(&size, d.read(text)))
	return int64(size)
}

type byteCount int64

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}

// join puts what was read before a rotation in front of what was read after it, unless that fills its room alone.
func (d *Draft) join(earlier, later *attempt) {
	log := &later.log
	if log.Why = strings.TrimSuffix(wasRotated+"; "+log.Why, "; "); log.State == record.Complete {
		log.State = record.Uncertain
	}
	if !later.isWhole() {
		return
	}
	from := d.raw.Size()
	d.fail(recordzip.CopyAll(&d.raw, io.MultiReader(d.read(earlier.text), d.read(later.text))))
	later.text, later.margin = span{from, d.raw.Size()}, earlier.margin
	later.limit = max(later.limit, min(d.contents.LogBytes, earlier.log.Bytes+log.Bytes))
	log.Bytes, log.ServedBytes = min(later.limit, earlier.log.Bytes+log.Bytes), earlier.log.Served()+log.Served()
}
