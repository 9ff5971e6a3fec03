package kinds

import (
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/parser"
)

// Outline is the syntax tree of an expression, for the warnings of a config. No verdict reads it.
type Outline struct {
	tree *ast.AST
}

// outlining remembers what each macro was before its expansion, so that a part of the tree can be written out again.
var outlining = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.EnableMacroCallTracking())
})

// OutlineOf returns false for a source that is no expression.
func OutlineOf(source string) (Outline, bool) {
	env, err := outlining()
	if err != nil {
		return Outline{}, false
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return Outline{}, false
	}
	return Outline{parsed.NativeRep()}, true
}

func (o Outline) text(part ast.Expr) string {
	text, _ := parser.Unparse(part, o.tree.SourceInfo(), parser.WrapOnOperators()) // What was parsed can be written.
	return text
}

func calls(node ast.Expr, functions ...string) bool {
	return node.Kind() == ast.CallKind && slices.Contains(functions, node.AsCall().FunctionName())
}

// fieldRead is one use of self, followed for as long as it selects by a constant name.
type fieldRead struct {
	node ast.NavigableExpr
	path []string
	// needs is the start of the path, without which the expression has no value. The rest is asked for by has or .? and may be missing.
	needs []string
}

func readsBeneath(root ast.NavigableExpr) (reads []fieldRead) {
	isSelf := func(node ast.NavigableExpr) bool {
		return node.Kind() == ast.IdentKind && node.AsIdent() == selfVariable
	}
	for _, node := range ast.MatchDescendants(root, isSelf) {
		read, optional := fieldRead{node: node}, false
		for parent, found := node.Parent(); found; parent, found = parent.Parent() {
			name, selects := selectedName(parent, read.node)
			if !selects {
				break
			}
			read.path, read.node = append(read.path, name), parent
			if optional = optional || calls(parent, operators.OptSelect, operators.OptIndex) || isPresenceTest(parent); !optional {
				read.needs = slices.Clip(read.path)
			}
		}
		reads = append(reads, read)
	}
	return reads
}

func isPresenceTest(node ast.Expr) bool {
	return node.Kind() == ast.SelectKind && node.AsSelect().IsTestOnly()
}

// hasPath takes paths with dots between their names, and reports whether the path is one of them or lies beneath one.
func hasPath(path []string, among ...string) bool {
	return slices.ContainsFunc(among, func(one string) bool { return strings.HasPrefix(strings.Join(path, ".")+".", one+".") })
}

// FixedTerm returns a part of the expression that must be true for the whole to be, and that reads only what no longer changes once
// an object has finished. It is empty if there is none. Only the metadata can be relied on for a kind that ttlgc does not ship.
func (o Outline) FixedTerm(shipped bool) string {
	fixed := []string{"kind", "metadata.name", "metadata.generateName", "metadata.namespace", "metadata.ownerReferences"}
	if shipped {
		fixed = append(fixed, "spec", "status.phase", "status.reason", "status.message", "status.failed", "status.succeeded",
			"status.containerStatuses", "status.initContainerStatuses")
	}
	for terms := []ast.NavigableExpr{ast.NavigateAST(o.tree)}; len(terms) > 0; terms = terms[1:] {
		term := terms[0]
		if calls(term, operators.LogicalAnd) {
			terms = append(terms, term.Children()...)
			continue
		}
		reads, conditions := readsBeneath(term), conditionsBeneath(term)
		// Another controller may add a condition later, but the one that ended the object stays as it is.
		ofTheEnd := shipped && len(conditions) > 0 && !slices.ContainsFunc(conditions, func(name string) bool {
			return !slices.Contains([]string{"Complete", "Completed", "Succeeded", "Failed"}, name)
		})
		mayChange := func(read fieldRead) bool {
			return !hasPath(read.path, fixed...) && (!ofTheEnd || !hasPath(read.path, "status.conditions"))
		}
		clock := ast.MatchDescendants(term, ast.FunctionMatcher("lastWrite"))
		if (ofTheEnd || len(conditions) == 0 && len(reads) > 0) && len(clock) == 0 && !slices.ContainsFunc(reads, mayChange) {
			return o.text(term)
		}
	}
	return ""
}

// conditionsBeneath names the conditions that are asked for by a function, or by a comparison with a field named type.
func conditionsBeneath(root ast.NavigableExpr) (names []string) {
	isType := func(arg ast.Expr) bool { return arg.Kind() == ast.SelectKind && arg.AsSelect().FieldName() == "type" }
	for _, node := range ast.MatchDescendants(root, ast.KindMatcher(ast.CallKind)) {
		args := node.AsCall().Args()
		if !calls(node, "condition", "conditionTime") && (!calls(node, operators.Equals) || !slices.ContainsFunc(args, isType)) {
			continue
		}
		name := ""
		if i := slices.IndexFunc(args, func(arg ast.Expr) bool { return arg.Kind() == ast.LiteralKind }); i >= 0 {
			name, _ = args[i].AsLiteral().Value().(string)
		}
		names = append(names, name)
	}
	return names
}

// Negation is a != or a ! that looks true of an object without some field, and yet is not.
type Negation struct {
	Field, Written, Safe string
}

// UnsafeNegation finds the first. It passes over a field whose presence the expression tests anywhere.
func (o Outline) UnsafeNegation() (Negation, bool) {
	always := []string{"", "kind", "apiVersion", "metadata", "metadata.name", "metadata.namespace", "metadata.uid",
		"metadata.creationTimestamp", "spec", "status", "status.phase", "status.conditions"}
	reads := readsBeneath(ast.NavigateAST(o.tree))
	for _, read := range reads {
		if len(read.needs) < len(read.path) {
			always = append(always, strings.Join(read.path, "."))
		}
		if parent, found := read.node.Parent(); found && calls(parent, operators.In) && parent.Children()[0].Kind() == ast.LiteralKind {
			key, _ := parent.Children()[0].AsLiteral().Value().(string)
			always = append(always, strings.Join(read.path, ".")+"."+key)
		}
	}
	for _, read := range reads {
		field := strings.Join(read.needs, ".")
		negation := negationOver(read.node)
		if negation == nil || slices.Contains(always, field) {
			continue
		}
		found, args := Negation{Field: field, Written: o.text(negation)}, negation.AsCall().Args()
		switch {
		case len(args) == 1:
			found.Safe = "!coalesce(" + o.text(args[0]) + ", false)"
		case args[1].Kind() == ast.LiteralKind:
			found.Safe = "coalesce(" + o.text(args[0]) + ") != " + o.text(args[1])
		default:
			equality := ast.NewExprFactory().NewCall(0, operators.Equals, args...)
			found.Safe = "!coalesce(" + o.text(equality) + ", false)"
		}
		return found, true
	}
	return Negation{}, false
}

// negationOver returns the innermost of an odd number of negations above a node, unless a function takes the missing field first.
func negationOver(node ast.NavigableExpr) (innermost ast.NavigableExpr) {
	// To compare with one of these is to ask whether the field is there.
	isNothing := func(arg ast.Expr) bool {
		return arg.Kind() == ast.LiteralKind && (arg.AsLiteral().Value() == "" || arg.AsLiteral().Type().TypeName() == "null_type")
	}
	negated := false
	for parent, found := node.Parent(); found && !calls(parent, "coalesce", "latest"); parent, found = parent.Parent() {
		if calls(parent, operators.LogicalNot) ||
			calls(parent, operators.NotEquals) && !slices.ContainsFunc(parent.AsCall().Args(), isNothing) {
			if negated = !negated; innermost == nil {
				innermost = parent
			}
		}
	}
	if !negated {
		return nil
	}
	return innermost
}
