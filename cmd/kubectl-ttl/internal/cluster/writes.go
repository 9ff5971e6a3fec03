package cluster

import (
	"context"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/gc/verdict"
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
	client, err := authorizationclient.NewForConfig(c.reviewConfig())
	if err != nil {
		return false
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action}}
	review, err = client.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && !review.Status.Allowed && review.Status.EvaluationError == ""
}

// UserName returns the name by which the API server knows the user, or "" if it cannot be asked.
func (c *Connection) UserName(ctx context.Context) string {
	if c.connect() != nil {
		return ""
	}
	client, err := authenticationclient.NewForConfig(c.reviewConfig())
	if err != nil {
		return ""
	}
	review, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

func (c *Connection) reviewConfig() *rest.Config {
	config := rest.CopyConfig(c.rest)
	config.Timeout = reviewTimeout
	return config
}
