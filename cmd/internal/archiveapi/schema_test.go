package archiveapi

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// jsonFields gives the types of a struct's fields by their names in JSON. Of metadata it gives those that the server sets.
func jsonFields(of reflect.Type) map[string]reflect.Type {
	all := map[string]reflect.Type{}
	for field := range of.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
			maps.Copy(all, jsonFields(field.Type))
		} else if field.IsExported() && name != "-" {
			all[name] = field.Type
		}
	}
	served := map[reflect.Type][]string{
		reflect.TypeFor[metav1.ObjectMeta](): {"name", "namespace", "uid", "creationTimestamp", "labels"},
		reflect.TypeFor[metav1.ListMeta]():   {"continue"},
	}[of]
	maps.DeleteFunc(all, func(name string, _ reflect.Type) bool { return served != nil && !slices.Contains(served, name) })
	return all
}

func compareSchema(t *testing.T, path string, schema *fieldSchema, goType reflect.Type) {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	want := "object"
	switch kind := goType.Kind(); {
	case schema == nil:
		t.Errorf("schema.yaml lacks %s", path)
		return
	case goType == reflect.TypeFor[json.RawMessage]() && schema.IsOpen:
	case goType == reflect.TypeFor[Record]() && schema.Ref == "Record":
		want = ""
	case kind == reflect.String, goType == reflect.TypeFor[time.Time](), goType == reflect.TypeFor[metav1.Time]():
		want = "string"
	case kind == reflect.Bool:
		want = "boolean"
	case kind >= reflect.Int && kind <= reflect.Uint64:
		want = "integer"
	case kind == reflect.Slice:
		want = "array"
		compareSchema(t, path+"[]", schema.Items, goType.Elem())
	case kind == reflect.Map:
		compareSchema(t, path+".*", schema.Values, goType.Elem())
	default:
		fields := jsonFields(goType)
		for name, field := range fields {
			compareSchema(t, path+"."+name, schema.Properties[name], field)
		}
		for name, property := range schema.Properties {
			if fields[name] == nil || property.Description == "" {
				t.Errorf("%s.%s has no field in Go, or no description", path, name)
			}
		}
	}
	if schema.Type != want {
		t.Errorf("%s has the type %q, want %q", path, schema.Type, want)
	}
}

func TestTheSchemaIsThatOfTheGoTypes(t *testing.T) {
	byKind := schemas("")
	compareSchema(t, "Record", byKind["Record"], reflect.TypeFor[Record]())
	compareSchema(t, "RecordList", byKind["RecordList"], reflect.TypeFor[List]())
}
