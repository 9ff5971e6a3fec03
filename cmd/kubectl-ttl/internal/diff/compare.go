package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/mask"
)

// change is one difference. Each side has its distinct values, or none.
type change struct {
	roles        []string // Several can have the same change.
	title        string
	old, current []string
}

// changes merges those that are alike.
type changes struct {
	all   []*change
	byKey map[string]*change
}

func (c *changes) add(role, title string, old, current []string) {
	key := fmt.Sprintf("%q%q%q", title, old, current)
	if c.byKey[key] == nil {
		if c.byKey == nil {
			c.byKey = map[string]*change{}
		}
		c.byKey[key] = &change{title: title, old: old, current: current}
		c.all = append(c.all, c.byKey[key])
	}
	if role != "" {
		c.byKey[key].roles = append(c.byKey[key].roles, role)
	}
}

// comparison is all that diff has to say of two runs.
type comparison struct {
	old, current *side

	digests, spec             changes
	ends, counts, times, node changes
	// masked names the values that could not be compared for that, and lacking has sentences on all else.
	masked  []string
	lacking []string
	// said has the findings of the layers nearer to the user, so that what was made of them does not repeat them.
	said map[finding]layer
}

type finding struct{ role, leaf, values string }

func compare(old, current *side) *comparison {
	c := &comparison{old: old, current: current, said: map[finding]layer{}}
	parts := slices.SortedFunc(maps.Keys(old.parts), func(a, b part) int {
		return cmp.Or(cmp.Compare(a.layer, b.layer), cmp.Compare(a.role, b.role), cmp.Compare(a.kind, b.kind))
	})
	for _, p := range parts {
		if current.parts[p] != nil {
			c.compareFacts(p, old.parts[p], current.parts[p])
		}
	}
	c.compareRoles()
	if used := keysOfBoth(old.configs, current.configs); len(used) > 0 {
		c.lack("the contents of %s, which no record has", listOf(used))
	}
	return c
}

func keysOfBoth[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func (c *comparison) compareFacts(p part, old, current *facts) {
	const mostLeaves = 4 // An element that only one side has is told leaf by leaf up to this size.
	paths, folded := keysOfBoth(old.byPath, current.byPath), ""
	for i, path := range paths {
		either := cmp.Or(old.byPath[path], current.byPath[path])
		isTelling := slices.Contains([]string{"image", "command", "args", "script"}, either.leaf)
		if folded != "" && strings.HasPrefix(path, folded) && !isTelling {
			continue
		}
		if either.isElement && (old.byPath[path] == nil || current.byPath[path] == nil) {
			leaves := 0
			for leaves <= mostLeaves && i+leaves+1 < len(paths) && strings.HasPrefix(paths[i+leaves+1], path+".") {
				leaves++
			}
			if leaves > mostLeaves {
				folded = path + "."
			} else if leaves > 0 {
				continue
			}
		}
		title := strings.TrimPrefix(p.kind+" "+path, " ")
		removed, added, isMasked := differences(old.valuesAt(path), current.valuesAt(path))
		if isMasked && c.isNew(p, either.leaf, mask.Masked) {
			c.masked = append(c.masked, strings.TrimSuffix(either.leaf, ".value"))
		}
		if len(removed)+len(added) > 0 && c.isNew(p, either.leaf, fmt.Sprintf("%q%q", removed, added)) {
			c.spec.add(p.role, title, removed, added)
		}
	}
}

// isNew notes a finding, and reports whether no nearer layer had it, for that role or for the whole run.
func (c *comparison) isNew(p part, leaf, values string) bool {
	for _, role := range []string{"", p.role} {
		// The API server gives a Pod its limits as requests, unless it has some.
		for _, like := range []string{leaf, strings.Replace(leaf, "requests.", "limits.", 1)} {
			if earlier, found := c.said[finding{role, like, values}]; found && earlier < p.layer {
				return false
			}
		}
	}
	c.said[finding{p.role, leaf, values}] = p.layer
	return true
}

const unsetInSome = "(not set in some)"

func (f *facts) valuesAt(path string) map[string]string {
	one := f.byPath[path]
	if one == nil {
		return nil
	}
	if one.count < f.objects {
		one.values[unsetInSome] = unsetInSome
	}
	return one.values
}

// differences gives the values that only one side has. It leaves out a pair that a mask may have made unequal.
func differences(old, current map[string]string) (removed, added []string, isMasked bool) {
	for _, plain := range keysOfBoth(old, current) {
		before, inOld := old[plain]
		after, inCurrent := current[plain]
		isMasked = isMasked || strings.Contains(plain, mask.Masked) && old != nil && current != nil
		if !inCurrent {
			removed = append(removed, before)
		} else if !inOld {
			added = append(added, after)
		}
	}
	if len(removed) == 1 && len(added) == 1 && (mayHide(removed[0], added[0]) || mayHide(added[0], removed[0])) {
		return nil, nil, true
	}
	if len(removed)+len(added) > 0 && (len(removed) == 0 && old != nil || len(added) == 0 && current != nil) {
		// An empty side would read as if it had no value at all.
		return slices.Sorted(maps.Values(old)), slices.Sorted(maps.Values(current)), isMasked
	}
	return removed, added, isMasked
}

// mayHide reports whether a masked text could have been the other, which has no mask.
func mayHide(masked, other string) bool {
	pieces := strings.Split(masked, mask.Masked)
	rest, fits := strings.CutPrefix(other, pieces[0])
	if len(pieces) == 1 || !fits || strings.Contains(other, mask.Masked) {
		return false
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if _, rest, fits = strings.Cut(rest, piece); !fits {
			return false
		}
	}
	// A mask at the end could hide any number of words, which would pass off new arguments as a secret.
	hidden, fits := strings.CutSuffix(rest, pieces[len(pieces)-1])
	return fits && (masked == mask.Masked || !strings.ContainsAny(hidden, " \n"))
}
