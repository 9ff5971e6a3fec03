package kinds

import (
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

const (
	selfVariable = "self"
	// objectVariable cannot be typed in an expression. Macros pass it to the functions that
	// read the object, since a CEL function sees nothing but its arguments.
	objectVariable = "@object"
)

var objectType = types.NewOpaqueType("object")

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable(selfVariable, cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable(objectVariable, objectType),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ExtendedValidations(),
		cel.ParserExpressionSizeLimit(10_000),
		ext.Bindings(),
		ext.Strings(),
		cel.Macros(
			cel.GlobalMacro("condition", 1, onObject("condition")),
			cel.GlobalMacro("lastWrite", 0, onObject("lastWrite")),
			cel.GlobalVarArgMacro("conditionTime", expandConditionTime),
			cel.GlobalVarArgMacro("latest", pairwise("latest")),
			cel.GlobalVarArgMacro("coalesce", pairwise("coalesce")),
		),
		cel.Function("condition", cel.Overload("condition",
			[]*cel.Type{objectType, cel.StringType}, cel.BoolType, cel.BinaryBinding(hasCondition))),
		cel.Function("conditionTime", cel.Overload("conditionTime",
			[]*cel.Type{objectType, cel.StringType}, cel.DynType, cel.BinaryBinding(conditionTime))),
		cel.Function("lastWrite", cel.Overload("lastWrite",
			[]*cel.Type{objectType}, cel.DynType, cel.UnaryBinding(lastWrite))),
		// These two are non-strict: an absent field reaches them as an error value, which they skip.
		cel.Function("latest", cel.Overload("latest",
			[]*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.OverloadIsNonStrict(), cel.BinaryBinding(latest))),
		cel.Function("coalesce", cel.Overload("coalesce",
			[]*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.OverloadIsNonStrict(), cel.BinaryBinding(coalesce))),
		cel.CustomTypeAdapter(lazyAdapter{}),
	)
})

func onObject(function string) cel.MacroFactory {
	return func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		return f.NewCall(function, append([]ast.Expr{f.NewIdent(objectVariable)}, args...)...), nil
	}
}

// pairwise turns f(a, b) into f(f(null, a), b), since CEL functions take a fixed number of arguments.
func pairwise(function string) cel.MacroFactory {
	return func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		if len(args) == 0 {
			return nil, &cel.Error{Message: "at least one argument is required"}
		}
		result := f.NewLiteral(types.NullValue)
		for _, arg := range args {
			result = f.NewCall(function, result, arg)
		}
		return result, nil
	}
}

func expandConditionTime(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
	times := make([]ast.Expr, len(args))
	for i, arg := range args {
		times[i] = f.NewCall("conditionTime", f.NewIdent(objectVariable), arg)
	}
	return pairwise("latest")(f, nil, times)
}

func findCondition(object, name ref.Val) (*condition, error) {
	obj := object.(objectValue).object
	for i := range obj.conditions {
		if obj.conditions[i].name == string(name.(types.String)) {
			return &obj.conditions[i], nil
		}
	}
	return nil, obj.err
}

func hasCondition(object, name ref.Val) ref.Val {
	found, err := findCondition(object, name)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(found != nil)
}

func conditionTime(object, name ref.Val) ref.Val {
	found, err := findCondition(object, name)
	if found == nil {
		return timeValue(time.Time{}, err)
	}
	return timeValue(found.since, found.err)
}

func lastWrite(object ref.Val) ref.Val {
	return timeValue(object.(objectValue).object.lastWrite(), nil)
}

func latest(a, b ref.Val) ref.Val {
	return timeValue(latestOf(a, b))
}

func latestOf(values ...ref.Val) (last time.Time, err error) {
	for _, value := range values {
		var candidate time.Time
		if list, isList := present(value).(traits.Lister); isList {
			var items []ref.Val
			for it := list.Iterator(); it.HasNext() == types.True; {
				items = append(items, it.Next())
			}
			candidate, err = latestOf(items...)
		} else {
			candidate, err = asTime(present(value))
		}
		if err != nil {
			return time.Time{}, err
		}
		last = later(last, candidate)
	}
	return last, nil
}

func coalesce(a, b ref.Val) ref.Val {
	for _, value := range [...]ref.Val{present(a), present(b)} {
		if text, isText := value.(types.String); value != nil && (!isText || text != "") {
			return value
		}
	}
	return types.NullValue
}

func timeValue(t time.Time, err error) ref.Val {
	switch {
	case err != nil:
		return types.WrapErr(err)
	case !isSet(t):
		return types.NullValue
	}
	return types.Timestamp{Time: t}
}

// objectValue carries the Object through CEL. Null supplies the methods that nothing can reach.
type objectValue struct {
	types.Null
	object *Object
}

func (objectValue) Type() ref.Type { return objectType }

// lazyAdapter converts a lazyStruct when CEL first touches it.
type lazyAdapter struct{}

func (a lazyAdapter) NativeToValue(value any) ref.Val {
	switch typed := value.(type) {
	case *lazyStruct:
		fields, err := typed.fields()
		if err != nil {
			return types.WrapErr(err)
		}
		return types.NewStringInterfaceMap(a, fields)
	case map[string]any:
		return types.NewStringInterfaceMap(a, typed)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}
