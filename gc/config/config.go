// Package config loads, checks and compiles the daemon's config and the teams' RetentionPolicies. It decides nothing.
package config

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// configFile is the file as people write it. deploy/config.schema.json mirrors it.
type configFile struct {
	APIVersion          string             `yaml:"apiVersion"`
	Kind                string             `yaml:"kind"`
	DryRun              bool               `yaml:"dryRun"`
	Grace               string             `yaml:"grace"`
	MinTTL              string             `yaml:"minTTL"`
	MaxTTL              string             `yaml:"maxTTL"`
	Propagation         string             `yaml:"propagation"`
	MaxDeletesPerSecond float64            `yaml:"maxDeletesPerSecond"`
	MaxTerminating      int                `yaml:"maxTerminating"`
	Resources           []string           `yaml:"resources"`
	PolicyResources     []string           `yaml:"policyResources"`
	ExcludeNamespaces   []string           `yaml:"excludeNamespaces"`
	SafeOwners          []string           `yaml:"safeOwners"`
	GitOpsLabels        []string           `yaml:"gitopsLabels"`
	Kinds               []kinds.Definition `yaml:"kinds"`
	Rules               []RuleSpec         `yaml:"rules"`
}

// RuleSpec is a rule as people write it.
type RuleSpec struct {
	Name              string             `yaml:"name"`
	Resources         []string           `yaml:"resources"`
	Namespaces        []string           `yaml:"namespaces"`
	NamespaceSelector string             `yaml:"namespaceSelector"`
	Selector          string             `yaml:"selector"`
	When              string             `yaml:"when"`
	TTL               string             `yaml:"ttl"`
	PodTTL            string             `yaml:"podTTL"`
	KeepLast          int                `yaml:"keepLast"`
	KeepLastFor       string             `yaml:"keepLastFor"`
	KeepAtMost        string             `yaml:"keepAtMost"`
	GroupBy           yamlfile.OneOrMore `yaml:"groupBy"`
	MinTTL            string             `yaml:"minTTL"`
	MaxTTL            string             `yaml:"maxTTL"`
	WaitFor           string             `yaml:"waitFor"`
	IgnoreGuards      []string           `yaml:"ignoreGuards"`
	Propagation       string             `yaml:"propagation"`
	Archive           bool               `yaml:"archive"`
}

const (
	configAPIVersion = "ttlgc.dev/v1"
	configKind       = "Config"
	defaultMinTTL    = ttl.Lifetime(2 * time.Minute)
)

// DefaultGrace is that of a config which sets none.
const DefaultGrace = ttl.Lifetime(ttl.Day)

func defaultFile() configFile {
	return configFile{MaxDeletesPerSecond: 300, MaxTerminating: 20}
}

// Config is a checked and compiled config. It never changes, and is safe for concurrent use.
type Config struct {
	file            configFile
	hash            string
	grace           ttl.Lifetime
	MinTTL          ttl.Lifetime
	MaxTTL          ttl.Lifetime
	Propagation     metav1.DeletionPropagation
	known           kinds.Catalog
	kinds           kinds.Catalog          // those of known that are watched
	WatchedByKind   map[string]string      // resources by Kind.group
	SafeOwners      map[string]bool        // by Kind.group
	RulesByResource map[string][]*Rule     // by resource
	fingerprints    map[string]Fingerprint // by resource
	Ranks           bool                   // some rule has keepLast or keepAtMost
	HasPodTTL       bool                   // some rule has a podTTL
	rules           []*Rule
	warnings        []string

	PolicyResources []string                 // those that RetentionPolicies may reach
	resourceNames   func() map[string]string // of the known kinds; made when a policy first needs it
}

// Default is the config in force when none is given: every built-in kind, and no rules.
func Default() *Config {
	file := defaultFile()
	file.APIVersion, file.Kind = configAPIVersion, configKind
	return compileConfig(file, &yamlfile.Problems{}).withFingerprints()
}

// Load reads a config file in YAML or JSON. Its error has one line for each fault.
func Load(data []byte) (*Config, error) {
	file, found := defaultFile(), &yamlfile.Problems{}
	if err := decodeFile(data, &file, found); err != nil {
		return nil, err
	}
	return finishLoading(file, found)
}

func finishLoading(file configFile, found *yamlfile.Problems) (*Config, error) {
	config := compileConfig(file, found)
	if err := found.Err(); err != nil {
		return nil, err
	}
	compiler{config, found}.lint()
	compiler{config, found}.lintReach()
	config.warnings = yamlfile.Describe(found.Warnings)
	return config.withFingerprints(), nil
}

// Warnings lists what is valid in the config but probably not meant, each with its line.
func (c *Config) Warnings() []string { return c.warnings }

// DryRun reports whether the config forbids all writes.
func (c *Config) DryRun() bool { return c.file.DryRun }

// MaxDeletesPerSecond limits deletions of owners; their Pods do not count.
func (c *Config) MaxDeletesPerSecond() float64 { return c.file.MaxDeletesPerSecond }

// MaxTerminating limits the cascades that the cluster's garbage collector is given at once.
func (c *Config) MaxTerminating() int { return c.file.MaxTerminating }

// RuleCount is the number of rules.
func (c *Config) RuleCount() int { return len(c.file.Rules) }

// Kinds are the kinds to watch.
func (c *Config) Kinds() kinds.Catalog { return c.kinds }

// KnownKinds are the built-in kinds, the optional ones and the config's own, watched or not.
func (c *Config) KnownKinds() kinds.Catalog { return c.known }

// Groups lists the API groups to discover, with repeats: those of the watched kinds, the schedulers and the policies.
func (c *Config) Groups() []string {
	groups := append(c.kinds.Groups(), PolicyGroup)
	for _, scheduler := range kinds.Schedulers() {
		groups = append(groups, scheduler.Group())
	}
	return groups
}

// WatchingAll returns a copy whose Kinds are all the known ones, for finding objects by name.
// It gives no true verdicts.
func (c *Config) WatchingAll() *Config {
	all := *c
	all.kinds = c.known
	return &all
}

// ExcludesNamespace reports whether excludeNamespaces matches a name.
func (c *Config) ExcludesNamespace(name string) bool {
	return name != "" && matchesAny(c.file.ExcludeNamespaces, name)
}

// GracePeriod is how long the config keeps what a change makes overdue.
func (c *Config) GracePeriod() ttl.Lifetime { return c.grace }

// GitOpsLabels are the config's own additions to the labels that mark an object as deployed by a GitOps tool.
func (c *Config) GitOpsLabels() []string { return c.file.GitOpsLabels }

// Archives reports whether any rule asks for records.
func (c *Config) Archives() bool {
	return slices.ContainsFunc(c.file.Rules, func(spec RuleSpec) bool { return spec.Archive })
}

// Schedulers lists those whose runs are watched.
func (c *Config) Schedulers() []*kinds.Scheduler {
	return slices.DeleteFunc(slices.Clone(kinds.Schedulers()), func(s *kinds.Scheduler) bool { return len(c.Kinds().Of(s.Runs)) == 0 })
}

// NamespaceLabelKeys lists, in order, the labels of a Namespace that some rule's namespaceSelector reads.
func (c *Config) NamespaceLabelKeys() (keys []string) {
	for _, rules := range c.RulesByResource {
		for _, r := range rules {
			if r.namespaceSelector == nil {
				continue
			}
			requirements, _ := r.namespaceSelector.Requirements()
			for _, requirement := range requirements {
				keys = append(keys, requirement.Key())
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// decodeFile fills file from data. It walks the YAML nodes itself because no decoder reports
// every fault with its line and path. Faults that leave nothing to read come back as the error.
func decodeFile(data []byte, file *configFile, found *yamlfile.Problems) error {
	root, err := yamlfile.Parse(data)
	if err != nil {
		return err
	}
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: the config must be a mapping that starts with apiVersion: %s", root.Line, configAPIVersion)
	}
	yamlfile.Decode(root, reflect.ValueOf(file).Elem(), "", found)
	if file.Kind == "ConfigMap" {
		return fmt.Errorf("this is a ConfigMap: give the text under its key %s instead", configMapKey)
	}
	return nil
}
