package archiveapi

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (r *request) forget(context.Context, http.ResponseWriter) error {
	return apierrors.NewMethodNotSupported(Resource().GroupResource(), r.http.Method)
}
