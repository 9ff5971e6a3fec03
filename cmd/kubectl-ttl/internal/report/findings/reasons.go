package findings

import (
	"cmp"

	"github.com/ttlgc/ttlgc/gc/verdict"
)

// These are the keys of Forecast.Kept, beside the reasons of verdicts.
const (
	KeptUnwatched   = "unwatched"
	KeptTerminating = "terminating"
)

// KeptInWords explains a key of Forecast.Kept, in a sentence without its full stop.
func KeptInWords(reason string) string {
	return cmp.Or(map[verdict.Reason]string{
		verdict.ReasonExcluded:     "Their namespace is left out",
		verdict.ReasonError:        "Something about them could not be checked",
		verdict.ReasonHold:         "Someone has put them on hold",
		verdict.ReasonChild:        "They belong to another run",
		verdict.ReasonReplica:      "They are copies of something that is managed elsewhere",
		verdict.ReasonMisspeltKey:  "One of their settings is misspelt",
		verdict.ReasonInvalidTTL:   "Their lifetime cannot be understood",
		verdict.ReasonNoTTL:        "No rule gives them a lifetime",
		verdict.ReasonNever:        "They are meant to stay for good",
		verdict.ReasonGate:         "They wait for something else to happen first",
		verdict.ReasonOwned:        "Their owner might run them again",
		verdict.ReasonGitOps:       "A deployment tool might run them again",
		verdict.ReasonHelm:         "They are part of a Helm release",
		verdict.ReasonOtherCleaner: "Another cleaner was told to keep them",
		verdict.ReasonDescendant:   "A part of them is on hold or unfinished",
		verdict.ReasonVolumes:      "Their volumes would go with them",
		verdict.ReasonNoFinishTime: "They do not say when they finished",
		verdict.ReasonKeepLast:     "They are the newest of their group, such as a schedule or a namespace",
		verdict.ReasonNoArchive:    "They must be archived first, and there is no archive",
		KeptUnwatched:              "The config leaves out their kind",
		KeptTerminating:            "Their deletion has already begun",
	}[verdict.Reason(reason)], reason)
}
