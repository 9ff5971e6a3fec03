package archiveapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/cmd/internal/attempts"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/informers"
)

// These parameters choose a log.
const (
	PodParameter       = "pod"
	ContainerParameter = "container"
	PreviousParameter  = "previous"
	AttemptParameter   = "attempt"
	PodUIDParameter    = "podUID" // Its start is enough.
)

func (r *request) copyLog(ctx context.Context, w http.ResponseWriter) error {
	scope, err := r.scopeOfRecord(ctx)
	podLogs := attributes("get", r.namespace, informers.Pods().Resource)
	podLogs.Subresource = "log"
	if err == nil { // These refusals name no record, since they hold for all.
		err = cmp.Or(r.rights.require(r.rights.allowed(podLogs), "", r.namespace, "get pods/log"),
			r.about("").requireKind(podLogs.Resource))
	}
	if err != nil {
		return err
	}
	if r.http.URL.Query().Get(ContainerParameter) == manyContainers {
		return r.streamLogs(ctx, w, scope)
	}
	logs, err := r.records.OpenLogs(ctx, scope, r.id)
	if err != nil {
		return r.asStatus(err)
	}
	defer logs.Close()
	if err := r.requireKind(logs.Record().Resource); err != nil {
		return err
	}
	container, err := chooseContainer(logs.Record().Containers, r.http)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return logs.Copy(w, container)
}

// chooseContainer needs only as many parameters as leave one.
func chooseContainer(all []record.Container, r *http.Request) (record.Container, error) {
	given := r.URL.Query()
	choice := attempts.Choice{
		Pod: given.Get(PodParameter), PodUID: given.Get(PodUIDParameter), Container: given.Get(ContainerParameter),
		Previous: given.Get(PreviousParameter) == "true",
	}
	if given.Has(AttemptParameter) {
		var err error
		if choice.Attempt, err = strconv.Atoi(given.Get(AttemptParameter)); err != nil || choice.Attempt < 1 {
			return record.Container{}, apierrors.NewBadRequest(AttemptParameter + " is not a number from 1 on")
		}
	}
	var chosen []record.Container
	for _, group := range attempts.ByContainer(all) {
		for _, i := range choice.Among(group) {
			chosen = append(chosen, group[i])
		}
	}
	switch {
	case len(chosen) != 1:
		return record.Container{}, apierrors.NewBadRequest(
			fmt.Sprintf("%d containers match; choose one of the record's with the parameters %s, %s, %s and %s",
				len(chosen), PodParameter, PodUIDParameter, ContainerParameter, AttemptParameter))
	case chosen[0].Log.State == record.Unavailable:
		return record.Container{}, apierrors.NewBadRequest("the log is unavailable: " + chosen[0].Log.Why)
	}
	return chosen[0], nil
}
