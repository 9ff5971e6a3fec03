package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

// janitorFlags is kube-janitor's command line, which bounds all of its rules.
type janitorFlags struct {
	path                  string
	resources, namespaces nameFilter
	timeAnnotation        string
	dryRun, readsRules    bool
	fault                 error
	optional              kinds.Catalog // It has the optional kinds that some rule names.
}

type nameFilter struct{ include, exclude []string }

func (f nameFilter) includesAll() bool { return slices.Contains(f.include, "all") }

func (f nameFilter) passes(name string) bool {
	return (f.includesAll() || slices.Contains(f.include, name)) && !slices.Contains(f.exclude, name)
}

func defaultJanitorFlags() *janitorFlags {
	return parseJanitorFlags([]string{"--rules-file=rules.yaml"})
}

func parseJanitorFlags(args []string) *janitorFlags {
	f := &janitorFlags{}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	lists := []struct {
		names  *[]string
		joined *string
	}{
		{&f.resources.include, set.String("include-resources", "all", "")},
		{&f.resources.exclude, set.String("exclude-resources", "events,controllerrevisions", "")},
		{&f.namespaces.include, set.String("include-namespaces", "all", "")},
		{&f.namespaces.exclude, set.String("exclude-namespaces", metav1.NamespaceSystem, "")},
	}
	rulesFile := set.String("rules-file", "", "")
	set.StringVar(&f.timeAnnotation, "deployment-time-annotation", "", "")
	set.BoolVar(&f.dryRun, "dry-run", false, "")
	// The others have no bearing on what is deleted.
	set.BoolP("debug", "d", false, "")
	set.Bool("once", false, "")
	set.Bool("include-cluster-resources", false, "")
	for _, name := range []string{"interval", "wait-after-delete", "delete-notification", "resource-context-hook", "log-format"} {
		set.String(name, "", "")
	}
	if f.fault = set.Parse(args); f.fault == nil && set.NArg() > 0 {
		f.fault = fmt.Errorf("unknown argument %.64q", set.Arg(0))
	}
	f.readsRules = *rulesFile != ""
	for _, list := range lists {
		for name := range strings.SplitSeq(*list.joined, ",") {
			if len(validation.IsDNS1123Label(name)) == 0 {
				*list.names = append(*list.names, name)
			} else if strings.Trim(name, `"`) != "" { // The chart writes two quotes for an empty list.
				f.fault = cmp.Or(f.fault, fmt.Errorf("%.64q in its flags is no name of a namespace or a resource", name))
			}
		}
	}
	return f
}

func (j *janitor) setFlags(path string, args []string, fault error) error {
	if j.flags != nil {
		return fmt.Errorf("kube-janitor's flags are also in %s: give one installation at a time, and for several files of values, "+
			"what helm get values prints", j.flags.path)
	}
	j.flags = parseJanitorFlags(args)
	j.flags.path, j.flags.fault = path, cmp.Or(fault, j.flags.fault)
	return nil
}

// readValues takes what the chart's values have under kubejanitor.
func (j *janitor) readValues(path string, node *yaml.Node) error {
	var values struct {
		Rules             []janitorRule  `yaml:"rules"`
		IncludeResources  []string       `yaml:"includeResources"`
		ExcludeResources  []string       `yaml:"excludeResources"`
		IncludeNamespaces []string       `yaml:"includeNamespaces"`
		ExcludeNamespaces []string       `yaml:"excludeNamespaces"`
		AdditionalArgs    []string       `yaml:"additionalArgs"`
		DryRun            bool           `yaml:"dryRun"`
		Other             map[string]any `yaml:",inline"`
	}
	if err := decode(node, &values); err != nil {
		return err
	}
	args := []string{"--dry-run=" + strconv.FormatBool(values.DryRun)}
	if len(values.Rules) > 0 {
		j.files, args = append(j.files, janitorFile{path: path, Rules: values.Rules}), append(args, "--rules-file=rules.yaml")
	}
	for flag, names := range map[string][]string{
		"--include-resources": values.IncludeResources, "--exclude-resources": values.ExcludeResources,
		"--include-namespaces": values.IncludeNamespaces, "--exclude-namespaces": values.ExcludeNamespaces,
	} {
		if len(names) > 0 {
			args = append(args, flag, strings.Join(names, ","))
		}
	}
	for _, harmless := range []string{"debug", "once", "interval"} {
		delete(values.Other, harmless)
	}
	return j.setFlags(path, append(args, values.AdditionalArgs...), checkKeys(values.Other))
}

type podTemplate struct {
	Spec struct {
		Containers []container `yaml:"containers"`
	} `yaml:"spec"`
}

type container struct {
	Image   string   `yaml:"image"`
	Command []string `yaml:"command"`
	Args    []string `yaml:"args"`
	EnvFrom []any    `yaml:"envFrom"`
	Env     []struct {
		Name      string `yaml:"name"`
		Value     string `yaml:"value"`
		ValueFrom any    `yaml:"valueFrom"`
	} `yaml:"env"`
}

// readWorkload takes the spec of a Deployment or a CronJob, and reports whether it runs kube-janitor.
func (j *janitor) readWorkload(path string, node *yaml.Node) (found bool, err error) {
	var spec struct {
		Template    podTemplate `yaml:"template"`
		JobTemplate struct {
			Spec struct {
				Template podTemplate `yaml:"template"`
			} `yaml:"spec"`
		} `yaml:"jobTemplate"`
	}
	if err := decode(node, &spec); err != nil {
		return false, err
	}
	for _, c := range slices.Concat(spec.Template.Spec.Containers, spec.JobTemplate.Spec.Template.Spec.Containers) {
		if strings.Contains(c.Image, "janitor") {
			args, fault := c.janitorArgs()
			return true, j.setFlags(path, args, fault)
		}
	}
	return false, nil
}

// janitorArgs puts the variables first, since they give the flags' defaults.
func (c container) janitorArgs() (args []string, fault error) {
	if len(c.EnvFrom) > 0 {
		fault = errors.New("envFrom may set its flags")
	}
	for _, variable := range c.Env {
		switch variable.Name {
		case "INCLUDE_RESOURCES", "EXCLUDE_RESOURCES", "INCLUDE_NAMESPACES", "EXCLUDE_NAMESPACES", "RULES_FILE":
			if variable.ValueFrom != nil {
				fault = fmt.Errorf("the value of %s is not in the file", variable.Name)
			}
			args = append(args, "--"+strings.ReplaceAll(strings.ToLower(variable.Name), "_", "-"), variable.Value)
		}
	}
	line := slices.Concat(c.Command, c.Args)
	return append(args, line[slices.Index(line, "kube_janitor")+1:]...), fault
}

// resourcesNamed sorts a rule's resources into ttlgc's and the rest. kube-janitor knows a resource by its plural alone,
// so its jobs are Volcano's too.
func (f *janitorFlags) resourcesNamed(plurals []string) (ours, foreign []string) {
	if slices.Contains(plurals, "*") {
		if !f.resources.includesAll() {
			return f.resourcesNamed(f.resources.include)
		}
		foreign = []string{`the other kinds that "*" covers`}
		excluded := func(kind *kinds.Kind) bool { return !f.resources.passes(kind.Plural()) }
		if !slices.ContainsFunc(slices.Concat(kinds.BuiltIn(), kinds.Optional()), excluded) {
			return []string{"*"}, foreign
		}
		// A rule that keeps must not miss an optional kind that a later rule names.
		return slices.DeleteFunc(slices.Concat(kinds.BuiltIn(), f.optional), excluded).Resources(), foreign
	}
	for _, plural := range plurals {
		switch named := kindsWithPlural(plural); {
		case !f.resources.passes(plural):
		case len(named) == 0:
			foreign = append(foreign, plural)
		default:
			ours = append(ours, named.Resources()...)
		}
	}
	slices.Sort(ours)
	return slices.Compact(ours), foreign
}

// kindsWithPlural returns an optional kind only where no other has the name, since naming one makes ttlgc watch it.
func kindsWithPlural(plural string) kinds.Catalog {
	differs := func(kind *kinds.Kind) bool { return kind.Plural() != plural }
	if named := slices.DeleteFunc(kinds.BuiltIn(), differs); len(named) > 0 {
		return named
	}
	return slices.DeleteFunc(kinds.Optional(), differs)
}

// narrowNamespaces applies the flags to a rule's names or patterns, of which none means all.
// The rule from exceptions takes the excluded namespaces out of the patterns.
func (f *janitorFlags) narrowNamespaces(patterns []string) (narrowed []string, reachesAny bool) {
	reaches := func(name string) bool {
		return f.namespaces.passes(name) && (len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, name) // The patterns are made of valid names and stars.
			return matched
		}))
	}
	if !f.namespaces.includesAll() {
		narrowed = slices.DeleteFunc(slices.Clone(f.namespaces.include), func(name string) bool { return !reaches(name) })
		return narrowed, len(narrowed) > 0
	}
	narrowed = slices.DeleteFunc(slices.Clone(patterns), func(name string) bool { return !f.namespaces.passes(name) })
	if reaches(metav1.NamespaceSystem) && !slices.Contains(narrowed, metav1.NamespaceSystem) {
		if len(patterns) == 0 {
			narrowed = []string{"*"}
		}
		narrowed = append(narrowed, metav1.NamespaceSystem) // A rule reaches it only by name.
	}
	return narrowed, len(narrowed) > 0 || len(patterns) == 0
}

// exceptions returns the rules that keep what the flags could keep from kube-janitor's rules.
func (f *janitorFlags) exceptions(d *draft, rules []rule) (first []rule) {
	var resources []string
	for _, r := range rules {
		resources = append(resources, r.Resources...)
	}
	slices.Sort(resources)
	if resources = slices.Compact(resources); resources[0] == "*" {
		resources = resources[:1]
	}
	excluded := slices.DeleteFunc(slices.Clone(f.namespaces.exclude), func(name string) bool { return name == metav1.NamespaceSystem })
	if len(excluded) > 0 && f.namespaces.includesAll() {
		first = append(first, rule{Name: "janitor-excluded", Resources: resources, Namespaces: excluded, TTL: never,
			comments: []string{"These are kube-janitor's --exclude-namespaces."}})
	}
	if f.timeAnnotation != "" {
		d.gapf("%s: --deployment-time-annotation: ttlgc counts from the finish, so objects with %s are kept",
			f.path, words.Shorten(f.timeAnnotation))
		everywhere, _ := f.narrowNamespaces(nil)
		first = append(first, rule{Name: "janitor-deployment-time", Resources: resources, Namespaces: everywhere, TTL: never,
			When: hasAnnotation(f.timeAnnotation), comments: []string{"kube-janitor counted from the time in this annotation."}})
	}
	return first
}
