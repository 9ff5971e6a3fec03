package view

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Names makes the cells for objects and kinds. In a tight table they lose their API group, but only where the shorter name means
// the same to kubectl and to the plugin. A nil Names abbreviates nothing.
type Names struct {
	catalog kinds.Catalog
	// aliases is nil where no cluster is asked. It is called only for a tight table.
	aliases func() map[string][]string
	chosen  map[nameUse]string
}

type nameUse struct {
	resource string
	ofObject bool
}

// NamesIn returns the Names of a cluster. A command that reads only files has none, and then CRDs keep their groups.
func NamesIn(ctx context.Context, conn *cluster.Connection, catalog kinds.Catalog) *Names {
	names := NamesOf(catalog)
	names.aliases = sync.OnceValue(func() map[string][]string {
		if conn.Client == nil {
			return nil
		}
		aliases, _ := conn.Client.Aliases(ctx) // Without them, names stay whole.
		return aliases
	})
	return names
}

// NamesOf returns Names that go by a catalog alone, as is right for records, which only the plugin reads.
func NamesOf(catalog kinds.Catalog) *Names {
	return &Names{catalog: catalog, chosen: map[nameUse]string{}}
}

// Object is the cell for an object, whose full name is KIND.GROUP/NAME.
func (n *Names) Object(resource, full string) Name { return Name{n, nameUse{resource, true}, full} }

// Kind is the cell for a resource.
func (n *Names) Kind(resource string) Name { return Name{n, nameUse{resource, false}, resource} }

// Name is a cell that can be abbreviated.
type Name struct {
	names *Names
	use   nameUse
	full  string
}

func (n Name) String() string { return n.full }

// Abbreviated implements cli.Abbreviator.
func (n Name) Abbreviated() string {
	if n.names == nil {
		return n.full
	}
	short, known := n.names.chosen[n.use]
	if !known {
		short = n.names.choose(n.use)
		n.names.chosen[n.use] = short
	}
	if short == "" {
		return n.full
	}
	if slash := strings.Index(n.full, "/"); slash >= 0 {
		return short + n.full[slash:]
	}
	return short
}

// choose prefers a whole word, except before an object's name, where a long one such as pipelinerun gives way to a short name.
func (n *Names) choose(use nameUse) string {
	const longestPrefix = len("workflow")
	definitions := n.catalog.Of(use.resource)
	if len(definitions) == 0 {
		return ""
	}
	word, _, _ := strings.Cut(use.resource, ".")
	if use.ofObject {
		word = strings.ToLower(definitions[0].Kind)
	}
	candidates := append([]string{word}, definitions[0].ShortNames...)
	if use.ofObject && len(word) > longestPrefix {
		candidates = append(candidates[1:], word)
	}
	if i := slices.IndexFunc(candidates, func(name string) bool { return n.standsFor(name, use.resource) }); i >= 0 {
		return candidates[i]
	}
	return ""
}

func (n *Names) standsFor(name, resource string) bool {
	if resolved, _ := n.catalog.Resolve(name); resolved != resource {
		return false
	}
	builtIn := resource == kinds.JobResource || resource == kinds.PodResource // kubectl prefers these to any CRD.
	return builtIn || n.aliases == nil || slices.Equal(n.aliases()[name], []string{resource})
}
