package diff

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
)

// A role's duration is told if it has changed by at least this time and this share.
const (
	leastTime  = 5 * time.Second
	leastShare = 0.2
)

// compareRoles compares what only the Pods show.
func (c *comparison) compareRoles() {
	var onlyOld, onlyCurrent, withoutDigest []string
	for _, name := range keysOfBoth(c.old.roles, c.current.roles) {
		switch old, current := c.old.roles[name], c.current.roles[name]; {
		case current == nil:
			onlyOld = append(onlyOld, name)
		case old == nil:
			onlyCurrent = append(onlyCurrent, name)
		default:
			withoutDigest = append(withoutDigest, c.compareContainers(name, old, current)...)
			c.comparePods(name, old, current)
		}
	}
	for _, one := range []struct {
		sign, other string
		roles       map[string]*role
		missing     []string
	}{{oldSign, currentSign, c.old.roles, onlyCurrent}, {currentSign, oldSign, c.current.roles, onlyOld}} {
		if len(one.roles) == 0 {
			c.lack("digests, Nodes and exit codes, since the record of %s shows no Pod", one.sign)
		} else if len(one.missing) > 0 {
			c.lack("the Pods of %s, which only the record of %s has", listOf(one.missing), one.other)
		}
	}
	if len(withoutDigest) > 0 {
		c.lack("the digest of %s, which a Pod's status lacks", listOf(withoutDigest))
	}
}

func (c *comparison) lack(format string, args ...any) {
	c.lacking = append(c.lacking, fmt.Sprintf(format, args...))
}

func sorted(set map[string]bool) []string { return slices.Sorted(maps.Keys(set)) }

func (c *comparison) compareContainers(name string, oldRole, currentRole *role) (withoutDigest []string) {
	for _, container := range keysOfBoth(oldRole.containers, currentRole.containers) {
		old, current := oldRole.containers[container], currentRole.containers[container]
		if old == nil || current == nil { // The specs show that.
			continue
		}
		switch {
		case len(old.digests) == 0 || len(current.digests) == 0:
			withoutDigest = append(withoutDigest, strings.TrimPrefix(name+"'s container "+container, "'s "))
		case maps.Equal(old.digests, current.digests):
		case maps.Equal(old.images, current.images):
			title := fmt.Sprintf("container %s: the same image %s has another digest", container, listOf(sorted(old.images)))
			c.digests.add(name, title, sorted(old.digests), sorted(current.digests))
		default:
			c.digests.add(name, "container "+container+": the image's digest", sorted(old.digests), sorted(current.digests))
		}
		if !maps.Equal(withoutSuccesses(old.ends), withoutSuccesses(current.ends)) {
			c.ends.add(name, "container "+container+": exit codes", describeEnds(old.ends), describeEnds(current.ends))
		}
	}
	return withoutDigest
}

// withoutSuccesses keeps only whether there were any, since their number follows from that of the Pods.
func withoutSuccesses(ends map[string]int) map[string]int {
	ends = maps.Clone(ends)
	ends[endedWell] = min(ends[endedWell], 1)
	return ends
}

func describeEnds(ends map[string]int) []string {
	texts := slices.Sorted(maps.Keys(ends))
	for i, end := range texts {
		if ends[end] > 1 {
			texts[i] += " " + cli.Count(ends[end], "time")
		}
	}
	return []string{strings.Join(texts, ", ")}
}

func (c *comparison) comparePods(name string, old, current *role) {
	if len(old.pods) != len(current.pods) {
		c.counts.add(name, "Pods in the record", []string{strconv.Itoa(len(old.pods))}, []string{strconv.Itoa(len(current.pods))})
	}
	before, after := old.longest(), current.longest()
	if gap := (after - before).Abs(); min(before, after) >= 0 && gap >= leastTime && gap.Seconds() >= leastShare*before.Seconds() {
		c.times.add(name, "longest Pod", []string{duration.HumanDuration(before)}, []string{duration.HumanDuration(after)})
	}
	if !maps.Equal(old.nodes, current.nodes) {
		c.node.add(name, "Nodes", describeNodes(old.nodes, current.nodes), describeNodes(current.nodes, old.nodes))
	}
}

// describeNodes starts with those that the other run did not use.
func describeNodes(own, other map[string]bool) []string {
	if len(own) == 0 {
		return nil
	}
	var only, shared []string
	for _, node := range sorted(own) {
		if other[node] {
			shared = append(shared, node)
		} else {
			only = append(only, node)
		}
	}
	return []string{listOf(append(only, shared...))}
}
