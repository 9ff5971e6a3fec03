package kinds

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Paths lists the fields that a definition can read, each with all that lies beneath it.
// An empty path is the whole object.
func (k *Kind) Paths() [][]string {
	paths := [][]string{{"apiVersion"}, {"kind"}, {"metadata"}, {"status", "conditions"}}
	expressions := []*expression{k.finishedAt, k.ttlSeconds, k.waitFor}
	for _, candidate := range k.outcomes {
		expressions = append(expressions, candidate.test)
	}
	for _, expr := range expressions {
		if expr != nil {
			paths = append(paths, expr.paths...)
		}
	}
	return paths
}

// Paths lists the fields that the predicate reads besides those of any kind's definition.
func (p *Predicate) Paths() [][]string { return p.expr.paths }

// ReadsStatus reports whether the predicate can read the status or the time of the last write, which change while an object runs.
func (p *Predicate) ReadsStatus() bool {
	return p.expr.callsOnObject ||
		slices.ContainsFunc(p.expr.paths, func(path []string) bool { return len(path) == 0 || path[0] == "status" })
}

// RecountedIn names something that the predicate reads, and that changes when a finished object's Pods go. The predicate may be nil.
func (k *Kind) RecountedIn(p *Predicate) string {
	if p == nil {
		return ""
	}
	for _, name := range k.recounts {
		if p.expr.callsOnObject {
			return "the time of its last write"
		}
		field := []string{"status", name}
		for _, path := range p.expr.paths {
			if shared := min(len(path), len(field)); slices.Equal(path[:shared], field[:shared]) {
				return "status." + name
			}
		}
	}
	return ""
}

func usesOf(expression *ast.AST, variable string) []ast.NavigableExpr {
	return ast.MatchDescendants(ast.NavigateAST(expression), func(node ast.NavigableExpr) bool {
		return node.Kind() == ast.IdentKind && node.AsIdent() == variable
	})
}

// pathsOf follows each use of self for as long as it selects by a constant name.
func pathsOf(expression *ast.AST) (paths [][]string) {
	for _, node := range usesOf(expression, selfVariable) {
		var path []string
		for parent, found := node.Parent(); found; parent, found = parent.Parent() {
			name, selects := selectedName(parent, node)
			if !selects {
				break
			}
			path, node = append(path, name), parent
		}
		paths = append(paths, path)
	}
	return paths
}

// selectedName recognises operand.name, operand.?name and operand["name"].
func selectedName(node, operand ast.Expr) (name string, selects bool) {
	if node.Kind() == ast.SelectKind {
		return node.AsSelect().FieldName(), true
	}
	if node.Kind() != ast.CallKind {
		return "", false
	}
	switch call := node.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		if args := call.Args(); args[0].ID() == operand.ID() && args[1].Kind() == ast.LiteralKind {
			name, selects = args[1].AsLiteral().Value().(string)
		}
	}
	return name, selects
}
