package harness

import (
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ttlgc/ttlgc/e2e/workload"
)

// Grant lets users or ServiceAccounts, given as YAML, do what a rule says in the whole cluster. It returns once they may.
func (e *Env) Grant(subject, rule string) {
	e.T.Helper()
	name := "test-" + rand.String(6)
	const head = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: %[1]s}\n"
	e.CreateObject(workload.Parse(fmt.Sprintf(head+"kind: ClusterRole\nrules: [%[2]s]", name, rule)))
	e.CreateObject(workload.Parse(fmt.Sprintf(head+"kind: ClusterRoleBinding\nroleRef: {kind: ClusterRole, "+
		"name: %[1]s}\nsubjects: [%[2]s]", name, subject)))
	var granted struct {
		Subjects []rbacv1.Subject
		Rule     rbacv1.PolicyRule
	}
	e.Must(yaml.Unmarshal(fmt.Appendf(nil, "Subjects: [%s]\nRule: %s", subject, rule), &granted))
	for _, one := range granted.Subjects {
		e.Eventually(one.Name+" has the right "+rule, func() bool { return e.allows(one, granted.Rule) })
	}
}

// DaemonAccount is the daemon as a subject for Grant.
const DaemonAccount = "{kind: ServiceAccount, namespace: ttlgc-system, name: ttlgc}"

// allows asks about each right of a rule, since the subject may have had some of them before.
func (e *Env) allows(subject rbacv1.Subject, rule rbacv1.PolicyRule) bool {
	user, names := subject.Name, rule.ResourceNames
	if subject.Kind == rbacv1.ServiceAccountKind {
		user = "system:serviceaccount:" + subject.Namespace + ":" + subject.Name
	}
	if len(names) == 0 {
		names = []string{""}
	}
	for _, group := range rule.APIGroups {
		for _, path := range rule.Resources {
			resource, subresource, _ := strings.Cut(path, "/")
			for _, verb := range rule.Verbs {
				asked := authorizationv1.ResourceAttributes{
					Group: group, Resource: resource, Subresource: subresource, Verb: verb, Name: names[0],
				}
				review := &authorizationv1.SubjectAccessReview{
					Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &asked},
				}
				review, err := e.Typed.AuthorizationV1().SubjectAccessReviews().Create(e.Ctx, review, metav1.CreateOptions{})
				if err != nil || !review.Status.Allowed {
					return false
				}
			}
		}
	}
	return true
}

// Tenant has Kubernetes' admin role in one namespace, which is its default, and nothing else.
type Tenant struct {
	e *Env
	// Flag makes kubectl, or the plugin, act as the tenant.
	Flag string
}

// Tenant makes one in a Namespace that exists. The controller clusterrole-aggregation must be running.
func (e *Env) Tenant(namespace string) Tenant {
	e.T.Helper()
	kubeconfig, err := e.Cluster.AddTenant(e.Ctx, namespace)
	e.Must(err)
	return Tenant{e, "--kubeconfig=" + kubeconfig}
}

// Try is Env.Try as the tenant.
func (t Tenant) Try(line string) Result {
	t.e.T.Helper()
	return t.e.Try(line, t.Flag)
}

// AwaitRight waits until `kubectl auth can-i` says yes, since the chart's roles take a while to reach the admin role.
func (t Tenant) AwaitRight(question string) {
	t.e.T.Helper()
	t.e.Eventually("the tenant may "+question, func() bool { return t.Try("auth can-i "+question).Status == 0 })
}
