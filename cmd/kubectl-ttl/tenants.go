package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/informers"
)

// checkNamespaceRights points a tenant, who may not annotate their own Namespace, to what they can do instead.
func (s *invocation) checkNamespaceRights(ctx context.Context, e edit, pending []pendingEdit) error {
	for _, one := range pending {
		if one.isNamespace() && s.mayNotAnnotate(ctx, one.name) {
			return fmt.Errorf("%s: annotating it is forbidden to you, as it is to Kubernetes' admin role\n%s",
				one.target, s.tenantAdvice(e, one.name))
		}
	}
	return nil
}

func (s *invocation) mayNotAnnotate(ctx context.Context, namespace string) bool {
	return s.mayNot(ctx, authorizationv1.ResourceAttributes{Verb: "patch", Resource: "namespaces", Namespace: namespace, Name: namespace})
}

// mayNot is false if the answer is unknown, since the request itself will then tell.
func (s *invocation) mayNot(ctx context.Context, action authorizationv1.ResourceAttributes) bool {
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: authorizationv1.SchemeGroupVersion.String(), Kind: "SelfSubjectAccessReview"},
	}
	review.Spec.ResourceAttributes = &action
	body, _ := json.Marshal(review) // it always encodes
	reviews := informers.Resource{GroupVersionResource: authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews")}
	reply, err := s.client.Request(http.MethodPost, reviews, "").
		SetHeader("Content-Type", runtime.ContentTypeJSON).Timeout(5 * time.Second).Body(body).DoRaw(ctx)
	return err == nil && json.Unmarshal(reply, &review) == nil && !review.Status.Allowed && review.Status.EvaluationError == ""
}

func (s *invocation) tenantAdvice(e edit, namespace string) string {
	if _, served, _ := s.served.Find(config.PolicyResource); !served {
		return "A RetentionPolicy would let you do this yourself, but the cluster lacks its CRD: ask the administrator for either."
	}
	const manifest = "kubectl apply -n %s -f - <<EOF\napiVersion: ttlgc.dev/v1\nkind: RetentionPolicy\nmetadata: {name: default}\n%sEOF"
	switch policies, ttl := s.settings.in(namespace).Policies(), e.annotations[marks.TTLAnnotation]; {
	case e.onlyRemoves():
		return "Ask the administrator. A RetentionPolicy of your own comes before the Namespace's TTL, but it ends no hold."
	case ttl != nil && len(policies) > 0:
		return fmt.Sprintf("Set the TTL in your RetentionPolicy instead: kubectl edit -n %s retentionpolicy/%s",
			namespace, policies[0].Name)
	case ttl != nil:
		return "Set the TTL in a RetentionPolicy instead:\n" +
			fmt.Sprintf(manifest, namespace, fmt.Sprintf("spec: {rules: [{resources: [\"*\"], ttl: %q}]}\n", *ttl))
	case len(policies) > 0:
		return fmt.Sprintf("A hold on a RetentionPolicy holds its whole namespace: "+
			"kubectl ttl hold -n %s retentionpolicy/%s --reason REASON",
			namespace, policies[0].Name)
	}
	return "A hold on a RetentionPolicy holds its whole namespace. Create one, and hold that:\n" + fmt.Sprintf(manifest, namespace, "") +
		fmt.Sprintf("\nkubectl ttl hold -n %s retentionpolicy/default --reason REASON", namespace)
}
