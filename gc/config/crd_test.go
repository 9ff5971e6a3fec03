package config

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// A key that only the CRD has makes a policy invalid that the API server accepted. One that only the daemon has goes
// unchecked in a spec, and is dropped from a status.
func TestTheCRDHasTheKeysOfTheGoTypes(t *testing.T) {
	type node struct {
		Properties map[string]node
		Items      *node
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema node }
			}
		}
	}
	file, err := os.Open("../../deploy/kustomize/components/policies/policies.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for documents := utilyaml.NewYAMLToJSONDecoder(file); len(crd.Spec.Versions) == 0; {
		if err := documents.Decode(&crd); err != nil {
			t.Fatal(err)
		}
	}
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	for goType, schema := range map[reflect.Type]node{
		reflect.TypeFor[policySpec]():     root["spec"],
		reflect.TypeFor[policyRuleSpec](): *root["spec"].Properties["rules"].Items,
		reflect.TypeFor[PolicyStatus]():   root["status"],
	} {
		var keys []string
		for field := range goType.Fields() {
			keys = append(keys, field.Tag.Get("yaml")+field.Tag.Get("json")) // Each type has one of the two.
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(keys)), slices.Sorted(maps.Keys(schema.Properties))); diff != "" {
			t.Errorf("%s, -Go +CRD:\n%s", goType.Name(), diff)
		}
	}
}
