package config

import (
	"slices"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

// lintExpressions warns of a when or a waitFor that does something else than it seems to.
func (c compiler) lintExpressions(at string, r *Rule) {
	resources := c.ResourcesOf(r)
	shipped := !slices.ContainsFunc(c.file.Kinds, func(own kinds.Definition) bool { return slices.Contains(resources, own.Resource) })
	if outline, valid := kinds.OutlineOf(r.Spec.WaitFor); valid {
		if term := outline.FixedTerm(shipped); term != "" {
			c.Warnf(at+".waitFor", "`%s` does not change after the finish, so all that fails it is kept for ever, whatever gives its TTL: "+
				"to match by it, write it under when", words.Shorten(term))
		}
	}
	if outline, valid := kinds.OutlineOf(r.Spec.When); valid {
		if negation, found := outline.UnsafeNegation(); found {
			c.Warnf(at+".when", "`%s` is not true of an object without %s, which then goes on to later rules: "+
				"to match that too, write `%s`",
				words.Shorten(negation.Written), words.Shorten(negation.Field), negation.Safe)
		}
	}
}
