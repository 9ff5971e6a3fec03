package workload

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// Builder describes an object. Each method returns a changed copy.
type Builder struct {
	kind      Kind
	name      string
	namespace string
	state     string
	end       time.Time
	patches   []string
}

// New starts with an object in the default Namespace that succeeded an hour ago.
func New(kindID, name string) Builder {
	b := Builder{kind: KindOf(kindID), name: name, namespace: metav1.NamespaceDefault, state: "succeeded", end: time.Now().Add(-time.Hour)}
	if b.kind.ClusterScoped {
		b.namespace = ""
	}
	return b
}

// Job is New for a Job.
func Job(name string) Builder { return New("Job", name) }

// In sets the namespace.
func (b Builder) In(namespace string) Builder { b.namespace = namespace; return b }

// State picks one from states.yaml.
func (b Builder) State(state string) Builder { b.state = state; return b }

// At sets the finish time.
func (b Builder) At(end time.Time) Builder { b.end = end; return b }

// FixedStart is for a Job that goes from one state to another, since its start time cannot change.
func (b Builder) FixedStart() Builder { return b.With("status: {startTime: '2020-01-01T00:00:00Z'}") }

// With merges in YAML.
func (b Builder) With(format string, args ...any) Builder {
	b.patches = append(slices.Clip(b.patches), fmt.Sprintf(format, args...))
	return b
}

// Annotate sets an annotation.
func (b Builder) Annotate(key, value string) Builder {
	return b.With("metadata: {annotations: {%q: %q}}", key, value)
}

// Label sets a label.
func (b Builder) Label(key, value string) Builder {
	return b.With("metadata: {labels: {%q: %q}}", key, value)
}

// TTL sets ttlgc's annotation.
func (b Builder) TTL(value string) Builder { return b.Annotate("ttlgc.dev/ttl", value) }

// NativeTTL sets spec.ttlSecondsAfterFinished.
func (b Builder) NativeTTL(seconds int) Builder {
	return b.With("spec: {ttlSecondsAfterFinished: %d}", seconds)
}

// OnNode is for a Pod, whose log then comes from that Node.
func (b Builder) OnNode(name string) Builder { return b.With("spec: {nodeName: %s}", name) }

// Exited gives a Pod's one container an exit code and a reason.
func (b Builder) Exited(code int, reason string) Builder {
	return b.With(`status: {containerStatuses: [{name: main, image: i, imageID: i, ready: false, restartCount: 0,
  state: {terminated: {exitCode: %d, reason: %s, finishedAt: $END}}}]}`, code, reason)
}

// Finalizer gives the object that one finalizer.
func (b Builder) Finalizer(name string) Builder { return b.With("metadata: {finalizers: [%q]}", name) }

// OwnedBy gives the object these owners, the first as its controller.
func (b Builder) OwnedBy(owners ...*cluster.Object) Builder {
	var references []metav1.OwnerReference
	for i, owner := range owners {
		references = append(references, *metav1.NewControllerRef(owner, owner.GroupVersionKind()))
		references[i].Controller = new(i == 0)
	}
	text, err := json.Marshal(references)
	must(err)
	return b.With("metadata: {ownerReferences: %s}", text)
}

// Object builds it.
func (b Builder) Object() *cluster.Object {
	state, found := b.kind.States[b.state]
	if !found {
		panic(fmt.Sprintf("%s has no state %q in states.yaml", b.kind.ID, b.state))
	}
	text, err := json.Marshal(b.kind.Base)
	must(err)
	stateText, err := json.Marshal(state)
	must(err)
	for _, patch := range append([]string{string(stateText), "is: null"}, b.patches...) {
		asJSON, err := yaml.YAMLToJSON([]byte(patch))
		must(err)
		text, err = jsonpatch.MergePatch(text, asJSON)
		must(err)
	}
	format := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	obj := Parse(strings.NewReplacer("$END", format(b.end), "$START", format(b.end.Add(-time.Hour))).Replace(string(text)))
	obj.SetName(b.name)
	obj.SetNamespace(b.namespace)
	return obj
}

// Namespace returns a Namespace with metadata given as YAML, such as "labels: {env: dev}".
func Namespace(name, metadata string) *cluster.Object {
	return Parse(fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, %s}", name, metadata))
}

// Policy returns a RetentionPolicy with rules given as YAML, such as "{resources: [jobs], ttl: 1h}".
func Policy(namespace, name, rules string) *cluster.Object {
	return Parse(fmt.Sprintf("apiVersion: ttlgc.dev/v1\nkind: RetentionPolicy\nmetadata: {namespace: %s, name: %s}\nspec: {rules: [%s]}",
		namespace, name, rules))
}

// CronJob returns one in the default Namespace, with more keys of its metadata and its spec given as YAML.
func CronJob(name, metadata, spec string) *cluster.Object {
	return Parse(fmt.Sprintf(`
apiVersion: batch/v1
kind: CronJob
metadata: {name: %s, namespace: default, %s}
spec: {%s, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}`, name, metadata, spec))
}

// ConfigMap is New for a dependent of a kind that ttlgc does not watch.
func ConfigMap(name string) Builder {
	kind := Kind{ID: "ConfigMap", Base: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}, States: map[string]map[string]any{"": {}}}
	return Builder{kind: kind, name: name, namespace: metav1.NamespaceDefault}
}

// VolumeClaim is New for a PersistentVolumeClaim, which nothing binds.
func VolumeClaim(name, size string) Builder {
	return ConfigMap(name).With("kind: PersistentVolumeClaim").
		With("spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}", size)
}
