package policy

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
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
	Rules               []ruleSpec         `yaml:"rules"`
}

type ruleSpec struct {
	Name              string   `yaml:"name"`
	Resources         []string `yaml:"resources"`
	Namespaces        []string `yaml:"namespaces"`
	NamespaceSelector string   `yaml:"namespaceSelector"`
	Selector          string   `yaml:"selector"`
	TTL               string   `yaml:"ttl"`
	KeepLast          int      `yaml:"keepLast"`
	KeepLastFor       string   `yaml:"keepLastFor"`
	KeepAtMost        string   `yaml:"keepAtMost"`
	GroupBy           string   `yaml:"groupBy"`
	MinTTL            string   `yaml:"minTTL"`
	MaxTTL            string   `yaml:"maxTTL"`
	WaitFor           string   `yaml:"waitFor"`
	IgnoreGuards      []string `yaml:"ignoreGuards"`
	Propagation       string   `yaml:"propagation"`
	Archive           bool     `yaml:"archive"`
}

const (
	configAPIVersion = "ttlgc.dev/v1"
	configKind       = "Config"
	defaultGrace     = Lifetime(day)
	defaultMinTTL    = Lifetime(2 * time.Minute)
)

func defaultFile() configFile {
	return configFile{MaxDeletesPerSecond: 300, MaxTerminating: 20}
}

// Config is a checked and compiled config. It never changes, and is safe for concurrent use.
type Config struct {
	file         configFile
	hash         string
	grace        Lifetime
	minTTL       Lifetime
	maxTTL       Lifetime
	propagation  metav1.DeletionPropagation
	known        kinds.Catalog
	kinds        kinds.Catalog          // those of known that are watched
	watchedKinds map[string]string      // resources by Kind.group
	safeOwners   map[string]bool        // by Kind.group
	rules        map[string][]*rule     // by resource
	fingerprints map[string]Fingerprint // by resource
	ranks        bool                   // some rule has keepLast or keepAtMost
	warnings     []string

	policyResources []string                 // those that RetentionPolicies may reach
	resourceNames   func() map[string]string // of the known kinds; made when a policy first needs it
}

// Default is the config in force when none is given: every built-in kind, and no rules.
func Default() *Config {
	file := defaultFile()
	file.APIVersion, file.Kind = configAPIVersion, configKind
	return compileConfig(file, &problems{}).withFingerprints()
}

// Load reads a config file in YAML or JSON. Its error has one line for each fault.
func Load(data []byte) (*Config, error) {
	file, found := defaultFile(), &problems{}
	if err := decodeFile(data, &file, found); err != nil {
		return nil, err
	}
	return finishLoading(file, found)
}

func finishLoading(file configFile, found *problems) (*Config, error) {
	config := compileConfig(file, found)
	if err := found.err(); err != nil {
		return nil, err
	}
	compiler{config, found}.lint()
	config.warnings = describeProblems(found.warnings)
	return config.withFingerprints(), nil
}

// Warnings lists what is valid in the config but probably not meant, each with its line.
func (c *Config) Warnings() []string { return c.warnings }

// DryRun reports whether the config forbids all writes.
func (c *Config) DryRun() bool { return c.file.DryRun }

// MaxDeletesPerSecond limits deletions of owners; their Pods do not count.
func (c *Config) MaxDeletesPerSecond() float64 { return c.file.MaxDeletesPerSecond }

// MaxTerminating limits the cascades that the cluster's collector is given at once.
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
func (c *Config) GracePeriod() Lifetime { return c.grace }

// GitOpsLabels are the config's own additions to the labels that mark an object as deployed by a GitOps tool.
func (c *Config) GitOpsLabels() []string { return c.file.GitOpsLabels }
