package kinds

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// costLimit bounds one evaluation, in CEL's cost units (about one per operation).
// Expressions run on every watch event, so it is far below Kubernetes' own million.
const costLimit = 50_000

type resultType struct {
	name     string
	accepted []types.Kind
}

var (
	boolResult = resultType{"true or false", []types.Kind{types.BoolKind}}
	intResult  = resultType{"a number of seconds", []types.Kind{types.IntKind, types.UintKind, types.DoubleKind, types.OpaqueKind}}
	timeResult = resultType{"a time", []types.Kind{types.TimestampKind, types.StringKind, types.OpaqueKind}}
)

type expression struct {
	program cel.Program
	paths   [][]string
	// callsOnObject says that it uses condition, conditionTime or lastWrite, which read what no path shows.
	callsOnObject bool
}

func compile(source string, want resultType) (*expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s (at %d:%d of the expression)", first.Message, first.Location.Line(), first.Location.Column()+1)
	}
	if got := ast.OutputType(); got.Kind() != types.DynKind && !slices.Contains(want.accepted, got.Kind()) {
		return nil, fmt.Errorf("the expression gives %s, but must give %s", got, want.name)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, err
	}
	return &expression{program, pathsOf(ast.NativeRep()), len(usesOf(ast.NativeRep(), objectVariable)) > 0}, nil
}

// evaluate returns nil where the expression needs something that the object does not have.
func (e *expression) evaluate(obj *Object) (ref.Val, error) {
	value, _, err := e.program.Eval(activation{obj})
	if err != nil {
		if isAbsence(err) {
			return nil, nil
		}
		return nil, err
	}
	return present(value), nil
}

// isAbsence goes by the message because CEL does not export the error's type.
func isAbsence(err error) bool {
	return strings.HasPrefix(err.Error(), "no such key") || strings.HasPrefix(err.Error(), "index out of bounds")
}

// present unwraps an optional, and returns nil for every way of saying "not there".
func present(value ref.Val) ref.Val {
	switch typed := value.(type) {
	case types.Null:
		return nil
	case *types.Optional:
		if !typed.HasValue() {
			return nil
		}
		return present(typed.GetValue())
	case *types.Err:
		if isAbsence(typed) {
			return nil
		}
	}
	return value
}

func (e *expression) predicate(obj *Object) (bool, error) {
	value, err := e.evaluate(obj)
	if value == nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, wrongType(value, boolResult)
	}
	return bool(result), nil
}

func (e *expression) integer(obj *Object) (number int64, found bool, err error) {
	value, err := e.evaluate(obj)
	switch typed := value.(type) {
	case nil:
		return 0, false, err
	case types.Int:
		return int64(typed), true, nil
	case types.Uint:
		return int64(min(typed, math.MaxInt64)), true, nil
	case types.Double:
		if math.Abs(float64(typed)) < 1<<53 && typed >= 0 {
			return int64(math.Ceil(float64(typed))), true, nil
		}
		return 0, false, errors.New("the number is out of range")
	}
	return 0, false, wrongType(value, intResult)
}

func (e *expression) time(obj *Object) (time.Time, error) {
	value, err := e.evaluate(obj)
	if err != nil {
		return time.Time{}, err
	}
	return asTime(value)
}

// asTime returns the zero time for nil and for times that stand for "unknown".
func asTime(value ref.Val) (result time.Time, err error) {
	switch typed := value.(type) {
	case nil:
	case types.Timestamp:
		result = typed.Time
	case types.String:
		result, err = parseTime(string(typed))
	case *types.Err:
		err = typed
	default:
		err = wrongType(value, timeResult)
	}
	if err != nil || !isSet(result) {
		return time.Time{}, err
	}
	return result.UTC(), nil
}

func wrongType(value ref.Val, want resultType) error {
	return fmt.Errorf("the expression gave a %s, but must give %s", value.Type().TypeName(), want.name)
}

type activation struct{ obj *Object }

func (a activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	switch name {
	case selfVariable:
		return a.obj.self, true
	case objectVariable:
		return objectValue{object: a.obj}, true
	}
	return nil, false
}

// Predicate is a compiled true-or-false expression, such as a rule's waitFor.
type Predicate struct{ expr *expression }

// CompilePredicate compiles source with the same variables and functions as a definition has.
func CompilePredicate(source string) (*Predicate, error) {
	expr, err := compile(source, boolResult)
	if err != nil {
		return nil, err
	}
	return &Predicate{expr}, nil
}

// Holds is false, without an error, if the expression needs a field that obj lacks.
func (p *Predicate) Holds(obj *Object) (bool, error) { return p.expr.predicate(obj) }
