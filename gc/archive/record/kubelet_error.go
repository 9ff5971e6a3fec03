package record

import (
	"bytes"
	"regexp"
)

// LongestKubeletError bounds the texts that are recognised, in bytes.
const LongestKubeletError = 1024

// A kubelet sends the status 200 before it opens a log. So it tells of a failure in the body, after whatever it has sent already,
// and with no line end. A container that prints the same words ends its line.
var kubeletError = regexp.MustCompile(`(unable to retrieve container logs for \S*|` +
	`failed to (try resolving symlinks in path|open log file|read log file|watch file|` +
	`seek \S+ in log file|tail \d+ lines of log file) ".*|` +
	`failed to (create fsnotify watcher|get parse function): .*|unsupported log format: ".*|` +
	`^rpc error: code = \w+ desc = .*|^context cancell?ed)$`)

// CutKubeletError takes the end of a reply to a request for a log, and parts it from the kubelet's error, if it ends in one.
func CutKubeletError(end []byte) (log, failure []byte) {
	lastLine := bytes.LastIndexByte(end, '\n') + 1
	at := kubeletError.FindIndex(end[lastLine:])
	if at == nil {
		return end, nil
	}
	return end[:lastLine+at[0]], end[lastLine+at[0]:]
}

// IsKubeletError recognises a whole reply with which a kubelet says that it has no log.
func IsKubeletError(reply []byte) bool {
	log, failure := CutKubeletError(reply)
	return len(reply) < LongestKubeletError && len(log) == 0 && failure != nil
}
