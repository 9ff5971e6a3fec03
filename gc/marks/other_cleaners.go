package marks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// KeepMark is a label or an annotation that tells another cleaner to keep an object.
type KeepMark struct {
	Text string // It has the form key=value.
	// Guards is false for a setting that may keep the object elsewhere, but singles none out. Only plan names those.
	Guards bool
	until  time.Time    // It is zero for a mark that counts from the finish, or never ends.
	lasts  ttl.Lifetime // It counts from the finish.
}

// Lasts is how long after that finish the mark keeps its object, which may be less than nothing.
func (m KeepMark) Lasts(finishedAt time.Time) ttl.Lifetime {
	if m.until.IsZero() {
		return m.lasts
	}
	return ttl.Lifetime(m.until.Sub(finishedAt)) // Without a finish time, this overflows to ttl.Forever.
}

// CountsFromFinish is true for the TTLs of Tekton's pruners, which their config gives to all the runs that it covers.
func (m KeepMark) CountsFromFinish() bool { return m.until.IsZero() && m.lasts != ttl.Forever }

// End is ttl.EndOfTime for a mark that never ends, and zero for one that counts from a finish that is not known.
func (m KeepMark) End(finishedAt time.Time) time.Time {
	switch {
	case !m.until.IsZero():
		return m.until
	case m.lasts == ttl.Forever:
		return ttl.EndOfTime
	case finishedAt.IsZero():
		return time.Time{}
	}
	return ttl.AsDeadline(finishedAt.Add(time.Duration(m.lasts)))
}

// otherCleanerKeys are all the keys that readKeepMark knows.
var otherCleanerKeys = [...]string{
	"janitor/ttl", "janitor/expires", "cleanup.kyverno.io/ttl", ttlControllerKey,
	"helm.sh/resource-policy", "kustomize.toolkit.fluxcd.io/prune", "argocd.argoproj.io/sync-options",
	"operator.tekton.dev/prune.skip", "operator.tekton.dev/prune.keep-since", "pruner.tekton.dev/ttlSecondsAfterFinished",
	"operator.tekton.dev/prune.keep", "pipelinesascode.tekton.dev/max-keep-runs",
}

const ttlControllerKey = "k8s-ttl-controller.twin.sh/ttl"

// KeepMarksOf finds what an object tells other cleaners to keep.
func KeepMarksOf(obj metav1.Object) []KeepMark {
	return ReadKeepMarks(obj, obj.GetLabels(), obj.GetAnnotations())
}

// ReadKeepMarks is KeepMarksOf for a caller that has the labels and annotations at hand.
// A key counts in both places, since a clumsy request to keep is still one.
func ReadKeepMarks(obj metav1.Object, labels, annotations map[string]string) (found []KeepMark) {
	for _, entries := range [...]map[string]string{annotations, labels} {
		for _, key := range otherCleanerKeys {
			value, present := entries[key]
			if !present {
				continue
			}
			if mark, keeps := readKeepMark(key, strings.TrimSpace(value), obj, annotations); keeps {
				mark.Text = key + "=" + words.Shorten(value)
				found = append(found, mark)
			}
		}
	}
	return found
}

// KeepMarksOfNamespace finds those that cover the Namespace's Tekton runs. The other tools' keys are about the Namespace itself.
func KeepMarksOfNamespace(obj metav1.Object) []KeepMark {
	return slices.DeleteFunc(KeepMarksOf(obj), func(m KeepMark) bool {
		key, _, _ := strings.Cut(m.Text, "=")
		return !strings.Contains(key, ".tekton.dev/")
	})
}

// NamespaceMarksCover reports whether the KeepMarksOfNamespace are about that resource.
func NamespaceMarksCover(resource string) bool { return strings.HasSuffix(resource, ".tekton.dev") }

// readKeepMark takes a value that it cannot read for one that keeps for good, as the other tools do.
func readKeepMark(key, value string, obj metav1.Object, annotations map[string]string) (mark KeepMark, keeps bool) {
	mark = KeepMark{Guards: true, lasts: ttl.Forever}
	// A tool that deploys heeds its mark only on what it applied. On a run, the mark is a copy from a scheduler or a pipeline.
	deployed := func() KeepMark {
		return KeepMark{Guards: len(obj.GetOwnerReferences()) == 0 && obj.GetGenerateName() == "", lasts: ttl.Forever}
	}
	switch key {
	case "janitor/ttl", "janitor/expires", "cleanup.kyverno.io/ttl", ttlControllerKey:
		start := obj.GetCreationTimestamp().Time
		if key == ttlControllerKey {
			start = ttl.LaterOf(start, parseExpiry(annotations["k8s-ttl-controller.twin.sh/refreshed-at"]))
		}
		switch lifetime, err := ttl.ParseDuration(value); {
		case err != nil:
			mark.until = parseExpiry(value)
		case lifetime == 0 && key == "janitor/ttl": // kube-janitor never deletes by a TTL of zero, and then tries no rule.
		case start.IsZero(): // A file may leave out the creation, which came no later than the finish.
			mark.lasts = ttl.Lifetime(lifetime)
		default:
			mark.until = ttl.AsDeadline(start.Add(lifetime).UTC())
		}
	case "helm.sh/resource-policy":
		return deployed(), strings.EqualFold(value, "keep")
	case "kustomize.toolkit.fluxcd.io/prune":
		return deployed(), strings.EqualFold(value, "disabled")
	case "argocd.argoproj.io/sync-options":
		return deployed(), strings.Contains(value, "Prune=false") || strings.Contains(value, "Delete=false")
	case "operator.tekton.dev/prune.skip":
		return mark, strings.EqualFold(value, "true")
	case "operator.tekton.dev/prune.keep-since":
		mark.lasts, mark.Guards = parseCount(value, time.Minute), annotations["operator.tekton.dev/prune.strategy"] != "keep"
	case "pruner.tekton.dev/ttlSecondsAfterFinished":
		mark.lasts = parseCount(value, time.Second)
	default: // A count stands on every run, and does not say which of them stay.
		mark.Guards = false
	}
	return mark, true
}

// parseExpiry reads the forms of kube-janitor and Kyverno, for which a date means the start of that day in UTC. Any other gives zero.
func parseExpiry(text string) time.Time {
	if moment, err := ttl.ParseMoment(text); err == nil {
		return ttl.AsDeadline(moment.Time)
	}
	at, _ := time.Parse("2006-01-02T150405Z", text) // Kyverno's is a label, which can hold no colon.
	return at
}

func parseCount(text string, unit time.Duration) ttl.Lifetime {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 || count > int64(ttl.Longest/unit) {
		return ttl.Forever
	}
	return ttl.Lifetime(time.Duration(count) * unit)
}

// OtherCleaner is the KeepMark that guards an object for longest, and is zero if none does.
// It counts from the finish, so that all the objects with one mark that ran equally long can share it.
type OtherCleaner struct {
	Mark  string
	Lasts ttl.Lifetime
}

// LongestKeep disregards the marks that had ended by that finish.
func LongestKeep(all []KeepMark, finishedAt time.Time) (longest OtherCleaner) {
	for _, mark := range all {
		if lasts := mark.Lasts(finishedAt); mark.Guards && lasts > longest.Lasts {
			longest = OtherCleaner{mark.Text, lasts}
		}
	}
	return longest
}

// End is zero without a mark, and ttl.EndOfTime if time alone does not end it.
func (c OtherCleaner) End(finishedAt time.Time) time.Time {
	if c.Mark == "" {
		return time.Time{}
	}
	return cmp.Or(KeepMark{lasts: c.Lasts}.End(finishedAt), ttl.EndOfTime)
}
