package verdict

import "time"

// otherCleanerKeepsUntil is zero if no other cleaner's mark keeps the object, and ttl.EndOfTime if time alone does not end that.
func (j *Judgement) otherCleanerKeepsUntil() time.Time { return time.Time{} }

func (j wording) whyOtherCleaner() string { return "" }
