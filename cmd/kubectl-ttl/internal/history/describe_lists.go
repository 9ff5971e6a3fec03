package history

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// These bound the lists of a large run.
const (
	mostPods   = 20
	mostEvents = 30
)

// tellPods prefers those that were told of above, and then those that did not end well.
func (t *teller) tellPods() {
	var pods []podID
	endedWell := map[podID]bool{}
	for _, c := range t.run.Containers {
		if _, known := endedWell[podOf(c)]; !known {
			pods, endedWell[podOf(c)] = append(pods, podOf(c)), true
		}
		if !c.Sidecar && (c.ExitCode == nil || *c.ExitCode != 0 || c.PodReason != "") {
			endedWell[podOf(c)] = false
		}
	}
	shown, others, othersWell := map[podID]bool{}, len(pods)-mostPods, 0
	for _, pod := range choose(pods, mostPods, func(pod podID) []bool {
		return []bool{t.told[pod] || t.named.Resource == kinds.PodResource && t.named.Name == pod.name, !endedWell[pod]}
	}) {
		shown[pod] = true
	}
	containers := slices.DeleteFunc(slices.Clone(t.run.Containers), func(c record.Container) bool { return !shown[podOf(c)] })
	for _, line := range describeContainers(containers) {
		t.say("%s", line)
	}
	for _, pod := range pods {
		if !shown[pod] && endedWell[pod] {
			othersWell++
		}
	}
	if others > 0 {
		t.say("It had %s, of which %d ended well at the first attempt. -o record lists them.", cli.Count(others, "more Pod"), othersWell)
	}
}

// tellEvents prefers the warnings of the run and of the Pods that were told of above.
func (t *teller) tellEvents() {
	if len(t.run.Events) > 0 {
		t.say("Its Events:")
	}
	for _, event := range choose(t.run.Events, mostEvents, func(event record.Event) []bool {
		isWarning, isOfPod := event.Type == corev1.EventTypeWarning, t.told[podID{event.Name, event.UID}]
		return []bool{isWarning && (isOfPod || event.UID == t.run.UID), isOfPod, isWarning, event.UID == t.run.UID}
	}) {
		repeats := ""
		if event.Count > 1 {
			repeats = fmt.Sprintf(" (%d times)", event.Count)
		}
		t.say("  %s %s %s, %s %s: %s%s",
			cli.Date(event.At), event.Type, event.Reason, event.Kind, event.Name, accountOf("", event.Message), repeats)
	}
	if others := len(t.run.Events) - mostEvents; others > 0 {
		t.say("  and %d more, which -o record lists", others)
	}
}

// choose keeps the order of the items that it takes. It takes first those for which an earlier one of their merits holds.
func choose[T any](items []T, most int, merits func(T) []bool) (chosen []T) {
	places, ranks := make([]int, len(items)), make([]int, len(items))
	for i, item := range items {
		places[i], ranks[i] = i, slices.Index(append(merits(item), true), true)
	}
	slices.SortStableFunc(places, func(a, b int) int { return ranks[a] - ranks[b] })
	places = places[:min(most, len(places))]
	slices.Sort(places)
	for _, place := range places {
		chosen = append(chosen, items[place])
	}
	return chosen
}
