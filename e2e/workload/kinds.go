// Package workload makes the objects and CRDs that tests, the demo and the benchmark use.
package workload

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

//go:embed states.yaml
var statesYAML []byte

// Kind is an entry of states.yaml.
type Kind struct {
	ID                  string                    `json:"id"`
	RealCRD             string                    `json:"crd"` // its file in E2E_CRDS
	Custom              bool                      `json:"custom"`
	Optional            bool                      `json:"optional"`
	ClusterScoped       bool                      `json:"clusterScoped"`
	NoStatusSubresource bool                      `json:"noStatusSubresource"`
	Base                map[string]any            `json:"base"`
	States              map[string]map[string]any `json:"states"`
}

// Kinds returns every entry.
var Kinds = sync.OnceValue(func() (kinds []Kind) {
	must(yaml.Unmarshal(statesYAML, &kinds))
	return kinds
})

// must is for faults in the fixtures themselves.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// KindOf returns the entry with that id.
func KindOf(id string) Kind {
	for _, kind := range Kinds() {
		if kind.ID == id {
			return kind
		}
	}
	panic("no such kind in states.yaml: " + id)
}

// KindOfObject returns the entry that an object was built from.
func KindOfObject(obj *cluster.Object) Kind {
	for _, kind := range Kinds() {
		if kind.Base["apiVersion"] == obj.GetAPIVersion() && kind.Base["kind"] == obj.GetKind() {
			return kind
		}
	}
	panic("no such kind in states.yaml: " + obj.GetKind())
}

// Expect is what ttlgc must make of a state: an outcome, "unfinished", or a reason to keep it.
func (k Kind) Expect(state string) string {
	if is, found := k.States[state]["is"].(string); found {
		return is
	}
	return state
}

func (k Kind) resource() schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource((&cluster.Object{Object: k.Base}).GroupVersionKind())
	return resource
}

// Resource is the name that ttlgc knows the kind by.
func (k Kind) Resource() string { return k.resource().GroupResource().String() }

// SmallCRD is a stand-in that accepts any content.
func (k Kind) SmallCRD() *cluster.Object {
	scope, subresources := "Namespaced", "{status: {}}"
	if k.ClusterScoped {
		scope = "Cluster"
	}
	if k.NoStatusSubresource {
		subresources = "{}"
	}
	resource := k.resource()
	return Parse(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s, annotations: {api-approved.kubernetes.io: "unapproved, a stand-in"}}
spec:
  group: %s
  scope: %s
  names: {plural: %s, kind: %s}
  versions:
    - {name: %s, served: true, storage: true, subresources: %s,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, k.Resource(), resource.Group, scope, resource.Resource, k.Base["kind"], resource.Version, subresources))
}

// CRD is the project's real one if E2E_CRDS names a folder of them, else SmallCRD.
func (k Kind) CRD() (*cluster.Object, error) {
	folder := os.Getenv("E2E_CRDS")
	if folder == "" || k.RealCRD == "" {
		return k.SmallCRD(), nil
	}
	objects, err := cluster.DecodeFile(filepath.Join(folder, k.RealCRD))
	if err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(objects[0].Object, "spec", "conversion") // Its webhook does not run here.
	return objects[0], nil
}

// Parse reads one object from YAML that the caller wrote.
func Parse(text string) *cluster.Object {
	objects, err := cluster.Decode([]byte(strings.TrimSpace(text)))
	must(err)
	return objects[0]
}
