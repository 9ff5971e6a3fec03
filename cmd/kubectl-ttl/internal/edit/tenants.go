package edit

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// checkNamespaceRights points a tenant, who may not annotate their own Namespace, to what they can do instead.
func (e *editor) checkNamespaceRights(ctx context.Context, pending []pendingEdit) error {
	for _, one := range pending {
		if one.IsNamespace() && e.mayNotAnnotate(ctx, one.Name) {
			return fmt.Errorf("%s: annotating it is forbidden to you, as it is to Kubernetes' admin role\n%s",
				one.Target, e.tenantAdvice(one.Name))
		}
	}
	return nil
}

func (e *editor) mayNotAnnotate(ctx context.Context, namespace string) bool {
	return e.conn.MayNot(ctx, authorizationv1.ResourceAttributes{
		Verb: "patch", Resource: "namespaces", Namespace: namespace, Name: namespace,
	})
}

func (e *editor) tenantAdvice(namespace string) string {
	if _, served, _ := e.conn.Served.Find(config.PolicyResource); !served {
		return "A RetentionPolicy would let you do this yourself, but the cluster lacks its CRD: ask the administrator for either."
	}
	const manifest = "kubectl apply -n %s -f - <<EOF\napiVersion: ttlgc.dev/v1\nkind: RetentionPolicy\nmetadata: {name: default}\n%sEOF"
	switch policies, ttl := e.snap.Rules.In(namespace).Policies(), e.change.annotations[marks.TTLAnnotation]; {
	case e.change.onlyRemoves():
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
