package rerun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	// fieldManager is not ttlgc's own, since the fields are the user's.
	fieldManager  = "kubectl-ttl-rerun"
	createTimeout = time.Minute
)

// readFirstRun returns the record's object if the caller can read it, and it is still the run that was saved.
func (o *options) readFirstRun(ctx context.Context, api informers.Resource, d *draft) *unstructured.Unstructured {
	live, err := o.conn.Client.GetWhole(ctx, api, d.run.Namespace, d.run.Name)
	switch {
	case informers.IsGone(err) || apierrors.IsForbidden(err):
	case err != nil:
		o.streams.Warnf("cannot tell whether %s is still there: %v", nameOf(d.run), err)
	case string(live.GetUID()) != d.run.UID:
		o.streams.Warnf("the %s that the cluster has now is another run than the record's", nameOf(d.run))
	case !d.isSameRun(live):
		o.streams.Warnf("%s has been edited and started again since this record was saved", nameOf(d.run))
	default:
		return live
	}
	return nil
}

// checkAdoption is for a Job with a manual selector, which takes any matching Pod without an owner, and counts its result as its own.
func (o *options) checkAdoption(ctx context.Context, d *draft, unreachable error) error {
	if manual, _, _ := unstructured.NestedBool(d.object.Object, "spec", "manualSelector"); !manual || d.kind.Resource != kinds.JobResource {
		return nil
	}
	var job batchv1.Job
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(d.object.Object, &job); err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(job.Spec.Selector)
	if err != nil {
		return err
	}
	var orphans []string
	if err = unreachable; err == nil {
		query := informers.Query{Resource: informers.Pods(), Namespace: job.Namespace, LabelSelector: selector.String()}
		_, err = o.conn.Client.List(ctx, query, func(pod metav1.Object) {
			if metav1.GetControllerOf(pod) == nil && pod.GetDeletionTimestamp() == nil {
				orphans = append(orphans, pod.GetName())
			}
		})
	}
	switch {
	case len(orphans) > 0:
		return fmt.Errorf("its manual selector %s would adopt pod/%s, which has no owner, and count its result; delete such Pods first",
			selector, orphans[0])
	case err != nil && o.dryRun == onClient:
		o.streams.Warnf("its manual selector %s will adopt any matching Pod that has no owner", selector)
	case err != nil:
		return fmt.Errorf("cannot tell whether its manual selector %s would adopt Pods of the first run: %w", selector, err)
	}
	return nil
}

// create is strict, since the server would otherwise drop a field that it no longer knows, and run something else.
func (o *options) create(ctx context.Context, api informers.Resource, d *draft) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(d.object.Object)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	request := o.conn.Client.Request(http.MethodPost, api, d.run.Namespace).Body(body).MaxRetries(0).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).
		Param("fieldManager", fieldManager).Param("fieldValidation", metav1.FieldValidationStrict)
	if o.dryRun == onServer {
		request.Param("dryRun", metav1.DryRunAll)
	}
	result, created := request.Do(ctx), &unstructured.Unstructured{}
	for _, warning := range result.Warnings() {
		o.streams.Warnf("%s", warning.Text)
	}
	if err = result.Error(); err == nil {
		if reply, _ := result.Raw(); created.UnmarshalJSON(reply) == nil && created.GetName() != "" {
			return created, nil
		}
		err = errors.New("the reply is not what the API server would send")
	}
	var code int
	if result.StatusCode(&code); code/100 == 4 || o.dryRun == onServer {
		return nil, fmt.Errorf("the new run was not created: %w", err)
	}
	return nil, fmt.Errorf("%w\nThe new run may have been created even so: see `kubectl get %s` before you try again",
		err, target(d.run, d.object.GetName()))
}
