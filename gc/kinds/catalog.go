package kinds

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	//go:embed builtin.yaml
	builtInYAML []byte
	//go:embed optional.yaml
	optionalYAML []byte

	builtIn       = sync.OnceValue(func() Catalog { return compileEmbedded(builtInYAML, false) })
	optionalKinds = sync.OnceValue(func() Catalog { return compileEmbedded(optionalYAML, true) })
)

// Catalog is a list of kinds. A resource appears once for each of its definitions.
type Catalog []*Kind

// BuiltIn returns the kinds that ttlgc watches without a config.
func BuiltIn() Catalog { return slices.Clone(builtIn()) }

// Optional returns the kinds that ttlgc knows, but watches only once a config names them.
func Optional() Catalog { return slices.Clone(optionalKinds()) }

// compileEmbedded panics at a fault, since that is a bug which every test finds.
func compileEmbedded(file []byte, optional bool) Catalog {
	var definitions []struct {
		Definition `yaml:",inline"`
		Words      Words    `yaml:"words"`
		PodsStay   string   `yaml:"podsStay"`
		Recounts   []string `yaml:"recounts"`
	}
	decoder := yaml.NewDecoder(bytes.NewReader(file))
	decoder.KnownFields(true)
	if err := decoder.Decode(&definitions); err != nil {
		panic(fmt.Sprintf("built-in kinds: %v", err))
	}
	var catalog Catalog
	for _, def := range definitions {
		kind := compileVerdicts(def.Definition, func(key string, err error) {
			panic(fmt.Sprintf("built-in kind %s: %s: %v", def.Resource, key, err))
		})
		kind.optional, kind.Words, kind.podsStay, kind.recounts = optional, def.Words, def.PodsStay, def.Recounts
		catalog = append(catalog, kind)
	}
	return catalog
}

// Resources lists each resource once, in the catalog's order.
func (c Catalog) Resources() []string {
	var resources []string
	for _, kind := range c {
		if !slices.Contains(resources, kind.Resource) {
			resources = append(resources, kind.Resource)
		}
	}
	return resources
}

// Groups lists the API group of each kind, with repeats.
func (c Catalog) Groups() []string {
	groups := make([]string, len(c))
	for i, kind := range c {
		groups[i] = kind.Group()
	}
	return groups
}

// Of returns the definitions of one resource.
func (c Catalog) Of(resource string) Catalog {
	return slices.DeleteFunc(slices.Clone(c), func(kind *Kind) bool { return kind.Resource != resource })
}

// Choose picks the version to use among those served, which come most preferred first,
// and the definition for it. It returns nil if no definition fits.
func (c Catalog) Choose(resource string, served []string) (*Kind, string) {
	definitions := c.Of(resource)
	for _, kind := range definitions {
		for _, version := range kind.Versions {
			if slices.Contains(served, version) {
				return kind, version
			}
		}
	}
	// Where versions differ enough to need a definition each, an unknown one could be either.
	for _, kind := range definitions {
		if len(served) > 0 && (len(kind.Versions) == 0 || len(definitions) == 1) {
			return kind, served[0]
		}
	}
	return nil, ""
}

// ForObject returns the definition for objects of that type, or nil.
func (c Catalog) ForObject(gvk schema.GroupVersionKind) *Kind {
	for _, kind := range c {
		if kind.Kind == gvk.Kind && kind.Group() == gvk.Group {
			chosen, _ := c.Choose(kind.Resource, []string{gvk.Version})
			return chosen
		}
	}
	return nil
}

// ErrUnknown says that no kind of the catalog has a name.
var ErrUnknown = errors.New("unknown resource")

// Resolve turns a name as kubectl users type it into the resource's full name.
func (c Catalog) Resolve(name string) (string, error) {
	typed := strings.ToLower(strings.TrimSpace(name))
	var matches Catalog
	resourceOf := map[string]string{}
	for _, kind := range c {
		for _, alias := range kind.aliases() {
			if alias == typed {
				matches = append(matches, kind)
			}
			if _, taken := resourceOf[alias]; !taken {
				resourceOf[alias] = kind.Resource
			}
		}
	}
	// An optional kind takes no name from another, so that a new one changes no config's meaning.
	if others := slices.DeleteFunc(slices.Clone(matches), (*Kind).IsOptional); len(others) > 0 {
		matches = others
	}
	candidates := matches.Resources()
	switch {
	case len(candidates) == 1:
		return candidates[0], nil
	case slices.Contains(candidates, JobResource): // As in kubectl, Kubernetes' own kinds come first.
		return JobResource, nil
	case slices.Contains(candidates, PodResource):
		return PodResource, nil
	case len(candidates) > 1:
		return "", fmt.Errorf("%q is ambiguous: write one of %s", name, strings.Join(candidates, ", "))
	}
	if closest := c.closest(typed, resourceOf); closest != "" {
		return "", fmt.Errorf("%w %.80q: did you mean %s?", ErrUnknown, name, closest)
	}
	return "", fmt.Errorf("%w %.80q: the known ones are %s", ErrUnknown, name, strings.Join(c.Resources(), ", "))
}

func (c Catalog) closest(typed string, resourceOf map[string]string) string {
	var aliases []string
	for _, kind := range c {
		aliases = append(aliases, kind.aliases()...)
	}
	// A group in common must not make two different names look alike.
	withoutGroup, _, _ := strings.Cut(typed, ".")
	aliases = slices.DeleteFunc(aliases, func(alias string) bool {
		name, _, _ := strings.Cut(alias, ".")
		return Closest(withoutGroup, []string{name}) == ""
	})
	if alias := Closest(typed, aliases); alias != "" {
		return resourceOf[alias]
	}
	return resourceOf[withoutGroup]
}

// Names maps each name that Resolve takes, in lower case, to its resource.
func (c Catalog) Names() map[string]string {
	names := map[string]string{}
	for _, kind := range c {
		for _, alias := range kind.aliases() {
			if resource, err := c.Resolve(alias); err == nil {
				names[alias] = resource
			}
		}
	}
	return names
}

func (d Definition) aliases() []string {
	var aliases []string
	for _, name := range append([]string{d.Plural(), d.Kind}, d.ShortNames...) {
		name = strings.ToLower(name)
		aliases = append(aliases, name, strings.TrimSuffix(name+"."+d.Group(), "."))
		for _, version := range d.Versions {
			aliases = append(aliases, name+"."+version+"."+d.Group())
		}
	}
	return aliases
}

// Closest returns the candidate that typed most likely misspells, or "" if none is near.
func Closest(typed string, candidates []string) string {
	const longestName = 320 // It bounds the quadratic comparison.
	if len(typed) > longestName {
		return ""
	}
	// About one letter in four may be wrong, so two letters are near nothing but themselves.
	best, bestDistance := "", (len(typed)+1)/4+1
	for _, candidate := range candidates {
		if distance := slips(strings.ToLower(typed), strings.ToLower(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// slips is the edit distance, but two neighbouring letters that are swapped count as one slip.
func slips(typed, meant string) int {
	for i := 0; len(typed) == len(meant) && i+1 < len(typed); i++ {
		if typed[i] != typed[i+1] && typed[:i]+typed[i+1:i+2]+typed[i:i+1]+typed[i+2:] == meant {
			return 1
		}
	}
	return levenshtein.ComputeDistance(typed, meant)
}
