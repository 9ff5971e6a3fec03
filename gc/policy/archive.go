package policy

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file says which objects need a record in the archive before they go.

// timeToSave is how long before its native TTL fires an unsaved Job has that parked.
const timeToSave = time.Minute

// Saving is how far an object's record has got. Only the daemon knows, and everyone else takes it to be Saved.
type Saving uint8

// The stages.
const (
	Saved Saving = iota
	Unsaved
	SavingFails
)

// OptsOutOfArchive reports whether an object or a Namespace asks not to be saved.
func OptsOutOfArchive(obj metav1.Object) bool { return optsOut(obj.GetAnnotations()) }

func optsOut(annotations map[string]string) bool {
	text, present := annotations[ArchiveAnnotation]
	return present && slices.Contains([]string{"false", "no", "off"}, lowerASCII(strings.TrimSpace(text)))
}

// MayArchive is false for the resources whose content is never saved, even where they are a kind of one's own.
func MayArchive(resource string) bool { return resource != "configmaps" && resource != "secrets" }

// Archives reports whether any rule asks for records.
func (c *Config) Archives() bool {
	return slices.ContainsFunc(c.file.Rules, func(spec ruleSpec) bool { return spec.Archive })
}

// needsRecord is also true of a running object that will need one. A child is in its owner's.
func (j *Judgement) needsRecord() bool {
	return j.matched.archivedBy != nil && !j.noArchive && !j.ns.noArchive && MayArchive(j.resource) &&
		!j.keeps(ReasonChild) && !j.config.Excludes(j.namespace)
}

// parksForRecord reports whether the native TTL could fire before the record exists. If time alone will make it so, it says when.
func (j editor) parksForRecord() (wanted bool, from time.Time) {
	native := j.native.setting().value.bare
	switch fails := j.saving == SavingFails || j.config.installation.NoArchive; {
	case !native.set || !j.needsRecord(), j.saving == Saved && !fails:
		return false, time.Time{}
	// What is parked stays so, or a store that comes and goes would have it moved to and fro.
	case fails, j.native.parkedPresent, time.Duration(native.value) < timeToSave:
		return true, time.Time{}
	case j.finishedAt.IsZero():
		return false, time.Time{}
	}
	from = j.after(native.value).Add(-timeToSave)
	if j.now.Before(from) {
		return false, from
	}
	return true, time.Time{}
}

func (j Explainer) explainArchive() []string {
	switch r := j.matched.archivedBy; {
	case r == nil || j.keeps(ReasonChild) || j.keeps(ReasonNoArchive):
		return nil
	case j.needsRecord():
		return []string{"By " + r.String() + ", it is saved to the archive when it finishes, and not deleted before its record is there."}
	case j.noArchive || j.ns.noArchive:
		return []string{"It is not saved to the archive, because of the annotation " + ArchiveAnnotation + " on it or its Namespace."}
	}
	return nil
}
