package archiveapi

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ManifestsParameter makes a get of a record give manifests of its objects instead.
const ManifestsParameter = "manifests"

func (r *request) copyManifests(context.Context, http.ResponseWriter) error {
	return apierrors.NewMethodNotSupported(Resource().GroupResource(), r.http.Method)
}
