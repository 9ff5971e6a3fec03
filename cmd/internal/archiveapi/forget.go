package archiveapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// These are the parameters of records/forget. They are the fields of archive.ForgetOptions.
const (
	DryRunParameter    = "dryRun" // It takes All.
	ObjectUIDParameter = "uid"
)

// RemovalKind is the kind of a Removal.
const RemovalKind = "Removal"

// Removal is the reply of records/forget.
type Removal struct {
	metav1.TypeMeta `json:",inline"`
	archive.Removal
	DryRun bool `json:"dryRun,omitempty"`
}

func (r *request) forget(ctx context.Context, w http.ResponseWriter) error {
	options, err := parseForgetOptions(r.http)
	if err != nil {
		return err
	}
	scope, err := r.scopeToForget(ctx)
	if err != nil {
		return err
	}
	removal, err := r.records.Forget(ctx, scope, r.id, options)
	if errors.Is(err, archive.ErrNotFound) {
		return r.asStatus(err)
	}
	if err != nil || !options.DryRun {
		r.logRemoval(scope, removal, options.DryRun, err)
	}
	if err != nil {
		return removalFailure(removal, err)
	}
	writeJSON(w, http.StatusOK, Removal{TypeMeta: typeOf(RemovalKind), Removal: removal, DryRun: options.DryRun})
	return nil
}

// parseForgetOptions refuses all that it does not know, since a dry run that is misspelt or misplaced would be a removal.
func parseForgetOptions(r *http.Request) (options archive.ForgetOptions, _ error) {
	for name, values := range r.URL.Query() {
		switch {
		case name == DryRunParameter && slices.Equal(values, []string{metav1.DryRunAll}):
			options.DryRun = true
		case name == ObjectUIDParameter:
			options.UID = values[0]
		case !slices.Contains([]string{"timeout", "pretty", "fieldManager", "fieldValidation"}, name):
			return options, apierrors.NewBadRequest(fmt.Sprintf("%s takes only the parameters %s=%s and %s",
				ForgetSubresource, DryRunParameter, metav1.DryRunAll, ObjectUIDParameter))
		}
	}
	const longestBody = 64
	body, err := io.ReadAll(io.LimitReader(r.Body, longestBody))
	if err != nil || len(body) == longestBody || !slices.Contains([]string{"", "{}"}, strings.TrimSpace(string(body))) {
		return options, apierrors.NewBadRequest(ForgetSubresource + " takes no body")
	}
	return options, nil
}

// scopeToForget makes its checks before the store is touched, unless the kind's name was cut in the ID and only the record has it.
func (r *request) scopeToForget(ctx context.Context) (record.Scope, error) {
	if err := r.requireRecords("create"); err != nil {
		return record.Scope{}, err
	}
	resource, _ := archive.ResourceOf(r.id)
	scope, err := r.scope(ctx)
	if err != nil {
		return scope, err
	}
	if strings.Contains(resource, "~") {
		run, err := r.records.Get(ctx, scope, r.id)
		if err != nil {
			return scope, r.asStatus(err)
		}
		resource = run.Resource
	}
	if err := r.requireKind(resource); err != nil {
		return scope, err
	}
	return scope, r.rights.require(r.rights.allowed(attributes("delete", r.namespace, resource)), r.id, r.namespace, "delete "+resource)
}

// logRemoval writes to the logger's core, so that no --log-level can leave a removal out.
func (r *request) logRemoval(scope record.Scope, removal archive.Removal, dryRun bool, err error) {
	entry := zapcore.Entry{Time: time.Now(), Level: zap.InfoLevel, Message: "forgot a run"}
	switch {
	case err != nil && removal.Begun:
		entry.Level, entry.Message = zap.ErrorLevel, "forgot a run only in part"
	case err != nil:
		entry.Level, entry.Message = zap.WarnLevel, "cannot forget a run"
	}
	var ids []string
	for _, saved := range removal.Records {
		ids = append(ids, saved.ID)
	}
	_ = r.log.Core().Write(entry, []zap.Field{
		zap.String("user", r.rights.who.User), zap.Strings("groups", r.rights.who.Groups),
		zap.String("namespace", scope.Namespace), zap.String("namespaceUID", scope.UID), zap.String("id", r.id),
		zap.String("uid", removal.UID), zap.Strings("records", ids), zap.Int("parts", removal.Parts), zap.Bool("dryRun", dryRun),
		zap.Error(err),
	})
}

// DescribeFailure says how far a removal that has failed has got.
func DescribeFailure(removal archive.Removal) string {
	if removal.Begun {
		return "it is NOT forgotten yet, though some of its files may be gone, so try again once this is mended"
	}
	return "nothing was removed"
}

// removalFailure keeps the store's own words from the caller, since they name its address.
func removalFailure(removal archive.Removal, err error) error {
	cause := archive.Cause(err) + ". The log of ttlgc-archive has the details"
	if archive.IsReadOnly(err) {
		cause = "the archive's API may only read its store (" + archive.Cause(err) + "). An administrator can let it write, " +
			"or run `kubectl ttl forget --archive URL` with access that may"
	}
	failure := apierrors.NewServiceUnavailable(DescribeFailure(removal) + ": " + cause)
	if archive.IsRefusal(err) {
		failure.ErrStatus.Code, failure.ErrStatus.Reason = http.StatusConflict, metav1.StatusReasonConflict
	}
	return failure
}
