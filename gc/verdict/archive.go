package verdict

// Saving is how far an object's record has got. Only the daemon knows, and everyone else takes it to be Saved.
type Saving uint8

// The stages.
const (
	Saved Saving = iota
	Unsaved
	SavingFails
)

// MayArchive is false for the resources whose content is never saved, even where they are a kind of one's own.
func MayArchive(resource string) bool { return resource != "configmaps" && resource != "secrets" }

// needsRecord is also true of a running object that will need one. A child is in its owner's.
func (j *Judgement) needsRecord() bool {
	return j.matched.archivedBy != nil && !j.NoArchive && !j.ns.NoArchive && MayArchive(j.Resource) &&
		!j.keeps(ReasonChild) && !j.judge.Excludes(j.Namespace)
}
