package rerun

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/kinds/fieldpath"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// The label names the run at the start of a series of reruns, so that one selector finds them all. The UID is of the one before.
const (
	rerunOfLabel         = "ttlgc.dev/rerun-of"
	rerunOfUIDAnnotation = "ttlgc.dev/rerun-of-uid"
)

// draft is a new run that has yet to be created.
type draft struct {
	run        *record.Run
	kind       *kinds.Kind
	generation int64 // It is the first run's.
	object     *unstructured.Unstructured
	warnings   []string
}

// newDraft fails with the reason why the run cannot be repeated. Its result may still hold masked values.
func newDraft(run *record.Run, cfg *config.Config) (*draft, error) {
	d, known := &draft{run: run, object: &unstructured.Unstructured{}}, cfg.KnownKinds()
	if err := d.object.UnmarshalJSON(run.Manifest); err != nil {
		return nil, fmt.Errorf("its manifest cannot be read: %w", err)
	}
	d.generation, d.kind = d.object.GetGeneration(), definitionOf(d.object.GroupVersionKind(), known)
	if d.kind == nil || d.kind.Resource != run.Resource {
		return nil, fmt.Errorf("the config has no definition of %s as %s in %s, to say how to do that safely; --config can name one",
			run.Resource, d.object.GetKind(), d.object.GetAPIVersion())
	}
	if err := d.checkOrigin(known); err != nil {
		return nil, err
	}
	warnings, err := d.kind.Strip(d.object)
	if err != nil {
		return nil, err
	}
	d.warnings = append(d.warnings, warnings...)
	d.dropMisspeltHolds()
	d.object.SetName(newName(run.Name, cmp.Or(d.kind.Rerun.LongestName, validation.DNS1123LabelMaxLength)))
	d.object.SetNamespace(run.Namespace)
	labels := d.object.GetLabels()
	for _, key := range cfg.GitOpsLabels() {
		delete(labels, key)
	}
	d.object.SetLabels(with(labels, rerunOfLabel, cmp.Or(labels[rerunOfLabel], shortened(run.Name, validation.LabelValueMaxLength))))
	d.object.SetAnnotations(with(d.object.GetAnnotations(), rerunOfUIDAnnotation, run.UID))
	return d, d.restoreParkedTTL()
}

// definitionOf falls back on ttlgc's own for a config that replaces a kind only to say when it has finished.
func definitionOf(gvk schema.GroupVersionKind, known kinds.Catalog) *kinds.Kind {
	kind := known.ForObject(gvk)
	if own := slices.Concat(kinds.BuiltIn(), kinds.Optional()).ForObject(gvk); kind != nil && kind.Rerun == nil && own != nil {
		completed := *kind
		completed.Rerun = own.Rerun
		return &completed
	}
	return kind
}

// checkOrigin refuses a run that meant something only within another.
func (d *draft) checkOrigin(known kinds.Catalog) error {
	owners := d.object.GetOwnerReferences()
	tools := marks.Tools{Labels: d.object.GetLabels(), Annotations: d.object.GetAnnotations(), HasOwner: len(owners) > 0}
	if keeper := tools.ReplicaOf(); keeper != "" {
		return fmt.Errorf("it was a copy that %s made; run the original again, where that is", keeper)
	}
	for _, owner := range owners {
		switch gvk := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind); {
		case known.ForObject(gvk) != nil:
			return fmt.Errorf("it was only a part of %s; run that again instead", cluster.OwnerName(&owner))
		case kinds.SchedulerOf(gvk.GroupKind()) == nil:
			d.warnings = append(d.warnings,
				fmt.Sprintf("the first run belonged to %s, which neither prepares the new one nor owns it", cluster.OwnerName(&owner)))
		}
	}
	return nil
}

// dropMisspeltHolds is needed because those hold too, and no path can name them.
func (d *draft) dropMisspeltHolds() {
	for _, field := range fieldpath.All(d.object.Object) {
		if entries, isMap := field.Value.(map[string]any); isMap && (field.Key == "labels" || field.Key == "annotations") {
			maps.DeleteFunc(entries, func(key string, _ any) bool {
				return marks.ReadHolds(map[string]string{key: ""}, nil).Misspelt.Found()
			})
		}
	}
}

// restoreParkedTTL leaves an annotation that cannot be read, which keeps the new run as it kept the first.
func (d *draft) restoreParkedTTL() error {
	annotations := d.object.GetAnnotations()
	seconds, err := strconv.ParseUint(annotations[marks.ParkedTTLAnnotation], 10, 31)
	if parked := err == nil; !parked || d.kind.Resource != kinds.JobResource && d.kind.Resource != kinds.JobSetResource {
		return nil
	}
	delete(annotations, marks.ParkedTTLAnnotation)
	d.object.SetAnnotations(annotations)
	if _, isSet, _ := unstructured.NestedFieldNoCopy(d.object.Object, "spec", "ttlSecondsAfterFinished"); isSet {
		return nil
	}
	return unstructured.SetNestedField(d.object.Object, int64(seconds), "spec", "ttlSecondsAfterFinished")
}

func with(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

var rerunSuffix = regexp.MustCompile(`-rerun-[a-z0-9]{5}$`)

// newName may be as long as the old one in any case, since that was valid.
func newName(old string, longest int) string {
	suffix := "-rerun-" + rand.String(5)
	return shortened(rerunSuffix.ReplaceAllString(old, ""), max(longest, len(old))-len(suffix)) + suffix
}

func shortened(name string, length int) string {
	return strings.TrimRight(name[:min(len(name), length)], "-.")
}

// isSameRun is false for an object that was edited and so ran again, as Spark's and Argo's can. Its values are then another run's.
func (d *draft) isSameRun(live *unstructured.Unstructured) bool {
	status, _ := d.kind.Evaluate(kinds.NewObject(live)) // After an error it has no time.
	return live.GetGeneration() == d.generation || status.FinishedAt.Unix() == d.run.FinishedAt.Unix()
}

// mentionsOfFirstRun warns of text that has the first run's UID, or what looks like the hostname of one of its Pods.
func (d *draft) mentionsOfFirstRun() []string {
	if d.object.GetName() == d.run.Name {
		return nil
	}
	host := regexp.MustCompile(`(^|[^-\w])` + regexp.QuoteMeta(strings.ToValidUTF8(d.run.Name, "")) + `(-[a-z]+)*(-\d{1,4})+($|[^-\w])`)
	for _, field := range fieldpath.All(map[string]any{"spec": d.object.Object["spec"]}) {
		if text, _ := field.Value.(string); field.Key != "image" && !strings.HasSuffix(strings.ToLower(field.Key), "name") &&
			(host.MatchString(text) || strings.Contains(text, d.run.UID)) {
			return []string{field.String() + " seems to name the first run or one of its Pods; --set can change that, or metadata.name"}
		}
	}
	return nil
}
