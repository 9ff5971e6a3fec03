package report

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// makerOf names the scheduler of a run, or else the start of its name.
func makerOf(run *slim.Object, generateName string) string {
	if scheduler := run.Scheduler(); scheduler.Kind != nil {
		return strings.ToLower(scheduler.Kind.Kind) + "/" + scheduler.Name
	}
	return prefixOf(run.Name(), generateName)
}

var (
	uuidTail = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// generated matches a number, Kubernetes' random suffixes and hashes, which have no vowels, a commit, and other tools' mixes.
	generated = regexp.MustCompile(`^([0-9]+|[b-df-hj-np-tv-xz24-9]{5,10}|[0-9a-f]{7,}|` +
		`[a-z0-9]*[0-9][a-z]+[0-9][a-z0-9]*|[0-9][a-z0-9]{4,})$`)
)

// prefixOf puts a star in the place of the parts at the end of a name that differ from run to run. The first part always stays.
func prefixOf(name, generateName string) string {
	prefix := cmp.Or(generateName, name)
	if strings.Count(prefix, "-") >= 4 { // Most names need not pay for the search.
		prefix = uuidTail.ReplaceAllString(prefix, "")
	}
	for {
		rest := strings.TrimRight(prefix, "-.")
		cut := strings.LastIndexAny(rest, "-.")
		if cut < 0 || !generated.MatchString(rest[cut+1:]) {
			break
		}
		prefix = rest[:cut+1]
	}
	if prefix == name {
		prefix = cmp.Or(strings.TrimRight(name, "0123456789"), name)
	}
	if prefix == name {
		return name
	}
	return prefix + "*"
}
