package archiveapi

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/gc/archive/budget"
)

// answers is a reviewer whose questions read "USER VERB RESOURCE.GROUP in NAMESPACE".
type answers struct {
	byQuestion map[string]authorizationv1.SubjectAccessReviewStatus
	failure    error
	asked      []string
}

func allowing(questions ...string) *answers {
	a := &answers{byQuestion: map[string]authorizationv1.SubjectAccessReviewStatus{}}
	for _, question := range questions {
		a.byQuestion[question] = authorizationv1.SubjectAccessReviewStatus{Allowed: true}
	}
	return a
}

func (a *answers) review(_ context.Context,
	spec authorizationv1.SubjectAccessReviewSpec) (authorizationv1.SubjectAccessReviewStatus, error) {
	about := spec.ResourceAttributes
	question := strings.Join([]string{spec.User, about.Verb, about.Resource + "." + about.Group, "in", about.Namespace}, " ")
	a.asked = append(a.asked, question)
	return a.byQuestion[question], a.failure
}

func rightsOfAnn(t *testing.T, reviews reviewer) *rights {
	return newRights(t.Context(), reviews, authorizationv1.SubjectAccessReviewSpec{User: "ann"})
}

func TestReadingTakesGetOrList(t *testing.T) {
	reviews := allowing("ann list jobs.batch in a", "ann get jobs.batch in b", "ann watch jobs.batch in c", "bob list jobs.batch in c")
	reviews.byQuestion["ann list jobs.batch in d"] = authorizationv1.SubjectAccessReviewStatus{Allowed: true, Denied: true}
	r := rightsOfAnn(t, reviews)
	for namespace, want := range map[string]bool{"a": true, "b": true, "c": false, "d": false, "": false} {
		err := r.require(r.mayRead(namespace, "jobs.batch"), "", namespace, "read")
		if want && err != nil || !want && !apierrors.IsForbidden(err) {
			t.Errorf("in %q: got %v", namespace, err)
		}
	}
}

func TestAnAnswerLastsForOneRequest(t *testing.T) {
	const question = "ann list jobs.batch in a"
	reviews := allowing(question)
	for range 2 {
		r := rightsOfAnn(t, reviews)
		r.mayRead("a", "jobs.batch")
		r.mayRead("a", "jobs.batch")
	}
	if diff := cmp.Diff([]string{question, question}, reviews.asked); diff != "" {
		t.Error(diff)
	}
}

func TestAnUnansweredQuestionFailsTheWholeRequest(t *testing.T) {
	reviews := allowing("ann list jobs.batch in a", "ann list jobs.batch in b")
	r := rightsOfAnn(t, reviews)
	allowed := r.mayRead("a", "jobs.batch")
	reviews.failure = apierrors.NewUnauthorized("the server's own token has expired")
	if r.mayRead("b", "jobs.batch") {
		t.Error("a failed review counts as a yes")
	}
	err := r.require(allowed, "", "a", "read")
	if _, passedOn := errors.AsType[*apierrors.StatusError](err); err == nil || passedOn {
		t.Errorf("got %v, want an error without the review's status", err)
	}
}

// The server has neither an archive nor a client here, so a request that got past the checks would panic.
func TestARefusalComesBeforeAnythingIsRead(t *testing.T) {
	const (
		id           = "/jobs.batch_nightly_20300101T120000Z_1a2b3c4d"
		records      = "ann get records.archive.ttlgc.dev in ci"
		jobs         = "ann list jobs.batch in ci"
		unauthorized = http.StatusUnauthorized
		forbidden    = http.StatusForbidden
	)
	authority := issue(t, "ca", nil, asAuthority)
	proxy := issue(t, proxyName, authority)
	for name, c := range map[string]struct {
		from    *keyPair
		path    string
		reviews *answers
		want    int
	}{
		"not through the proxy":   {issue(t, proxyName, nil), id, allowing(records, jobs), unauthorized},
		"may not list records":    {proxy, "", allowing(records, jobs), forbidden},
		"may not get records":     {proxy, id, allowing(jobs), forbidden},
		"may not read the kind":   {proxy, id, allowing(records), forbidden},
		"reviews are unavailable": {proxy, id, &answers{failure: errors.New("refused")}, http.StatusServiceUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Server{reviews: c.reviews, log: zap.NewNop(), slots: newSlots(), budget: budget.New()}
			s.proxy.Update(trusting(authority, nil))
			request, reply := requestWith(c.from), httptest.NewRecorder()
			request.URL.Path += c.path
			if s.ServeHTTP(reply, request); reply.Code != c.want {
				t.Errorf("got %d %s, want %d", reply.Code, reply.Body, c.want)
			}
		})
	}
}
