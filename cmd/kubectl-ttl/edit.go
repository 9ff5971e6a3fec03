package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// edit is a change to the annotations of objects, or of what they inherit from: a scheduler, a policy or a Namespace.
type edit struct {
	annotations map[string]*string // nil removes one
	detach      bool
	attach      bool // puts back what detach took, where the daemon cannot
	refusePast  bool
	// refuseSeveral is refusePast for a release, which may let one object go without asking.
	refuseSeveral bool
	done          string
}

func (e edit) onlyRemoves() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(e.annotations)), func(value *string) bool { return value != nil })
}

type metadataPatch struct {
	// UID keeps the edit from landing on another object of the same name.
	UID             types.UID                `json:"uid,omitempty"`
	ResourceVersion string                   `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string       `json:"annotations"`
	OwnerReferences *[]metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

// pendingEdit is an edit of one object that has passed the checks. Its obj shows the result.
type pendingEdit struct {
	found
	before *subject // nil unless it is a workload
	patch  metadataPatch
}

// apply checks every object before it changes any.
func (s *invocation) apply(ctx context.Context, e edit, args []string) error {
	s.settings.foreseeing = true
	config, unknown, err := s.configOrDefault(ctx)
	if err != nil {
		return err
	}
	targets, err := s.targets(ctx, config, args)
	if err != nil {
		return err
	}
	if err := s.requireSelection(targets); err != nil {
		return err
	}
	if _, setsTTL := e.annotations[marks.TTLAnnotation]; setsTTL && slices.ContainsFunc(targets, target.isPolicy) {
		return errors.New("a RetentionPolicy has its TTLs in its rules: change those with `kubectl edit retentionpolicy`")
	}
	objects, err := s.fetch(ctx, config, targets)
	if err != nil {
		return err
	}
	if unknown != nil {
		s.warnf("rules and limits are not taken into account: %v", unknown)
	}
	j := s.judge(config)
	j.skipsDependents = e.changesHold() && !e.onlyRemoves()
	pending, err := s.prepare(ctx, j, e, objects)
	if err != nil {
		return err
	}
	results, err := s.preview(ctx, j, pending, unknown == nil)
	if err != nil {
		return err
	}
	if err := s.checkNamespaceRights(ctx, e, pending); err != nil {
		return err
	}
	if err := cmp.Or(refusePast(e, pending, results), refuseSeveral(e, results)); err != nil {
		return err
	}
	var failures []error
	for i, one := range pending {
		if err := s.patch(ctx, one.target, one.patch); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", one.target, err))
			continue
		}
		if cause := s.facts.notParking(); cause != "" && results[i].needs.Protects() {
			s.printf("%s annotated, but NOT protected yet: %s", one.target, results[i].text)
			s.warnf("%s, so %s; see `kubectl ttl status`", cause, withoutDaemon(results[i].needs))
		} else {
			s.printf("%s %s: %s", one.target, e.done, results[i].text)
		}
		for _, warning := range results[i].warnings {
			s.warnf("%s: %s", one.target, warning)
		}
	}
	return errors.Join(failures...)
}

// withoutDaemon says what happens if the daemon does not make an edit.
func withoutDaemon(patch verdict.Edit) string {
	if patch == verdict.Detach {
		return "nothing detaches it: where ttlgc's admission policy is not installed, " +
			"its CronJob's history limit will delete it unless you add --detach"
	}
	return "nothing parks spec.ttlSecondsAfterFinished, and Kubernetes will still delete by it, " +
		"unless it is a held Job and ttlgc's admission policy is installed"
}

func refusePast(e edit, pending []pendingEdit, results []result) error {
	var refusals []error
	for i, one := range pending {
		if e.refusePast && results[i].deletesNow {
			refusals = append(refusals, fmt.Errorf("%s: %s", one.target, cmp.Or(results[i].pushesOut, results[i].text)))
		}
	}
	if len(refusals) > 0 {
		return errors.Join(append(refusals, errors.New("nothing was changed; add --force to go ahead"))...)
	}
	return nil
}

func refuseSeveral(e edit, results []result) error {
	if !e.refuseSeveral {
		return nil
	}
	const advice = "nothing was changed; add --force to go ahead"
	lost := map[types.UID]*subject{}
	for _, r := range results {
		if r.unlisted {
			return errors.New("what the hold applies to could not be listed, so any number of objects may be deleted at once\n" + advice)
		}
		for _, one := range r.loses {
			lost[one.record.UID] = one
		}
	}
	if len(lost) < 2 {
		return nil
	}
	subjects := slices.Collect(maps.Values(lost))
	sortSubjects(subjects)
	var names []string
	for _, one := range subjects[:min(shownUnlessWide, len(subjects))] {
		names = append(names, one.String())
	}
	if len(subjects) > len(names) {
		names = append(names, "...")
	}
	with := ""
	if claims := volumeClaimsOf(subjects...); len(claims) > 0 {
		with = ", with " + count(len(claims), "PersistentVolumeClaim")
	}
	return fmt.Errorf("%s would be deleted at once%s: %s\n%s", count(len(subjects), "object"), with, strings.Join(names, ", "), advice)
}

func (s *invocation) prepare(ctx context.Context, j *judge, e edit, objects []found) ([]pendingEdit, error) {
	var pending []pendingEdit
	var refusals []error
	originals := map[types.UID]metav1.Object{}
	for _, one := range objects {
		var before *subject
		if one.isWorkload() {
			before = j.subject(one.servedKind, one.obj, true)
		}
		if owner := j.config.GoverningOwner(one.obj); owner != nil && before != nil && !e.worksOnChild(one, before.record) &&
			s.goesWithOwner(ctx, j, before) {
			advice := fmt.Errorf("%s goes with its owner, which this would not change: use %s", one.target, ownerName(owner))
			switch carries := e.carriedBy(one.obj); {
			case one.implied: // a selector over all kinds also matches the children of what was meant
				continue
			case !e.onlyRemoves() || !carries:
				refusals = append(refusals, advice)
				continue
			}
			s.warnf("%v", advice)
		}
		if before != nil && e.attach {
			s.readNamespaces(ctx, []*subject{before})
		}
		original := &metav1.ObjectMeta{Annotations: one.obj.GetAnnotations()}
		copies, copiesErr := s.copiesOf(ctx, j, e, one)
		for _, carrier := range append([]pendingEdit{{found: one}}, copies...) {
			originals[carrier.obj.GetUID()] = original
		}
		patch, err := s.editLocalCopy(ctx, j, e, one)
		pending, refusals = append(append(pending, pendingEdit{one, before, patch}), copies...), append(refusals, copiesErr, err)
	}
	if err := errors.Join(refusals...); err != nil {
		return nil, err
	}
	if len(pending) == 0 {
		return nil, fmt.Errorf("all that matches %q belongs to an owner: select the owners", s.selector)
	}
	// The owners come first, or their operators would copy the hold again.
	return append(pending, s.holdCopies(ctx, j, e, pending, originals)...), nil
}

// worksOnChild is true for a hold, which keeps the child's owners too, and for the release of one.
func (e edit) worksOnChild(child found, record *slim.Object) bool {
	if e.onlyRemoves() {
		return e.changesHold() && e.carriedBy(child.obj)
	}
	return e.changesHold() && !child.implied && !record.IsRunningPod()
}

func (s *invocation) goesWithOwner(ctx context.Context, j *judge, one *subject) bool {
	s.readNamespaces(ctx, []*subject{one})
	return j.config.GoesWithOwner(one.record, s.namespaces[one.record.Namespace()])
}

func (e edit) carriedBy(obj metav1.Object) bool {
	for key := range e.annotations {
		if _, found := obj.GetAnnotations()[key]; found {
			return true
		}
	}
	return false
}

// editLocalCopy makes the edit on the local copy, and returns the patch that makes it for real.
func (s *invocation) editLocalCopy(ctx context.Context, j *judge, e edit, one found) (metadataPatch, error) {
	patch := metadataPatch{UID: one.obj.GetUID(), Annotations: e.annotations}
	for key := range e.annotations {
		if _, present := one.obj.GetAnnotations()[key]; present && declaredInManifest(one.obj, key) {
			s.warnf("%s: its manifest sets %s, so applying that again will undo this", one.target, key)
		}
	}
	annotate(one.obj, e.annotations)
	if e.attach {
		s.attach(j, one, &patch)
	}
	if e.detach {
		err := s.detach(ctx, j, one, &patch)
		return patch, err
	}
	s.detachUnasked(ctx, j, e, one, &patch)
	return patch, nil
}

// annotate changes a local copy. A nil value removes its key.
func annotate(obj metav1.Object, changes map[string]*string) {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	for key, value := range changes {
		if value == nil {
			delete(annotations, key)
		} else {
			annotations[key] = *value
		}
	}
	obj.SetAnnotations(annotations)
}

func declaredInManifest(obj metav1.Object, key string) bool {
	return strings.Contains(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation], `"`+key+`"`) ||
		slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Operation == metav1.ManagedFieldsOperationApply && marks.Manages(entry, key)
		})
}

func (s *invocation) patch(ctx context.Context, t target, metadata metadataPatch) error {
	body, err := json.Marshal(map[string]metadataPatch{"metadata": metadata})
	if err != nil {
		return err
	}
	return s.client.Send(ctx, s.client.Request(http.MethodPatch, t.api, t.namespace).Name(t.name).
		Param("fieldManager", marks.FieldManager).
		SetHeader("Content-Type", string(types.MergePatchType)).SetHeader("Accept", runtime.ContentTypeJSON).
		Timeout(time.Minute).Body(body))
}
