package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/gc/ttl"
)

const (
	pruneAnnotationPrefix = "operator.tekton.dev/prune."
	defaultKeep           = 100
	// mostMinutes is the longest TTL that ttlgc takes, 100 years.
	mostMinutes = 100 * 365 * 24 * 60
)

// scheduledPruner is the CronJob that Tekton's operator makes of a TektonConfig's spec.pruner.
type scheduledPruner struct {
	spec *scheduledSpec
	// namespaces has each Namespace's annotations for the pruner, without their prefix.
	namespaces map[string]map[string]string
}

type scheduledSpec struct {
	Disabled    bool           `yaml:"disabled"`
	Schedule    string         `yaml:"schedule"`
	Resources   []string       `yaml:"resources"`
	Keep        *whole         `yaml:"keep"`
	KeepSince   *whole         `yaml:"keep-since"`
	PerResource bool           `yaml:"prune-per-resource"`
	Deadline    any            `yaml:"startingDeadlineSeconds"`
	Unknown     map[string]any `yaml:",inline"`
}

// pruning is what the pruner does in a namespace. The zero value is nothing.
type pruning struct {
	prunes      [2]bool // It is in the order of runKinds.
	keep        int
	minutes     int
	perResource bool
}

func (p *scheduledPruner) setSpec(spec scheduledSpec) error {
	if p.spec != nil && !reflect.DeepEqual(*p.spec, spec) {
		return errors.New("a second TektonConfig differs from the first: give the one that is installed")
	}
	p.spec = &spec
	return nil
}

func (p *scheduledPruner) addNamespace(name string, annotations map[string]string) {
	if p.namespaces == nil {
		p.namespaces = map[string]map[string]string{}
	}
	if p.namespaces[name] == nil {
		p.namespaces[name] = map[string]string{}
	}
	for key, value := range annotations {
		if key, found := strings.CutPrefix(key, pruneAnnotationPrefix); found {
			p.namespaces[name][key] = strings.ToLower(strings.TrimSpace(value))
		}
	}
}

func (p *scheduledPruner) translate(d *draft) error {
	annotated := slices.DeleteFunc(slices.Sorted(maps.Keys(p.namespaces)), func(name string) bool { return len(p.namespaces[name]) == 0 })
	switch {
	case p.spec == nil && len(annotated) > 0:
		d.gapf("the %s* annotations of Namespace %.64q: they need the TektonConfig that they override", pruneAnnotationPrefix, annotated[0])
		return nil
	case p.spec == nil || p.spec.Disabled:
		return nil
	}
	usual, err := p.spec.in(nil)
	if err := cmp.Or(checkKeys(p.spec.Unknown), err); err != nil {
		d.gapf("all of the TektonConfig's spec.pruner: %v", err)
		return nil
	}
	var order []pruning
	namespacesWith := map[pruning][]string{}
	for _, name := range annotated {
		if err := checkNamespaceName(name); err != nil {
			return err
		}
		own, err := p.spec.in(p.namespaces[name])
		if err != nil {
			d.gapf("Namespace %s, whose runs are kept: %v", name, err)
		}
		if own == usual || strings.HasPrefix(name, "kube-") || strings.HasPrefix(name, "openshift-") {
			continue
		}
		if namespacesWith[own] == nil {
			order = append(order, own)
		}
		namespacesWith[own] = append(namespacesWith[own], name)
	}
	if usual == (pruning{}) {
		d.notef("The TektonConfig's spec.pruner deletes nothing by default: it has no schedule, or keeps 0, which turns it off.")
	} else {
		d.add(keepRuns("pruner-system", "Tekton's pruner leaves these namespaces alone.", "kube-system", "kube-*", "openshift-*"))
	}
	for _, own := range order {
		namespaces := namespacesWith[own]
		d.add(own.rules(d, "pruner-"+namespaces[0], namespaces)...)
		if own.leavesRunsTo(usual) {
			d.add(keepRuns("pruner-skips-"+namespaces[0], "These Namespaces' annotations replace the rules below.", namespaces...))
		}
	}
	d.add(usual.rules(d, "pruner", nil)...)
	if slices.ContainsFunc(append(order, usual), func(p pruning) bool { return p.perResource }) {
		d.gapf("prune-per-resource spared the runs of a Pipeline or Task that has been deleted. ttlgc cannot tell those from others, " +
			"so these rules delete them too: hold any that you need")
	}
	if p.namespaces == nil && usual != (pruning{}) {
		d.warn("a Namespace's " + pruneAnnotationPrefix + "* annotations can keep runs for longer, and no Namespace is in the files. " +
			"Give them too: kubectl get tektonconfig,namespaces -o yaml")
	}
	return nil
}

// in applies a Namespace's annotations. With an error it prunes nothing.
func (s scheduledSpec) in(annotations map[string]string) (pruning, error) {
	if s.Keep == nil && s.KeepSince == nil {
		s.Keep = new(whole(defaultKeep))
	}
	if len(s.Resources) == 0 {
		s.Resources = []string{"pipelinerun"}
	}
	if annotations["skip"] == "true" {
		return pruning{}, nil
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := s.override(key, annotations[key]); err != nil {
			return pruning{}, fmt.Errorf("%s%.64s: %w", pruneAnnotationPrefix, key, err)
		}
	}
	p := pruning{keep: int(ptr.Deref(s.Keep, 0)), minutes: int(ptr.Deref(s.KeepSince, 0)), perResource: s.PerResource}
	for _, resource := range s.Resources {
		switch strings.ToLower(strings.TrimSpace(resource)) {
		case "pipelinerun", "pipelineruns", "pr":
			p.prunes[0] = true
		case "taskrun", "taskruns", "tr":
			p.prunes[1] = true
		default:
			return pruning{}, fmt.Errorf("the resource %.64q is neither pipelinerun nor taskrun", resource)
		}
	}
	switch {
	case p.keep < 0 || p.minutes < 0 || p.minutes > mostMinutes:
		return pruning{}, errors.New("keep or keep-since is negative, or over 100 years")
	case s.Schedule == "", s.Keep == nil && s.KeepSince == nil, s.Keep != nil && p.keep == 0, s.KeepSince != nil && p.minutes == 0:
		return pruning{}, nil
	}
	return p, nil
}

// override must see strategy after keep and keep-since, as it does in the order of the alphabet.
func (s *scheduledSpec) override(key, value string) error {
	switch key {
	case "skip":
	case "schedule":
		s.Schedule = value
	case "resources":
		if value != "" {
			s.Resources = strings.Split(value, ",")
		}
	case "prune-per-resource":
		s.PerResource = value == "true" || value == "" && s.PerResource
	case "keep", "keep-since":
		number, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return fmt.Errorf("%.64q is not a whole number", value)
		}
		if key == "keep" {
			s.Keep = new(whole(number))
		} else {
			s.KeepSince = new(whole(number))
		}
	case "strategy":
		switch value {
		case "":
		case "keep":
			s.KeepSince = nil
		case "keep-since":
			s.Keep = nil
		default:
			return fmt.Errorf("%.64q is neither keep nor keep-since", value)
		}
	default:
		return errors.New("unknown annotation")
	}
	return nil
}

// leavesRunsTo reports whether some run that p's rules do not match could be matched by those of another.
func (p pruning) leavesRunsTo(other pruning) bool {
	leaves := func(i int) bool { return other.prunes[i] && (!p.prunes[i] || p.perResource && !other.perResource) }
	return leaves(0) || leaves(1)
}

func (p pruning) rules(d *draft, name string, namespaces []string) (rules []rule) {
	if p == (pruning{}) {
		return nil
	}
	d.notef("Tekton's pruner deleted on a schedule, so a run could outlast its limit until then. ttlgc deletes it once it is due.")
	r := rule{Name: name, Namespaces: namespaces, TTL: never}
	if p.minutes > 0 {
		r.TTL, r.KeepLast = ttl.Lifetime(time.Duration(p.minutes)*time.Minute).String(), p.keep
	} else {
		r.KeepAtMost = counts(strconv.Itoa(p.keep))
	}
	if p.keep > 0 {
		d.notef("keep counted all outcomes together, and ttlgc keeps that many of each. " +
			"It ranks runs by finish and not by start, so where runs overlap it can keep other ones.")
	}
	if r.KeepLast > 0 {
		d.notef("With both keep and keep-since, the pruner applies one or the other. Here a run goes only when both let it.")
	}
	if p.prunes[1] {
		d.notef("The TaskRuns of a PipelineRun go only with it. To remove their Pods sooner, give the PipelineRuns' rule a podTTL.")
	}
	for i, kind := range runKinds() {
		switch {
		case !p.prunes[i]:
		case p.perResource:
			d.notef("prune-per-resource went by a namespace's Pipelines and Tasks, so runs of embedded or remote ones stay.")
			one := r
			one.Name, one.Resources, one.When = name+"-"+kind.resource, []string{kind.resource}, kind.namesParent
			if p.keep > 0 {
				one.GroupBy = kind.nameLabel
			}
			rules = append(rules, one)
		default:
			r.Resources = append(r.Resources, kind.resource)
			rules = []rule{r}
		}
	}
	return rules
}
