package records

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/informers"
)

// forgetter removes records.
type forgetter interface {
	// Forget removes all that the archive has of a run's object. For one without a record it takes an ID that is made of its identity.
	Forget(ctx context.Context, run *record.Run, dryRun bool) (archive.Removal, error)
	requireForget(ctx context.Context) error
}

// RequireForget fails if this way to the archive cannot remove records for anyone.
func (s *Search) RequireForget(ctx context.Context) error {
	if s.reader.unavailable != nil {
		return s.reader.unavailable
	}
	return s.requireForget(ctx)
}

func (*directRecords) requireForget(context.Context) error { return nil }

func (d *directRecords) Forget(ctx context.Context, run *record.Run, dryRun bool) (archive.Removal, error) {
	scope := run.Scope()
	if scope.Namespace != "" && scope.UID == "" {
		namespace, _, err := d.reader.conn.Client.Get(ctx, informers.Namespaces(), "", scope.Namespace)
		if err != nil {
			return archive.Removal{}, fmt.Errorf("reading its Namespace: %w", err)
		}
		scope.UID = string(namespace.GetUID())
	}
	removal, err := d.store.Forget(ctx, scope, run.ID, archive.ForgetOptions{UID: run.UID, DryRun: dryRun})
	if err != nil {
		err = fmt.Errorf("%s: %s: %w", archiveapi.DescribeFailure(removal), d.store, err)
	}
	return removal, err
}

// requireForget asks discovery, since a server without the subresource answers as it does for a record that is missing.
func (api servedRecords) requireForget(ctx context.Context) error {
	group := archiveapi.Resource()
	name := group.Resource + "/" + archiveapi.ForgetSubresource
	group.Resource = ""
	var served metav1.APIResourceList
	if err := decodeReply(api.client.Request(http.MethodGet, group, "").Do(ctx), &served); err != nil {
		return err
	}
	if !slices.ContainsFunc(served.APIResources, func(one metav1.APIResource) bool { return one.Name == name }) {
		return errors.New("this cluster's API for records is too old to forget one. Its administrator can upgrade ttlgc; " +
			"with access to the store, give --archive URL instead")
	}
	return nil
}

func (api servedRecords) Forget(ctx context.Context, run *record.Run, dryRun bool) (archive.Removal, error) {
	request := api.client.Request(http.MethodPost, archiveapi.Resource(), run.Namespace).Name(run.ID).
		SubResource(archiveapi.ForgetSubresource).Param(archiveapi.ObjectUIDParameter, run.UID)
	if dryRun {
		request.Param(archiveapi.DryRunParameter, metav1.DryRunAll)
	}
	var reply archiveapi.Removal
	err := decodeReply(request.Do(ctx), &reply)
	if err == nil && (reply.Kind != archiveapi.RemovalKind || reply.DryRun != dryRun) {
		err = errors.New("the reply is not that of the archive's API, so the record may still be there")
	}
	return reply.Removal, err
}
