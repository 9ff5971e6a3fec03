package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// howMuch says what the predictions delete, as in "3 objects, plus 5 children and 2Gi of storage, in 2 namespaces", or is empty.
func howMuch(predictions []prediction, claims []view.VolumeClaim) string {
	objects, children, namespaces := 0, 0, map[string]bool{}
	for _, one := range predictions {
		switch {
		case one.deadline().IsZero():
			continue
		case one.withOwner:
			children++
		default:
			objects++
		}
		namespaces[one.Object.Namespace()] = true
	}
	if objects == 0 {
		return ""
	}
	var with []string
	if children == 1 {
		with = append(with, "1 child")
	} else if children > 1 {
		with = append(with, fmt.Sprint(children, " children"))
	}
	if len(claims) > 0 {
		with = append(with, view.TotalSize(claims)+" of storage")
	}
	text := cli.Count(objects, "object")
	if len(with) > 0 {
		text += ", plus " + strings.Join(with, " and ") + ","
	}
	if namespaces[""] {
		return text + " across the cluster"
	}
	return text + " in " + cli.Count(len(namespaces), "namespace")
}

// when divides the objects of howMuch by when they go.
func when(predictions []prediction, now time.Time) string {
	var atOnce, inGrace, untilApproved, toExpire int
	var firstGraceEnd, lastGraceEnd, firstExpiry time.Time
	for _, one := range predictions {
		switch at := one.verdict.ExpiresAt; {
		case one.withOwner || one.deadline().IsZero():
		case one.verdict.Grace && at.IsZero():
			untilApproved++
		case one.verdict.Grace:
			inGrace, firstGraceEnd, lastGraceEnd = inGrace+1, ttl.EarlierOf(firstGraceEnd, at), ttl.LaterOf(lastGraceEnd, at)
		case at.IsZero() || at.After(now):
			toExpire, firstExpiry = toExpire+1, ttl.EarlierOf(firstExpiry, at)
		default:
			atOnce++
		}
	}
	var parts []string
	add := func(n int, one, several string) {
		if n == 1 {
			parts = append(parts, "1 "+one)
		} else if n > 1 {
			parts = append(parts, fmt.Sprint(n, " ", several))
		}
	}
	add(atOnce, "at once", "at once")
	graceEnd := " when grace ends " + cli.Relative(firstGraceEnd, now)
	if first := cli.Relative(firstGraceEnd, now); first != cli.Relative(lastGraceEnd, now) {
		graceEnd = " as their grace ends (the first " + first + ")"
	}
	add(inGrace, "overdue one"+graceEnd, "overdue ones"+graceEnd)
	add(untilApproved, "overdue one on approval", "overdue ones on approval")
	if first := cli.Relative(firstExpiry, now); first != "" {
		add(toExpire, "when it expires "+first, "as they expire (the first "+first+")")
	} else {
		add(toExpire, "later", "later")
	}
	if last := len(parts) - 1; last > 0 {
		parts[last] = "and " + parts[last]
	}
	return strings.Join(parts, ", ")
}
