package slim

import (
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Reduce makes the slim form of an object, which fits any config with the same Fingerprint.
func Reduce(c *config.Config, kind *kinds.Kind, decoded metav1.Object) *Object {
	obj := kinds.NewObject(decoded)
	objectLabels, annotations, owners := obj.GetLabels(), obj.GetAnnotations(), obj.GetOwnerReferences()
	status, err := kind.Evaluate(obj)
	soleOwner := len(owners) == 1
	detached := readDetachedOwner(kind.Resource, annotations, owners)
	if detached != nil {
		owners = append(slices.Clip(owners), *detached)
	}
	f := Facts{
		Resource:  kind.Resource,
		Namespace: obj.GetNamespace(),
		Outcome:   status.Outcome,
		Waiting:   status.Waiting,
		SoleOwner: soleOwner,
		ForeignFinalizer: slices.ContainsFunc(
			obj.GetFinalizers(),
			func(name string) bool { return name != metav1.FinalizerDeleteDependents },
		),
		NoArchive: marks.OptsOut(annotations),
		TTL:       marks.ReadTTL(objectLabels, annotations),
		Native:    readNative(kind, status, annotations),
		Holds:     marks.ReadHolds(objectLabels, annotations),
		Guards: readGuards(
			c,
			marks.Tools{Kind: kind, Obj: obj, Labels: objectLabels, Annotations: annotations, HasOwner: len(owners) > 0},
			owners,
		),
		Rules: answerRules(c.RulesByResource[kind.Resource], obj, objectLabels, status.Outcome != ""),

		Service:         kind.Resource == kinds.PodResource && restartsForEver(decoded),
		mayHaveRecord:   kind.Resource != kinds.PodResource && c.Archives(),
		ScratchVolumes:  kind.ScratchVolumes || kind.Resource == kinds.PodResource,
		WhyPodsStay:     whyPodsStay(c.RulesByResource[kind.Resource], kind, obj, objectLabels),
		OperatorCleanup: readOperatorCleanup(kind, decoded),
		Tekton:          readTektonMarks(kind.Resource, decoded, objectLabels, annotations),
		fingerprint:     c.Fingerprint(kind.Resource),
	}
	if f.Guards.ChildOf != "" && !soleOwner {
		var uids []string
		for _, ref := range owners {
			uids = append(uids, string(ref.UID))
		}
		f.coOwners = strings.Join(uids, ",")
	}
	if err != nil {
		f.Problem = words.Shorten(err.Error())
	}
	if deleted := obj.GetDeletionTimestamp(); deleted != nil {
		f.DeletedAt = max(1, deleted.Unix())
	}
	reduced := &Object{facts: unique.Make(f)}
	if !status.FinishedAt.IsZero() {
		reduced.FinishedMicros = status.FinishedAt.Add(time.Microsecond - 1).UnixMicro() // rounded up: never early
	}
	var own particulars
	if f.Guards.ChildOf == "" {
		own.parent = readScheduler(kind.Resource, objectLabels, owners, detached != nil)
	}
	if f.Outcome != "" {
		own.otherCleaner = marks.LongestKeep(marks.ReadKeepMarks(decoded, objectLabels, annotations), reduced.FinishedAt())
	}
	var owner types.UID
	for i, ref := range owners {
		if i == 0 || ref.Controller != nil && *ref.Controller {
			owner = ref.UID
		}
	}
	name, uid, version := obj.GetName(), string(obj.GetUID()), obj.GetResourceVersion()
	own.uidAt, own.versionAt, own.ownerAt = len(name), len(name)+len(uid), len(name)+len(uid)+len(version)
	reduced.text, reduced.particulars = name+uid+version+string(owner), unique.Make(own)
	return reduced
}

func restartsForEver(pod metav1.Object) bool {
	if typed, isTyped := pod.(*corev1.Pod); isTyped {
		return typed.Spec.RestartPolicy == corev1.RestartPolicyAlways
	}
	policy, _, _ := unstructured.NestedString(kinds.Content(pod), "spec", "restartPolicy")
	return policy == string(corev1.RestartPolicyAlways)
}

// Paths lists the fields of a kind's objects that Reduce can read. An empty path is the whole object.
func Paths(c *config.Config, kind *kinds.Kind) [][]string {
	paths := append(kind.Paths(), operatorCleanupPaths(kind)...)
	if kind.Resource == kinds.PodResource {
		paths = append(paths, []string{"spec", "restartPolicy"})
	}
	for _, r := range c.RulesByResource[kind.Resource] {
		for _, predicate := range [...]*kinds.Predicate{r.When, r.WaitFor} {
			if predicate != nil {
				paths = append(paths, predicate.Paths()...)
			}
		}
	}
	return paths
}

// Fit is false for an Object that was made under another config, as when a worker held it across a reload.
func (f *Facts) Fit(c *config.Config) bool { return f.fingerprint == c.Fingerprint(f.Resource) }

// Unanswered stands in for the facts of an Object that does not fit. It matches no rule, needs no edit and is kept.
func (f *Facts) Unanswered(c *config.Config) Facts {
	return Facts{
		Resource: f.Resource, Namespace: f.Namespace, DeletedAt: f.DeletedAt,
		Problem: "the config has changed since it was read",
		Rules:   ruleAnswers{Matches: strings.Repeat(string(RuleMissed), len(c.RulesByResource[f.Resource]))},
	}
}
