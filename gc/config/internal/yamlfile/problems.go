package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

const mostProblems = 100

// Problems collects the faults of a config file, each with its place.
type Problems struct {
	lines  map[string]int // by path, such as rules[0].ttl
	Broken map[string]bool
	List   []problem
	// Warnings do not stop the config from loading.
	Warnings []problem
}

type problem struct {
	line int
	text string
}

// Locate notes that the file has a key, and on which line.
func (p *Problems) Locate(path string, line int) {
	if p.lines == nil {
		p.lines = map[string]int{}
	}
	p.lines[path] = line
}

// Given reports whether the file has the key, even with an empty value.
func (p *Problems) Given(path string) bool {
	_, found := p.lines[path] // the line is 0 for an object from the cluster
	return found
}

// Addf records a fault. A second one at the same place would only follow from the first.
func (p *Problems) Addf(path, format string, args ...any) {
	if p.Broken[path] {
		return
	}
	if p.Broken == nil {
		p.Broken = map[string]bool{}
	}
	p.Broken[path] = true
	p.List = append(p.List, p.at(path, fmt.Sprintf(format, args...)))
}

// Warnf records what is valid but hardly meant.
func (p *Problems) Warnf(path, format string, args ...any) {
	p.Warnings = append(p.Warnings, p.at(path, fmt.Sprintf(format, args...)))
}

func (p *Problems) at(path, text string) problem {
	line := 0
	for place := path; line == 0 && place != ""; place = place[:max(0, strings.LastIndexAny(place, ".["))] {
		line = p.lines[place] // a missing key is placed at its parent
	}
	return problem{line, words.Shorten(path) + ": " + text}
}

// Full reports that more faults would not be shown, so costly checks can stop.
func (p *Problems) Full() bool { return len(p.List) > mostProblems }

// Err has one line for each fault, and is nil if there is none.
func (p *Problems) Err() error {
	if len(p.List) == 0 {
		return nil
	}
	return errors.New(strings.Join(Describe(p.List), "\n"))
}

// Describe gives one line for each, in the file's order.
func Describe(list []problem) []string {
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

// Suggest ends a message about a name that is not among the candidates.
func Suggest(typed string, candidates ...string) string {
	if closest := kinds.Closest(typed, candidates); closest != "" {
		return fmt.Sprintf("did you mean %s?", closest)
	}
	return "use one of " + strings.Join(candidates, ", ")
}
