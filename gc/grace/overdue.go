package grace

import (
	"math"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"
)

// overdueObjects are those of one namespace. Their sums are kept up to date, so that no examination or report walks them.
type overdueObjects struct {
	byUID    map[types.UID]overdueObject
	byOrigin map[unique.Handle[Origin]]*tally
	hours    hourCounts // shared by all namespaces
}

// overdueObject is what is remembered of an overdue object. There can be one for each object of a backlog, so it is kept to 16 bytes.
type overdueObject struct {
	origin  unique.Handle[Origin]
	from    shortTime // as in ObjectState
	waiting bool
	inGrace bool
	dryRun  bool
}

// tally sums up the overdue objects of one origin.
type tally struct {
	objects, inGrace int
	since            int64 // the earliest among all that have been in grace since none was, in Unix seconds
}

// hourCounts counts overdue objects by the start of the hour of their from.
type hourCounts map[shortTime]int

// shortTime is in Unix seconds. Any time after the year 2105 is the same one.
type shortTime uint32

func shortTimeOf(t time.Time) shortTime { return shortTime(min(max(t.Unix(), 0), math.MaxUint32)) }

func (t shortTime) hour() shortTime { return t - t%shortTime(time.Hour/time.Second) }

func newOverdueObjects(hours hourCounts) overdueObjects {
	return overdueObjects{map[types.UID]overdueObject{}, map[unique.Handle[Origin]]*tally{}, hours}
}

// set disregards since unless the object is in grace.
func (o overdueObjects) set(uid types.UID, is overdueObject, since int64) {
	sum := o.byOrigin[is.origin]
	if sum == nil {
		sum = &tally{}
		o.byOrigin[is.origin] = sum
	}
	if sum.objects++; is.inGrace {
		if sum.inGrace++; sum.inGrace == 1 || since < sum.since {
			sum.since = since
		}
	}
	o.hours[is.from.hour()]++
	o.uncount(uid)
	o.byUID[uid] = is
}

func (o overdueObjects) remove(uid types.UID) {
	o.uncount(uid)
	delete(o.byUID, uid)
}

func (o overdueObjects) uncount(uid types.UID) {
	was, found := o.byUID[uid]
	if !found {
		return
	}
	sum := o.byOrigin[was.origin]
	if was.inGrace {
		sum.inGrace--
	}
	if sum.objects--; sum.objects == 0 {
		delete(o.byOrigin, was.origin)
	}
	if o.hours[was.from.hour()]--; o.hours[was.from.hour()] == 0 {
		delete(o.hours, was.from.hour())
	}
}
