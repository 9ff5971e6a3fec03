package record

import (
	"cmp"
	"slices"
)

// These say why a log is unavailable.
const (
	PodWasGone = "its Pod was deleted before the log could be read"
	LogsAreOff = "ttlgc runs without --archive-logs"
)

// IsOff reports whether a log is unavailable because the daemon was not told to save any.
func (l Log) IsOff() bool { return l.Why == LogsAreOff }

// worth orders the logs of one attempt. Among equals, the longer is the better.
func (l Log) worth() int {
	return slices.Index([]bool{l.State == "", l.State == Unavailable, l.Bytes == 0, l.Open, true}, true)
}

// HasFile reports whether there is any text of the log, be it empty.
func (l Log) HasFile() bool { return l.State != "" && l.State != Unavailable }

// Served is how many bytes the log had at the kubelet.
func (l Log) Served() int64 { return cmp.Or(l.ServedBytes, l.Bytes) }

// Betters compares two logs of one attempt.
func (l Log) Betters(other Log) bool {
	return cmp.Or(cmp.Compare(l.worth(), other.worth()), cmp.Compare(l.Served(), other.Served()), cmp.Compare(l.Bytes, other.Bytes)) > 0
}
