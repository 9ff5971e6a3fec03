package recordzip

import (
	"strconv"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// These members of the ZIP have fixed names.
const (
	RecordMember = "record.json"
	EventsMember = "events.json"
	LossesMember = "losses.json"
)

// UnlistedMember counts from 1. Each has a further stretch of the lists that are too long for record.json.
func UnlistedMember(number int) string { return "unlisted/" + strconv.Itoa(number) + ".json" }

// Unlisted is the content of such a member.
type Unlisted struct {
	Objects    []record.Object    `json:"objects,omitempty"`
	Containers []record.Container `json:"containers,omitempty"`
}

// Losses is the content of losses.json, which is for the next revision. A record without any has no such member.
type Losses struct {
	Gaps map[string]int `json:"gaps,omitempty"` // See Draft.AddLoss.
	Pods int            `json:"pods,omitempty"`
}
