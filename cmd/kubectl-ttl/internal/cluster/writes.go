package cluster

import (
	"context"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	patchTimeout  = time.Minute
	reviewTimeout = 5 * time.Second
)

// Patch changes the metadata of one object.
func (c *Connection) Patch(ctx context.Context, t Target, patch verdict.MetadataPatch) error {
	body, err := patch.Body()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patchTimeout)
	defer cancel()
	return c.Client.Patch(ctx, t.Ref(), types.MergePatchType, body)
}

// MayNot reports whether the user is denied an action. It is false if the answer is unknown, since the request itself will then tell.
func (c *Connection) MayNot(ctx context.Context, action authorizationv1.ResourceAttributes) bool {
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action}}
	err := c.review(ctx, authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews"), &review)
	return err == nil && !review.Status.Allowed && review.Status.EvaluationError == ""
}

// UserName returns the name by which the API server knows the user, or "" if it cannot be asked.
func (c *Connection) UserName(ctx context.Context) string {
	var review authenticationv1.SelfSubjectReview
	if c.review(ctx, authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews"), &review) != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

// review has the API server fill in the status of a review.
func (c *Connection) review(ctx context.Context, resource schema.GroupVersionResource, review runtime.Object) error {
	if err := c.connect(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	request := c.Client.Request(http.MethodPost, informers.Resource{GroupVersionResource: resource}, "")
	return informers.Exchange(ctx, request, review, review)
}
