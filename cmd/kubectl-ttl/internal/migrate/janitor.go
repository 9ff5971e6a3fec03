package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

var (
	janitorRuleKey = regexp.MustCompile(`\bjmespath["']?\s*:`)
	janitorTTL     = regexp.MustCompile(`^\d+[smhdw]$`)
	janitorZero    = regexp.MustCompile(`^0+[smhdw]$`)
)

// janitor is kube-janitor. It takes an object's TTL from its annotation, or else from the first rule that matches.
type janitor struct {
	files []janitorFile
	flags *janitorFlags // It is nil if no file has them.
}

type janitorFile struct {
	path    string
	Rules   []janitorRule  `yaml:"rules"`
	Unknown map[string]any `yaml:",inline"`
}

type janitorRule struct {
	ID        string         `yaml:"id"`
	Resources []string       `yaml:"resources"`
	JMESPath  yaml.Node      `yaml:"jmespath"`
	TTL       string         `yaml:"ttl"`
	Unknown   map[string]any `yaml:",inline"`
}

// readPlainFile takes a document that is no Kubernetes object.
func (j *janitor) readPlainFile(path string, node *yaml.Node, keys map[string]yaml.Node) error {
	if values, found := keys["kubejanitor"]; found {
		return j.readValues(path, &values)
	}
	if _, found := keys["rules"]; found {
		return j.readRules(path, node)
	}
	return fmt.Errorf("line %d: this document has no apiVersion, rules or kubejanitor: give %s", node.Line, acceptedFiles)
}

func (j *janitor) readRules(path string, node *yaml.Node) error {
	file := janitorFile{path: path}
	err := decode(node, &file)
	j.files = append(j.files, file)
	return err
}

// step is one of kube-janitor's rules on its way into the config.
type step struct {
	rule
	lifetime ttl.Lifetime // It is forever if it is in doubt.
	fault    error        // If it is set, the rule matches at least what the source does.

	forUnfinished bool
}

func (j *janitor) translate(d *draft) {
	flags := cmp.Or(j.flags, defaultJanitorFlags())
	if flags.fault == nil && !flags.readsRules && len(j.files) > 0 {
		flags.fault = errors.New("it is started without --rules-file")
	}
	switch {
	case flags.fault != nil:
		d.gapf("%s: all of kube-janitor's rules: %v", flags.path, flags.fault)
		return
	case j.flags != nil && flags.readsRules && len(j.files) == 0:
		d.gapf("%s: kube-janitor's rules are in none of the files", flags.path)
	case j.flags != nil && len(j.files) == 0:
		d.gapf("%s: without rules, kube-janitor deletes only by janitor/ttl and janitor/expires, and ttlgc by neither: "+
			"write ttlgc.dev/ttl in your manifests", flags.path)
	case len(j.files) > 1:
		d.warn("kube-janitor reads one rules file, and these rules come from several. Leave out any file that is not in force")
	}
	flags.optional = j.optionalKinds()
	var steps []step
	for _, file := range j.files {
		steps = append(steps, file.translate(d, flags)...)
	}
	rules := withShields(steps)
	if !slices.ContainsFunc(rules, func(r rule) bool { return r.deletes() }) {
		return
	}
	if j.flags == nil {
		d.warn("kube-janitor's flags are not in the files, so its defaults are taken: " +
			"every resource, and every namespace but kube-system. If it has --include or --exclude flags, give its Deployment too")
	}
	d.notef("kube-janitor counts from creation, and also deletes running work. " +
		"ttlgc counts from the finish, and deletes only finished work.")
	d.notef("janitor/ttl and janitor/expires on an object delete nothing here, and only delay these rules. Write ttlgc.dev/ttl instead.")
	if slices.ContainsFunc(rules, func(r rule) bool { return r.deletes() && slices.Contains(r.Resources, kinds.PodResource) }) {
		d.notef("A rule for pods does not take those of a Job or another run. To remove them before the run, give its rule a podTTL.")
	}
	d.dryRun = flags.dryRun
	d.add(flags.exceptions(d, rules)...)
	d.add(rules...)
}

func (j *janitor) optionalKinds() kinds.Catalog {
	named := map[string]bool{}
	for _, file := range j.files {
		for _, r := range file.Rules {
			for _, plural := range r.Resources {
				named[plural] = true
			}
		}
	}
	return slices.DeleteFunc(kinds.Optional(), func(kind *kinds.Kind) bool {
		return !named[kind.Plural()] || !kindsWithPlural(kind.Plural())[0].IsOptional()
	})
}

func (f janitorFile) translate(d *draft, flags *janitorFlags) (steps []step) {
	if err := checkKeys(f.Unknown); err != nil {
		d.gapf("%s: all of its rules: %v", f.path, err)
		all := step{rule: rule{Name: "not-translated", Resources: []string{"*"}}, lifetime: ttl.Forever, fault: err}
		all.Namespaces, _ = flags.narrowNamespaces(nil)
		return []step{all}
	}
	for i, source := range f.Rules {
		name := cmp.Or(source.ID, fmt.Sprint("rule-", i+1))
		at := fmt.Sprintf("%s: rule %.64q", f.path, name)
		s, foreign := source.translate(flags)
		if s.Name = name; len(foreign) > 0 && (s.lifetime != ttl.Forever || s.fault != nil) {
			d.gapf("%s: ttlgc deletes only finished work, so keep kube-janitor for %s", at, words.Shorten(strings.Join(foreign, ", ")))
		}
		var reaches bool
		if s.Namespaces, reaches = flags.narrowNamespaces(s.Namespaces); !reaches || len(s.Resources) == 0 {
			if len(foreign) == 0 {
				d.notef("%s is left out, since kube-janitor's flags exclude all that it matches.", at)
			}
			continue
		}
		if s.fault != nil {
			d.gapf("%s: %v", at, s.fault)
		} else if s.forUnfinished {
			d.gapf("%s: it is for unfinished work, at least in part. ttlgc never deletes that, so keep kube-janitor for it", at)
		}
		steps = append(steps, s)
	}
	return steps
}

// withShields drops a step with a fault, or makes it a rule that keeps if a later one would delete its objects sooner.
func withShields(steps []step) (rules []rule) {
	// Going backwards, soonest is the shortest TTL that a later rule gives to each resource.
	soonest := map[string]ttl.Lifetime{}
	for _, s := range slices.Backward(steps) {
		if s.fault == nil {
			for _, resource := range spellOut(s.Resources) {
				if later, found := soonest[resource]; !found || s.lifetime < later {
					soonest[resource] = s.lifetime
				}
			}
			rules = append(rules, s.rule)
		} else if s.comesBeforeShorter(soonest) {
			s.TTL, s.comments = never, nil
			s.commentf("Not translated. Until you finish it, it keeps all that it might match from the shorter TTLs below.")
			rules = append(rules, s.rule)
		}
	}
	slices.Reverse(rules)
	return rules
}

func (s *step) comesBeforeShorter(soonest map[string]ttl.Lifetime) bool {
	return slices.ContainsFunc(spellOut(s.Resources), func(resource string) bool {
		later, found := soonest[resource]
		return found && later < s.lifetime
	})
}

// translate also returns those of the rule's resources that ttlgc does not clean.
func (r janitorRule) translate(flags *janitorFlags) (s step, foreign []string) {
	var noResources, badTTL, badTest error
	if len(r.Resources) == 0 {
		r.Resources, noResources = []string{"*"}, errors.New("it has no resources")
	}
	s.Resources, foreign = flags.resourcesNamed(r.Resources)
	s.lifetime, badTTL = parseJanitorTTL(r.TTL)
	if s.TTL = s.lifetime.String(); checkKeys(r.Unknown) != nil {
		s.lifetime = ttl.Forever
	}
	test := &r.JMESPath
	if test.Alias != nil {
		test = test.Alias
	}
	if test.IsZero() || test.ShortTag() != "!!str" { // YAML takes a leading ! for a tag.
		badTest = errors.New("its jmespath is missing, or needs quotes")
	} else {
		badTest = s.matchAs(test.Value)
	}
	s.fault = cmp.Or(checkKeys(r.Unknown), noResources, badTTL, badTest)
	if s.When != "" {
		s.commentf("jmespath: %s", words.Shorten(words.OneLine(test.Value)))
	}
	if janitorZero.MatchString(r.TTL) {
		s.commentf("kube-janitor deletes nothing by a ttl of %s.", words.Shorten(r.TTL))
	}
	s.forUnfinished = s.fault == nil && s.deletes() && namesUnfinished(test.Value)
	return s, foreign
}

func parseJanitorTTL(text string) (ttl.Lifetime, error) {
	if strings.EqualFold(text, "forever") || janitorZero.MatchString(text) {
		return ttl.Forever, nil
	}
	if !janitorTTL.MatchString(text) {
		return ttl.Forever, fmt.Errorf("its ttl %.64q is neither forever nor a number with one of the units s, m, h, d and w", text)
	}
	lifetime, err := ttl.ParseLifetime(text)
	if err != nil {
		return ttl.Forever, fmt.Errorf("its ttl %.64q: %w", text, err)
	}
	return lifetime, nil
}

// spellOut replaces "*" by all that it could stand for.
func spellOut(resources []string) []string {
	if slices.Contains(resources, "*") {
		return slices.Concat(kinds.BuiltIn(), kinds.Optional()).Resources()
	}
	return resources
}
