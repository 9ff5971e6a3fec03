package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/words"
)

const never = "never"

// ruleWarning splits one of check's warnings into the index of its rule, its key, and its text.
var ruleWarning = regexp.MustCompile(`^line \d+: rules\[(\d+)\]\.(\w+): (.*)`)

// draft is the config that is being written.
type draft struct {
	notes    []string // They say how the meaning differs.
	warnings []string // They say what could make the config delete more than the source did.
	gaps     []string // They say what is not translated.
	dryRun   bool
	rules    []rule
	names    map[string]int
}

// rule is an entry of the config's rules. Each has a TTL for every outcome, so the first that matches decides.
type rule struct {
	comments []string

	Name       string   `yaml:"name"`
	Resources  []string `yaml:"resources,flow"`
	Namespaces []string `yaml:"namespaces,flow,omitempty"`
	Selector   string   `yaml:"selector,omitempty"`
	When       string   `yaml:"when,omitempty"`
	TTL        string   `yaml:"ttl"`
	KeepLast   int      `yaml:"keepLast,omitempty"`
	KeepAtMost counts   `yaml:"keepAtMost,omitempty"`
	GroupBy    string   `yaml:"groupBy,omitempty"`
}

// counts is one number, or one for each outcome.
type counts string

// MarshalYAML writes a number without quotes.
func (c counts) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(c)}, nil
}

func (r *rule) commentf(format string, args ...any) {
	r.comments = append(r.comments, fmt.Sprintf(format, args...))
}

func (r *rule) deletes() bool { return r.TTL != never || r.KeepAtMost != "" }

func (d *draft) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

func (d *draft) warn(text string) { d.warnings = append(d.warnings, text) }

func (d *draft) gapf(format string, args ...any) {
	d.gaps = append(d.gaps, fmt.Sprintf(format, args...))
}

// add appends rules, and numbers a name that is taken.
func (d *draft) add(rules ...rule) {
	for _, r := range rules {
		name := escape.Line(words.Shorten(r.Name))
		for r.Name = name; d.names[r.Name] > 0; {
			d.names[name]++
			r.Name = fmt.Sprintf("%s-%d", name, d.names[name])
		}
		d.names[r.Name] = 1
		if r.TTL == never && r.KeepAtMost != "" {
			d.notef("In a rule with keepAtMost and ttl: never, only the count deletes.")
		}
		d.rules = append(d.rules, r)
	}
}

// checkedText returns the config after loading it, and after mending what check would warn of.
func (d *draft) checkedText() (string, error) {
	for { // One load reports only so many warnings.
		text, err := d.text()
		if err != nil {
			return "", err
		}
		cfg, err := config.Load([]byte(text))
		if err != nil {
			return "", fmt.Errorf("the translation is not a valid config:\n%w", err)
		}
		if !d.mend(cfg.Warnings()) {
			for _, warning := range cfg.Warnings() {
				_, withoutLine, _ := strings.Cut(warning, ": ")
				d.gapf("kubectl ttl check warns: %s", withoutLine)
			}
			return d.text()
		}
	}
}

// mend changes no verdict. It leaves out a rule that never applies, and moves a selector that reaches little into when.
// Both are listed, since the source was meant to delete something.
func (d *draft) mend(warnings []string) (changed bool) {
	shadowed := map[string]bool{}
	for _, warning := range warnings {
		match := ruleWarning.FindStringSubmatch(warning)
		if match == nil {
			continue
		}
		index, _ := strconv.Atoi(match[1]) // It has only digits.
		r, text := &d.rules[index], match[3]
		switch {
		case shadowed[r.Name]:
			continue
		case strings.HasPrefix(text, "never applies"):
			shadowed[r.Name] = true
			text = strings.TrimSuffix(strings.TrimSuffix(text, ": put the narrower rule first"), ": put this rule first")
		case match[2] == "selector" && r.Selector != "":
			r.moveSelectorIntoWhen()
		default:
			continue
		}
		if changed = true; r.deletes() {
			d.gapf("rule %q: %s", r.Name, text)
		}
	}
	d.rules = slices.DeleteFunc(d.rules, func(r rule) bool { return shadowed[r.Name] })
	return changed
}

// moveSelectorIntoWhen takes a selector that has only = and !=.
func (r *rule) moveSelectorIntoWhen() {
	requirements, _ := labels.ParseToRequirements(r.Selector) // The config has loaded.
	var tests []string
	for _, requirement := range requirements {
		operator := "=="
		if requirement.Operator() == selection.NotEquals {
			operator = "!="
		}
		tests = append(tests,
			fmt.Sprintf("self.metadata.?labels[?%q] %s optional.of(%q)", requirement.Key(), operator, requirement.ValuesUnsorted()[0]))
	}
	if r.When != "" {
		tests = append(tests, "("+r.When+")")
	}
	r.Selector, r.When = "", strings.Join(tests, " && ")
}

func (d *draft) text() (string, error) {
	var out strings.Builder
	out.WriteString("# Written by kubectl ttl migrate. See what it would delete with: kubectl ttl plan --config FILE\n" +
		"# In Helm's values, it goes under the key config.\n")
	for _, section := range []struct {
		title string
		items []string
	}{{"Not translated:", d.gaps}, {"Check before you install it:", d.warnings}, {"Where the meaning differs:", d.notes}} {
		if len(section.items) > 0 {
			fmt.Fprintf(&out, "#\n# %s\n", section.title)
		}
		for _, item := range section.items {
			writeComment(&out, "# - ", "#   ", item)
		}
	}
	out.WriteString("apiVersion: ttlgc.dev/v1\nkind: Config\n")
	if d.dryRun {
		out.WriteString("dryRun: true # kube-janitor was in a dry run.\n")
	}
	if len(d.rules) > 0 {
		out.WriteString("rules:\n")
	}
	for _, r := range d.rules {
		for _, comment := range r.comments {
			writeComment(&out, "  # ", "  # ", comment)
		}
		entry, err := yaml.Marshal([]rule{r})
		if err != nil {
			return "", err
		}
		for line := range strings.Lines(string(entry)) {
			out.WriteString("  " + line)
		}
	}
	return out.String(), nil
}

// writeComment wraps a text, and escapes whatever could end the comment.
func writeComment(out *strings.Builder, firstPrefix, prefix, text string) {
	const columns = 120
	line := firstPrefix
	for i, word := range strings.Split(escape.Line(text), " ") {
		switch {
		case i == 0:
			line += word
		case len(line)+len(word) >= columns:
			out.WriteString(line + "\n")
			line = prefix + word
		default:
			line += " " + word
		}
	}
	out.WriteString(line + "\n")
}

func annotationOf(key string) string {
	return "self.metadata.?annotations[?" + strconv.Quote(key) + "]"
}

func hasAnnotation(key string) string { return annotationOf(key) + `.orValue("") != ""` }
