package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	globalConfigMap    = "tekton-pruner-default-spec"
	namespaceConfigMap = "tekton-pruner-namespace-spec"

	levelGlobal    = "global"
	levelNamespace = "namespace"
	levelResource  = "resource"
)

// eventPruner is Tekton's event-based pruner.
type eventPruner struct {
	global     *globalSpec
	configMaps map[string]namespaceSpec // They are by namespace.
	fault      error                    // It puts all of the config in doubt.
}

// operatedSpec is a TektonConfig's spec.tektonpruner.
type operatedSpec struct {
	Disabled *bool       `yaml:"disabled"`
	Global   *globalSpec `yaml:"global-config"`
	Options  struct {
		ConfigMaps map[string]any `yaml:"configMaps"`
	} `yaml:"options"`
	Unknown map[string]any `yaml:",inline"`
}

type limits struct {
	TTL        *whole `yaml:"ttlSecondsAfterFinished"`
	Successful *whole `yaml:"successfulHistoryLimit"`
	Failed     *whole `yaml:"failedHistoryLimit"`
	History    *whole `yaml:"historyLimit"`
}

type globalSpec struct {
	Limits     limits                   `yaml:",inline"`
	Level      string                   `yaml:"enforcedConfigLevel"`
	Namespaces map[string]namespaceSpec `yaml:"namespaces"`
	Unknown    map[string]any           `yaml:",inline"`
}

type namespaceSpec struct {
	fault error

	Limits       limits         `yaml:",inline"`
	Level        string         `yaml:"enforcedConfigLevel"`
	PipelineRuns []runsSpec     `yaml:"pipelineRuns"`
	TaskRuns     []runsSpec     `yaml:"taskRuns"`
	Unknown      map[string]any `yaml:",inline"`
}

// runsSpec is for the runs of one Pipeline or Task, and those that any of its selectors matches.
type runsSpec struct {
	Limits    limits         `yaml:",inline"`
	Name      string         `yaml:"name"`
	Selectors []runSelector  `yaml:"selector"`
	Unknown   map[string]any `yaml:",inline"`
}

type runSelector struct {
	Labels      map[string]string `yaml:"matchLabels"`
	Annotations map[string]string `yaml:"matchAnnotations"`
	Unknown     map[string]any    `yaml:",inline"`
}

// setOperated does nothing unless the pruner is turned on, since it is off by default.
func (p *eventPruner) setOperated(spec operatedSpec) error {
	if spec.Disabled == nil || *spec.Disabled {
		if spec.Disabled == nil && spec.Global != nil {
			p.fault = errors.New("spec.tektonpruner is off unless it has disabled: false")
		}
		return nil
	}
	p.fault = cmp.Or(p.fault, checkKeys(spec.Unknown))
	if spec.Options.ConfigMaps[globalConfigMap] != nil {
		p.fault = fmt.Errorf("its options change the ConfigMap %s: give that instead of the TektonConfig", globalConfigMap)
	}
	if spec.Global == nil {
		p.fault = errors.New("spec.tektonpruner leaves global-config to the operator: give the TektonConfig as it is in the cluster")
		return nil
	}
	return p.setGlobal(spec.Global)
}

func (p *eventPruner) readGlobal(text string) error {
	spec := &globalSpec{}
	if err := decodeOnly(text, spec); err != nil {
		return err
	}
	return p.setGlobal(spec)
}

func (p *eventPruner) setGlobal(spec *globalSpec) error {
	if p.global != nil && !reflect.DeepEqual(p.global, spec) {
		return errors.New("a second global-config differs from the first: give the one that is installed")
	}
	p.global = spec
	return nil
}

func (p *eventPruner) readNamespace(namespace, name, text string) error {
	var spec namespaceSpec
	if namespace == "" {
		return errors.New("it has no metadata.namespace, so nothing says where it applies")
	}
	if err := decodeOnly(text, &spec); err != nil {
		return err
	}
	if name != namespaceConfigMap {
		spec.fault = fmt.Errorf("the pruner reads only a ConfigMap named %s, and not %.64q", namespaceConfigMap, name)
	}
	if earlier, found := p.configMaps[namespace]; found && !reflect.DeepEqual(earlier, spec) {
		spec.fault = errors.New("it has two ConfigMaps that differ")
	}
	if p.configMaps == nil {
		p.configMaps = map[string]namespaceSpec{}
	}
	p.configMaps[namespace] = spec
	return nil
}

func decodeOnly(text string, target any) error {
	seen := false
	return eachDocument([]byte(text), func(node *yaml.Node) error {
		if seen {
			return fmt.Errorf("line %d: a second YAML document", node.Line)
		}
		seen = true
		return decode(node, target)
	})
}

func (l limits) check() error {
	if l.TTL != nil && *l.TTL < -1 {
		return fmt.Errorf("ttlSecondsAfterFinished is %d, and only -1 means never", *l.TTL)
	}
	return nil
}

func checkLevel(level string) error {
	if !slices.Contains([]string{"", levelGlobal, levelNamespace, levelResource}, level) {
		return fmt.Errorf("enforcedConfigLevel %.64q is not global, namespace or resource", level)
	}
	return nil
}

func (s namespaceSpec) check() error {
	err := cmp.Or(s.fault, checkKeys(s.Unknown), s.Limits.check(), checkLevel(s.Level))
	for _, runs := range slices.Concat(s.PipelineRuns, s.TaskRuns) {
		err = cmp.Or(err, checkKeys(runs.Unknown), runs.Limits.check())
		if runs.Name == "" && len(runs.Selectors) == 0 {
			err = cmp.Or(err, errors.New("an entry has neither a name nor a selector"))
		}
		for _, selector := range runs.Selectors {
			err = cmp.Or(err, checkKeys(selector.Unknown))
		}
	}
	return err
}
