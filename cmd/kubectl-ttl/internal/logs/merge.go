package logs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/internal/attempts"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/informers"
)

// attemptLog is the log of one attempt, which the cluster, the record or both may have.
type attemptLog struct {
	record.Container                   // It is the record's account if there is one, completed from the Pod's.
	saved            *record.Container // It is as the record has it.
	live             *liveAttempt
	// which tells it from the container's other attempts, as in "attempt 2". It is empty for the last.
	which string
}

// liveAttempt is as a Pod's status has it. Previous says that the kubelet serves it as the previous one.
type liveAttempt struct {
	record.Container
	namespace string
	mayRerun  bool // The kubelet may yet start its container again.
}

func (l attemptLog) String() string {
	if l.which != "" {
		return fmt.Sprintf("%s/%s (%s)", l.Pod, l.Name, l.which)
	}
	return l.Pod + "/" + l.Name
}

// containerLogs are those of all attempts under one name of a Pod and of a container, the oldest first.
type containerLogs []attemptLog

func (logs containerLogs) containers() (all []record.Container) {
	for _, l := range logs {
		all = append(all, l.Container)
	}
	return all
}

// mergeLogs puts the containers of a record, which may be nil, before those that only the cluster has.
func mergeLogs(stored *record.Run, live []liveAttempt) (all []containerLogs) {
	type names struct{ pod, container string }
	places := map[names]int{}
	if stored != nil {
		podUIDs := map[string]string{} // A record may leave these out of its containers.
		for _, obj := range stored.Objects {
			if obj.Resource == informers.Pods().Resource {
				podUIDs[obj.Name] = obj.UID
			}
		}
		for _, group := range attempts.ByContainer(stored.Containers) {
			var logs containerLogs
			for _, saved := range group {
				l := attemptLog{Container: saved, saved: &saved}
				l.PodUID = cmp.Or(l.PodUID, podUIDs[l.Pod])
				logs = append(logs, l)
			}
			places[names{group[0].Pod, group[0].Name}], all = len(all), append(all, logs)
		}
	}
	liveAt := map[int][]liveAttempt{}
	for _, one := range live {
		key := names{one.Pod, one.Name}
		if _, known := places[key]; !known {
			places[key], all = len(all), append(all, nil)
		}
		liveAt[places[key]] = append(liveAt[places[key]], one)
	}
	for i := range all {
		all[i] = all[i].with(liveAt[i])
		all[i].label()
	}
	return all
}

// with adds the attempts of the live Pod, which is the latest of its name.
func (logs containerLogs) with(live []liveAttempt) containerLogs {
	at := len(logs)
	for _, one := range slices.Backward(live) {
		same := at - 1
		for same >= 0 && !sameAttempt(logs[same].Container, one.Container) {
			same--
		}
		if same < 0 {
			logs = slices.Insert(logs, at, attemptLog{Container: one.Container, live: &one})
			continue
		}
		at, logs[same].live, logs[same].Attempt = same, &one, cmp.Or(logs[same].Attempt, one.Attempt)
	}
	return logs
}

// sameAttempt goes by the best evidence that both have, since a record may leave out the numbers.
func sameAttempt(saved, live record.Container) bool {
	switch {
	case saved.PodUID != "" && live.PodUID != "" && saved.PodUID != live.PodUID:
		return false
	case saved.Attempt != 0 && live.Attempt != 0:
		return saved.Attempt == live.Attempt
	case !saved.StartedAt.IsZero() && !live.StartedAt.IsZero():
		return saved.StartedAt.Equal(live.StartedAt)
	}
	// A record's entry for a container that was waiting to run again is of no attempt that has started.
	return saved.Previous == live.Previous && (live.StartedAt.IsZero() || saved.ExitCode != nil)
}

func (logs containerLogs) label() {
	severalPods := logs[0].PodUID != logs[len(logs)-1].PodUID
	for i := range logs[:len(logs)-1] {
		l := &logs[i]
		if l.which = "previous"; l.Attempt != 0 {
			l.which = fmt.Sprint("attempt ", l.Attempt)
		}
		if severalPods {
			l.which += fmt.Sprintf(" of Pod %.*s", records.ShortUID, l.PodUID)
		}
	}
}

// earlier names all attempts but the last.
func (logs containerLogs) earlier() string {
	var names []string
	for _, l := range logs[:len(logs)-1] {
		names = append(names, l.which)
	}
	return strings.Join(names, ", ")
}
