// Package attempts sorts a record's attempts by container, and chooses among them. The plugin and the archive's API share it.
package attempts

import (
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// ByContainer groups attempts by the names of their Pod and container. Each group keeps its order, but has its last attempt last.
func ByContainer(all []record.Container) (groups [][]record.Container) {
	places := map[[2]string]int{}
	for _, c := range all {
		names := [2]string{c.Pod, c.Name}
		if _, known := places[names]; !known {
			places[names], groups = len(groups), append(groups, nil)
		}
		groups[places[names]] = append(groups[places[names]], c)
	}
	for n, group := range groups {
		if i := slices.IndexFunc(group, func(c record.Container) bool { return !c.Previous }); i >= 0 {
			groups[n] = slices.Concat(group[:i], group[i+1:], group[i:i+1])
		}
	}
	return groups
}

// Choice is what a reader has asked for. The zero value chooses the last attempt of each container.
type Choice struct {
	Pod, Container string
	PodUID         string // Its start is enough.
	Attempt        int
	Previous       bool // It asks for the attempt before the last, and is disregarded beside an Attempt.
}

// Covers reports whether an attempt is of a Pod and a container that were asked for.
func (ch Choice) Covers(c record.Container) bool {
	return (ch.Pod == "" || c.Pod == ch.Pod) && (ch.Container == "" || c.Name == ch.Container) && strings.HasPrefix(c.PodUID, ch.PodUID)
}

// Among returns the places of the chosen attempts in one container's group. There are several only if Pods of one name share a number.
func (ch Choice) Among(group []record.Container) (places []int) {
	for i, c := range group {
		if ch.Covers(c) && (ch.Attempt == 0 || c.Attempt == ch.Attempt) {
			places = append(places, i)
		}
	}
	if ch.Attempt != 0 {
		return places
	}
	if ch.Previous && len(places) > 0 {
		places = places[:len(places)-1]
	}
	return places[max(0, len(places)-1):]
}
