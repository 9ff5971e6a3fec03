package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/documents"
	"github.com/ttlgc/ttlgc/gc/words"
)

const (
	acceptedFiles = "kube-janitor's rules file, its Helm values, or its ConfigMap and Deployment; " +
		"or a TektonConfig and Namespaces, or the ConfigMaps of Tekton's pruner"
	// mostSourceBytes leaves room for a list of all of a large cluster's Namespaces.
	mostSourceBytes = 16 << 20
)

var typeFault = regexp.MustCompile("cannot unmarshal !!(\\w+) (`.*` )?into .*")

// sources is all that the files say. Nothing is translated before every file is read, since one can qualify another.
type sources struct {
	janitor   janitor
	scheduled scheduledPruner
	events    eventPruner
	count     int // It counts the things that were recognised.
}

func readSources(streams *cli.Streams, paths []string) (*sources, error) {
	s := &sources{}
	for _, path := range paths {
		before := s.count
		text, err := streams.ReadText(path)
		switch {
		case err != nil:
		case len(text) > mostSourceBytes:
			err = fmt.Errorf("it is larger than %d MiB, which no cleaner's config is", mostSourceBytes>>20)
		default:
			err = eachDocument(text, func(node *yaml.Node) error { return s.read(path, node) })
			if err != nil && bytes.Contains(text, []byte("{{")) {
				err = fmt.Errorf("%w. If this is a template, render it first", err)
			}
		}
		if err == nil && s.count == before {
			err = errors.New("it holds no cleaner's config: give " + acceptedFiles)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return s, nil
}

// translate puts the rules of Tekton's pruners first, since they are the narrower.
func (s *sources) translate() (*draft, error) {
	d := &draft{names: map[string]int{}}
	if err := errors.Join(s.scheduled.translate(d), s.events.translate(d)); err != nil {
		return nil, err
	}
	forTekton := len(d.rules)
	s.janitor.translate(d)
	if forTekton > 0 && len(d.rules) > forTekton {
		d.notef("Where several sources cover an object, the first matching rule decides, and not the one that would delete it soonest.")
	}
	if !slices.ContainsFunc(d.rules, func(r rule) bool { return r.deletes() }) {
		d.warn("no rule deletes anything, so only what has a TTL of its own will go")
		return d, nil
	}
	d.notef("Guards keep what GitOps tools or Helm manage, what has an unknown owner, and what would take a volume with it. " +
		"A rule's ignoreGuards lifts them.")
	d.notef("Nothing goes within minTTL, 2m, of its finish. " +
		"What is overdue when you install this waits for a day, or for kubectl ttl approve.")
	return d, nil
}

// manifest is as much of a document as it takes to tell what it is.
type manifest struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name        string            `yaml:"name"`
		Namespace   string            `yaml:"namespace"`
		Annotations map[string]string `yaml:"annotations"`
	} `yaml:"metadata"`
	Items yaml.Node            `yaml:"items"`
	Data  yaml.Node            `yaml:"data"`
	Spec  yaml.Node            `yaml:"spec"`
	Other map[string]yaml.Node `yaml:",inline"`
}

// read takes one document. It passes over objects of other kinds, as among what a chart installs.
func (s *sources) read(path string, node *yaml.Node) error {
	var m manifest
	if err := decode(node, &m); err != nil {
		return err
	}
	switch {
	case m.APIVersion == "":
		s.count++
		return s.janitor.readPlainFile(path, node, m.Other)
	case strings.HasSuffix(m.Kind, "List"):
		for _, item := range m.Items.Content {
			if item.Kind != yaml.MappingNode { // An alias could lead back to the list.
				return fmt.Errorf("line %d: an item of the list is not written out as an object", item.Line)
			}
			if err := s.read(path, item); err != nil {
				return err
			}
		}
	case m.Kind == "ConfigMap":
		return s.readConfigMap(path, &m)
	case m.Kind == "Namespace":
		s.count++
		s.scheduled.addNamespace(m.Metadata.Name, m.Metadata.Annotations)
	case m.Kind == "TektonConfig":
		s.count++
		var spec struct {
			Pruner       scheduledSpec `yaml:"pruner"`
			TektonPruner operatedSpec  `yaml:"tektonpruner"`
		}
		if err := decode(&m.Spec, &spec); err != nil {
			return err
		}
		return errors.Join(s.scheduled.setSpec(spec.Pruner), s.events.setOperated(spec.TektonPruner))
	case m.Kind == "Deployment" || m.Kind == "CronJob":
		found, err := s.janitor.readWorkload(path, &m.Spec)
		if found {
			s.count++
		}
		return err
	}
	return nil
}

func (s *sources) readConfigMap(path string, m *manifest) error {
	var data map[string]string
	if err := decode(&m.Data, &data); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		var err error
		switch text := data[key]; {
		case key == "global-config":
			err = s.events.readGlobal(text)
		case key == "ns-config":
			err = s.events.readNamespace(m.Metadata.Namespace, m.Metadata.Name, text)
		case janitorRuleKey.MatchString(text):
			err = eachDocument([]byte(text), func(node *yaml.Node) error { return s.janitor.readRules(path, node) })
		default:
			continue
		}
		if s.count++; err != nil {
			return fmt.Errorf("ConfigMap %s, key %s: %w", words.Shorten(m.Metadata.Name), words.Shorten(key), err)
		}
	}
	return nil
}

// eachDocument passes over empty documents.
func eachDocument(file []byte, read func(*yaml.Node) error) error {
	text, err := documents.Text(file)
	if err != nil {
		return err
	}
	for _, document := range documents.Split(text) {
		switch root, err := document.Node(); {
		case err != nil:
			return fmt.Errorf("%s, so this is not valid YAML or JSON", strings.TrimPrefix(err.Error(), "yaml: "))
		case root.ShortTag() == "!!null":
		case root.Kind != yaml.MappingNode:
			return fmt.Errorf("line %d: this is no mapping of keys to values: give %s", root.Line, acceptedFiles)
		default:
			if err := read(root); err != nil {
				return err
			}
		}
	}
	return nil
}

// decode reports the first fault, without the names of Go's types. A key that was absent leaves the target as it is.
func decode(node *yaml.Node, target any) error {
	if node.IsZero() {
		return nil
	}
	err := node.Decode(target)
	if faults, found := errors.AsType[*yaml.TypeError](err); found {
		return errors.New(typeFault.ReplaceAllString(faults.Errors[0], "the value ${2}has the wrong type (${1})"))
	}
	return err
}

// whole is a number as Tekton reads it. The YAML decoder would round a fraction down.
type whole int32

func (w *whole) UnmarshalYAML(node *yaml.Node) error {
	var exact float64
	if node.Decode(&exact) != nil || node.Decode((*int32)(w)) != nil || float64(*w) != exact {
		return fmt.Errorf("line %d: %.64q is not a whole number under 2147483648, written without quotes", node.Line, node.Value)
	}
	return nil
}

// checkKeys takes the keys that a struct has no field for. Any that has a value might narrow what its neighbours delete.
func checkKeys(unknown map[string]any) error {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(unknown)), func(key string) bool { return unknown[key] == nil })
	if len(keys) == 0 {
		return nil
	}
	return fmt.Errorf("unknown key %s", words.Shorten(strings.Join(keys, ", ")))
}
