package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

const mostProblems = 100

// problems collects the faults of a config file, each with its place.
type problems struct {
	lines  map[string]int // by path, such as rules[0].ttl
	broken map[string]bool
	list   []problem
	// warnings do not stop the config from loading.
	warnings []problem
}

type problem struct {
	line int
	text string
}

func (p *problems) locate(path string, line int) {
	if p.lines == nil {
		p.lines = map[string]int{}
	}
	p.lines[path] = line
}

// given reports whether the file has the key, even with an empty value.
func (p *problems) given(path string) bool {
	_, found := p.lines[path] // the line is 0 for an object from the cluster
	return found
}

// addf records a fault. A second one at the same place would only follow from the first.
func (p *problems) addf(path, format string, args ...any) {
	if p.broken[path] {
		return
	}
	if p.broken == nil {
		p.broken = map[string]bool{}
	}
	p.broken[path] = true
	p.list = append(p.list, p.at(path, fmt.Sprintf(format, args...)))
}

func (p *problems) warnf(path, format string, args ...any) {
	p.warnings = append(p.warnings, p.at(path, fmt.Sprintf(format, args...)))
}

func (p *problems) at(path, text string) problem {
	line := 0
	for place := path; line == 0 && place != ""; place = place[:max(0, strings.LastIndexAny(place, ".["))] {
		line = p.lines[place] // a missing key is placed at its parent
	}
	return problem{line, shorten(path) + ": " + text}
}

// full reports that more faults would not be shown, so costly checks can stop.
func (p *problems) full() bool { return len(p.list) > mostProblems }

func (p *problems) err() error {
	if len(p.list) == 0 {
		return nil
	}
	return errors.New(strings.Join(describeProblems(p.list), "\n"))
}

// describeProblems gives one line for each, in the file's order.
func describeProblems(list []problem) []string {
	slices.SortStableFunc(list, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, found := range list[:min(mostProblems, len(list))] {
		if found.line > 0 {
			found.text = fmt.Sprintf("line %d: %s", found.line, found.text)
		}
		lines = append(lines, found.text)
	}
	if len(list) > mostProblems {
		lines = append(lines, "and more")
	}
	return lines
}

// suggest ends a message about a name that is not among the candidates.
func suggest(typed string, candidates ...string) string {
	if closest := kinds.Closest(typed, candidates); closest != "" {
		return fmt.Sprintf("did you mean %s?", closest)
	}
	return "use one of " + strings.Join(candidates, ", ")
}
