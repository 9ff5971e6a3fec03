package kinds

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/kinds/fieldpath"
)

// Rerun says how a finished object becomes a new run. rerun.yaml has the part that all kinds share.
type Rerun struct {
	// Marks are keys of the object's own labels and annotations, and Drop has paths. Both go.
	Marks []string    `yaml:"marks"`
	Drop  []string    `yaml:"drop"`
	Cases []RerunCase `yaml:"cases"`
	// LongestName leaves room for the names that the operator derives from the object's. It is 63 if it is not set.
	LongestName int `yaml:"longestName"`
}

// RerunCase is for the objects of which When is true, or for all if that is empty.
type RerunCase struct {
	When   string   `yaml:"when"`
	Drop   []string `yaml:"drop"`
	Warn   string   `yaml:"warn"`
	Refuse string   `yaml:"refuse"`
}

type rerunCase struct {
	RerunCase
	when *expression
	drop []fieldpath.Path
}

// leastLongestName leaves room for a part of the old name beside the suffix of a rerun.
const leastLongestName = 20

//go:embed rerun.yaml
var sharedRerunYAML []byte

var sharedRerun = sync.OnceValue(func() []rerunCase {
	fail := func(key string, err error) { panic(fmt.Sprintf("rerun.yaml: %s: %v", key, err)) } // Every test finds such a bug.
	var shared Rerun
	decoder := yaml.NewDecoder(bytes.NewReader(sharedRerunYAML))
	decoder.KnownFields(true)
	if err := decoder.Decode(&shared); err != nil {
		fail("", err)
	}
	return shared.compile(fail)
})

// compile makes the marks and the paths into a first case, which is for all objects.
func (r *Rerun) compile(report func(key string, err error)) []rerunCase {
	parse := func(key string, texts []string) (paths []fieldpath.Path) {
		for i, text := range texts {
			path, err := fieldpath.Parse(text)
			if err != nil {
				report(fmt.Sprintf("%s[%d]", key, i), err)
			}
			paths = append(paths, path)
		}
		return paths
	}
	cases := []rerunCase{{drop: parse("rerun.drop", r.Drop)}}
	for i, mark := range r.Marks {
		path, err := fieldpath.Parse("metadata.*[" + mark + "]")
		if err != nil || strings.ContainsAny(mark, "=[] ") {
			report(fmt.Sprintf("rerun.marks[%d]", i), fmt.Errorf("%.64q is not the key of a label or an annotation", mark))
		}
		cases[0].drop = append(cases[0].drop, path)
	}
	for i, written := range r.Cases {
		key := fmt.Sprintf("rerun.cases[%d]", i)
		compiled := rerunCase{RerunCase: written, drop: parse(key+".drop", written.Drop)}
		if written.When != "" {
			var err error
			if compiled.when, err = compile(written.When, boolResult); err != nil {
				report(key+".when", err)
			}
		}
		if len(written.Drop) == 0 && written.Warn == "" && written.Refuse == "" {
			report(key, errors.New("one of drop, warn and refuse is required"))
		}
		cases = append(cases, compiled)
	}
	if r.LongestName != 0 && (r.LongestName < leastLongestName || r.LongestName > 253) {
		report("rerun.longestName", fmt.Errorf("must be from %d to 253", leastLongestName))
	}
	return cases
}

// Strip takes from a manifest what belongs to its first run, and returns the definition's warnings. The error says why the object
// cannot be run again, and the manifest is then unchanged.
func (k *Kind) Strip(manifest *unstructured.Unstructured) (warnings []string, _ error) {
	if k.Rerun == nil {
		return nil, fmt.Errorf("the config's definition of %s does not say how to do that safely; it needs the key rerun", k.Resource)
	}
	whole := NewObject(manifest)
	whole.self = manifest.Object // Other expressions see little of a Job's or a Pod's spec.
	var drop []fieldpath.Path
	fail := func(key string, err error) { panic(fmt.Sprintf("%s: %s: %v", k.Resource, key, err)) } // Compile or a test has checked it.
	for _, c := range slices.Concat(sharedRerun(), k.Rerun.compile(fail)) {
		if c.when != nil {
			holds, err := c.when.predicate(whole)
			if err != nil {
				return nil, fmt.Errorf("the test %.100q of its definition fails: %w", c.When, err)
			}
			if !holds {
				continue
			}
		}
		if c.Refuse != "" {
			return nil, errors.New(c.Refuse)
		}
		if drop = append(drop, c.drop...); c.Warn != "" {
			warnings = append(warnings, c.Warn)
		}
	}
	for _, path := range drop {
		path.Drop(manifest.Object)
	}
	return warnings, nil
}
