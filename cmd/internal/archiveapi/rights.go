package archiveapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/informers"
)

// reviewer answers whether someone may do something.
type reviewer interface {
	review(context.Context, authorizationv1.SubjectAccessReviewSpec) (authorizationv1.SubjectAccessReviewStatus, error)
}

// accessReviews is the API server as a reviewer.
type accessReviews struct{ client *informers.Client }

func (a accessReviews) review(ctx context.Context,
	question authorizationv1.SubjectAccessReviewSpec) (authorizationv1.SubjectAccessReviewStatus, error) {
	resource := informers.Resource{GroupVersionResource: authorizationv1.SchemeGroupVersion.WithResource("subjectaccessreviews")}
	var reply authorizationv1.SubjectAccessReview
	request := a.client.Request(http.MethodPost, resource, "")
	err := informers.Exchange(ctx, request, authorizationv1.SubjectAccessReview{Spec: question}, &reply)
	return reply.Status, err
}

// rights asks the API server what one caller may do. It remembers the answers for one request, so a right that is taken away ends at once.
type rights struct {
	ctx     context.Context
	reviews reviewer
	who     authorizationv1.SubjectAccessReviewSpec

	mu      sync.Mutex
	answers map[authorizationv1.ResourceAttributes]bool
	failure error // It comes from the first question that got no answer.
}

func newRights(ctx context.Context, reviews reviewer, who authorizationv1.SubjectAccessReviewSpec) *rights {
	return &rights{ctx: ctx, reviews: reviews, who: who, answers: map[authorizationv1.ResourceAttributes]bool{}}
}

func attributes(verb, namespace, resource string) authorizationv1.ResourceAttributes {
	parsed := schema.ParseGroupResource(resource)
	return authorizationv1.ResourceAttributes{Verb: verb, Namespace: namespace, Group: parsed.Group, Resource: parsed.Resource}
}

// allowed is false in any doubt. The method err then returns the cause, and the reply must not be sent.
func (r *rights) allowed(asked authorizationv1.ResourceAttributes) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if answer, known := r.answers[asked]; known || r.failure != nil {
		return answer
	}
	question := r.who
	question.ResourceAttributes = &asked
	status, err := r.reviews.review(r.ctx, question)
	if err != nil {
		// The error is not wrapped, since its status must not reach the caller.
		r.failure = fmt.Errorf("asking what the caller may do: %s", err.Error())
		return false
	}
	r.answers[asked] = status.Allowed && !status.Denied
	return r.answers[asked]
}

func (r *rights) err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

// mayRead reports whether the caller could have seen any object of a resource while it was there.
func (r *rights) mayRead(namespace, resource string) bool {
	return r.allowed(attributes("list", namespace, resource)) || r.allowed(attributes("get", namespace, resource))
}

// require turns an answer into the refusal that the caller gets.
func (r *rights) require(allowed bool, id, namespace, what string) error {
	if err := r.err(); err != nil || allowed {
		return err
	}
	return apierrors.NewForbidden(Resource().GroupResource(), id, errors.New(r.lacks(what, namespace)))
}

// lacks names a right so that its holder can ask for it.
func (r *rights) lacks(what, namespace string) string {
	role := "a Role in that namespace"
	if namespace == "" {
		namespace, role = "the whole cluster", "a ClusterRole"
	}
	return fmt.Sprintf("user %q may not %s in %s; an administrator can grant that with %s", r.who.User, what, namespace, role)
}
