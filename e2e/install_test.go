package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

func chart(elements ...string) string {
	return cluster.Tool("E2E_ROOT", append([]string{"deploy", "helm", "ttlgc"}, elements...)...)
}

// helmInstall installs or upgrades the chart with those values.
func (e *env) helmInstall(values string) result {
	e.t.Helper()
	return e.helm("upgrade", "--install", "ttlgc", chart(), "--create-namespace", "--values", e.file("values.yaml", values))
}

func (e *env) helm(args ...string) result {
	e.t.Helper()
	return e.begin(e.Command(e.ctx, cluster.Tool("E2E_HELM"), append(args, "--namespace", cluster.HomeNamespace)...))()
}

// installed returns the Deployment, and switches the env to its ServiceAccount.
func (e *env) installed() *appsv1.Deployment {
	e.t.Helper()
	deployment, err := e.Typed.AppsV1().Deployments(cluster.HomeNamespace).Get(e.ctx, "ttlgc", metav1.GetOptions{})
	e.must(err)
	e.asDaemon, err = e.AsServiceAccount(e.ctx, cluster.HomeNamespace, deployment.Spec.Template.Spec.ServiceAccountName)
	e.must(err)
	return deployment
}

// commandLine gives a container's arguments and environment as a kubelet would, but on loopback.
func commandLine(deployment *appsv1.Deployment) (args, environment []string) {
	container := deployment.Spec.Template.Spec.Containers[0]
	args = slices.DeleteFunc(slices.Clone(container.Args), func(arg string) bool { return strings.HasPrefix(arg, "--listen=") })
	for _, variable := range container.Env {
		if variable.ValueFrom != nil {
			variable.Value = map[string]string{"metadata.namespace": deployment.Namespace}[variable.ValueFrom.FieldRef.FieldPath]
		}
		environment = append(environment, variable.Name+"="+variable.Value)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "$("+variable.Name+")", variable.Value)
		}
	}
	return args, environment
}

func (e *env) runInstalled() *cluster.Daemon {
	e.t.Helper()
	args, environment := commandLine(e.installed())
	d := e.spawn(environment, append(args, "--leader-elect-namespace="+cluster.HomeNamespace)...)
	e.must(d.AwaitReady(e.ctx))
	return d
}

// rights lists what the daemon's ClusterRole allows, as "resource: verbs".
func (e *env) rights() []string {
	e.t.Helper()
	role, err := e.Typed.RbacV1().ClusterRoles().Get(e.ctx, "ttlgc", metav1.GetOptions{})
	e.must(err)
	var rights []string
	for _, rule := range role.Rules {
		for _, resource := range rule.Resources {
			rights = append(rights,
				strings.TrimSuffix(resource+"."+strings.Join(rule.APIGroups, "+"), ".")+": "+strings.Join(rule.Verbs, " "))
		}
	}
	return slices.Sorted(slices.Values(rights))
}

func rightsFor(patchable []string, resources ...string) []string {
	rights := []string{"events: create", "namespaces: get list watch", "persistentvolumeclaims: get list watch",
		"retentionpolicies.ttlgc.dev: get list watch", "retentionpolicies/status.ttlgc.dev: patch"}
	for _, scheduler := range kinds.Schedulers() {
		if slices.Contains(resources, scheduler.Runs) {
			rights = append(rights, scheduler.Resource+": get list watch")
		}
	}
	for _, resource := range resources {
		rights = append(rights, resource+": get list watch delete")
	}
	for _, resource := range patchable {
		rights = append(rights, resource+": patch")
	}
	return slices.Sorted(slices.Values(rights))
}

func TestPlainManifests(t *testing.T) {
	e := bareEnv(t)
	e.controllers = []string{"clusterrole-aggregation"}
	e.startCollector()
	e.equal("", e.kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize")).errOut)
	e.equal(rightsFor([]string{"jobs.batch", "jobsets.jobset.x-k8s.io"}, kinds.BuiltIn().Resources()...), e.rights())
	e.kubectl("-n ttlgc-system get service/ttlgc pdb/ttlgc")
	e.failed(e.try("get crd retentionpolicies.ttlgc.dev"), 1, "not found")
	e.contains(e.kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize", "components", "policies")).out,
		"retentionpolicies.ttlgc.dev created", "ttlgc.policies.edit created")
	e.contains(e.kubectl("get crd retentionpolicies.ttlgc.dev -o yaml").out,
		"kustomize.toolkit.fluxcd.io/prune: disabled", "argocd.argoproj.io/sync-options: Prune=false,Delete=false")

	// The Namespace enforces the restricted level, which the second Pod proves.
	deployment, pods := e.installed(), e.Typed.CoreV1().Pods(cluster.HomeNamespace)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "ttlgc-"}, Spec: deployment.Spec.Template.Spec}
	_, err := pods.Create(e.ctx, pod, metav1.CreateOptions{})
	e.must(err)
	pod.Spec.SecurityContext = nil
	_, err = pods.Create(e.ctx, pod, metav1.CreateOptions{})
	e.contains(fmt.Sprint(err), "violates PodSecurity")

	unasked := e.create(workload.Job("does-not-ask"))
	e.runInstalled()
	e.canary()
	e.untouched(unasked)

	tenant, err := e.AddTenant(e.ctx, "default")
	e.must(err)
	e.run("a tenant is told what to ask for", func(e *env) {
		refused := e.try("ttl list --kubeconfig", tenant)
		e.failed(refused, 1, "administrator", "configReaders")
		command := regexp.MustCompile("`kubectl (.* create rolebinding .*)`").FindStringSubmatch(refused.errOut)
		if command == nil {
			e.t.Fatalf("no command in:\n%s", refused.errOut)
		}
		e.kubectl(strings.ReplaceAll(command[1], "'", ""))
		e.eventually("the tenant may list", func() bool { return e.try("ttl list --kubeconfig", tenant).status == 0 })
	})
	e.run("a component lets everyone read the config", func(e *env) {
		const read = "-n ttlgc-system get configmap ttlgc --as anyone"
		e.failed(e.try(read), 1, "forbidden")
		e.kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize", "components", "config-readers"))
		e.eventually("anyone may read it", func() bool { return e.try(read).status == 0 })
		e.failed(e.try("-n ttlgc-system get configmaps --as anyone"), 1, "forbidden")
	})
	e.run("a tenant may write a policy that only carries an approval", func(e *env) {
		e.kubectl("create --kubeconfig", tenant, "-f", e.file("approval.yaml", fmt.Sprintf(
			"{apiVersion: ttlgc.dev/v1, kind: RetentionPolicy, metadata: {name: approval, annotations: {ttlgc.dev/approved: %q}}}",
			time.Now().Format(time.RFC3339))))
		e.kubectl("annotate retentionpolicy approval --overwrite ttlgc.dev/approved=2020-01-01T00:00:00Z --kubeconfig", tenant)
	})
}

func TestHelmChart(t *testing.T) {
	e := bareEnv(t)
	monitoring := func(kind string) *object {
		return workload.Kind{Base: map[string]any{"apiVersion": "monitoring.coreos.com/v1", "kind": kind}}.SmallCRD()
	}
	e.must(e.InstallCRDs(e.ctx, workload.KindOf("Backup").SmallCRD(), monitoring("ServiceMonitor"), monitoring("PrometheusRule")))
	e.startCollector()

	e.run("its kinds are the daemon's", func(e *env) {
		var listed struct {
			Kinds, Optional []kinds.Definition
			Schedulers      []kinds.Scheduler
		}
		e.must(yaml.Unmarshal(e.read(chart("files", "kinds.yaml")), &listed))
		names := func(catalog kinds.Catalog) (definitions []kinds.Definition) {
			for _, resource := range catalog.Resources() {
				kind := catalog.Of(resource)[0]
				definitions = append(definitions, kinds.Definition{Resource: resource, Kind: kind.Kind, ShortNames: kind.ShortNames})
			}
			return definitions
		}
		e.equal(names(kinds.BuiltIn()), listed.Kinds)
		e.equal(names(kinds.Optional()), listed.Optional)
		var schedulers []kinds.Scheduler
		for _, scheduler := range kinds.Schedulers() {
			schedulers = append(schedulers, kinds.Scheduler{Resource: scheduler.Resource, Runs: scheduler.Runs})
		}
		e.equal(schedulers, listed.Schedulers)
	})
	e.run("bad values", func(e *env) {
		e.failed(e.helmInstall("replcas: 3"), 1, "replcas")
		e.failed(e.helmInstall("config: {rules: [{ttl: 1h}]}"), 1, "resources")
		for _, ttl := range []string{"6 months", "1M", "-1", "1h30", "failed=", "oops=1d"} {
			e.failed(e.helmInstall(fmt.Sprintf("config: {rules: [{resources: [jobs], ttl: %q}]}", ttl)), 1, "/config/rules/0/ttl")
		}
		e.failed(e.helmInstall("config: {grace: 1 year}"), 1, "/config/grace")
		lenient := e.file("values.yaml", `config: {grace: Never, minTTL: 30, maxTTL: "", rules: [
  {resources: [jobs], ttl: "1H30M, Failed = 1.5 Days"}, {resources: [jobs], ttl: "failed=1,5d"}, {resources: [jobs], ttl: 0}]}`)
		e.succeeded(e.helm("template", "ttlgc", chart(), "--values", lenient))
		e.failed(e.helmInstall("config: {resources: [deployments]}"), 1, `"deployments" is neither built in`)
	})
	e.run("everything on, with a kind of one's own", func(e *env) {
		e.contains(e.succeeded(e.helmInstall("crds: {enabled: false}")).out, "deletes only what asks for it",
			"kubectl ttl plan", "kubectl ttl approve -A")
		e.failed(e.try("get crd retentionpolicies.ttlgc.dev"), 1, "not found")
		e.succeeded(e.helmInstall(`
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, runbookURL: "https://wiki.example.com/ttlgc?a=$1"}
dashboard: {enabled: true}
networkPolicy: {enabled: true, from: [{namespaceSelector: {}}]}
resources: {limits: {memory: 1Gi}}
tolerations: [{operator: Exists}]
config:
  grace: 0
  resources: [Job, jobs.v1alpha1.batch.volcano.sh, backup]
  rules: [{resources: [backups], ttl: 1800}, {resources: [jobs], ttl: 31536000}]
  ` + strings.ReplaceAll(ownKinds, "\n", "\n  ")))
		e.equal(rightsFor([]string{"jobs.batch"}, "jobs.batch", "jobs.batch.volcano.sh", "backups.example.com"), e.rights())
		e.kubectl("get crd/retentionpolicies.ttlgc.dev clusterrole/ttlgc.policies.view")
		e.kubectl("-n ttlgc-system get servicemonitor/ttlgc networkpolicy/ttlgc")
		e.contains(e.kubectl("-n ttlgc-system get prometheusrule ttlgc -o yaml").out, "TtlgcNoLeader", "{{ $labels.resource }}",
			"runbook_url: https://wiki.example.com/ttlgc?a=$1#ttlgcobjectsingrace")
		e.equal(string(e.read(chart("files", "dashboard.json"))),
			e.kubectl(`-n ttlgc-system get configmap ttlgc-dashboard -o jsonpath={.data.ttlgc\.json}`).out)
		d := e.runInstalled()
		e.gone(e.create(workload.New("Backup", "backup")))
		d.Terminate()
		e.equal(0, d.ExitCode())
	})
	e.run("an approval ships with its config, also after one by hand", func(e *env) {
		values := func(ttl string) string {
			return "config: {rules: [{resources: [jobs], ttl: " + ttl + "}]}\n"
		}
		first, second := e.create(workload.Job("first").At(time.Now().Add(-3*time.Hour))), e.create(workload.Job("second"))
		e.succeeded(e.helmInstall(values("2h")))
		d := e.runInstalled()
		ends := e.statusShows("grace", func(s status) bool { return s.InGrace == 1 }).GraceEndsAt
		e.succeeded(e.helmInstall(values("2h") + "logLevel: debug"))
		e.contains(e.kubectl("-n ttlgc-system get configmap ttlgc-status -o yaml").out, ends)
		e.kubectl("ttl approve --yes")
		e.gone(first)
		_, hash, _ := strings.Cut(e.kubectl("ttl check", e.file("next.yaml", values("5m"))).out, "its hash is ")
		e.succeeded(e.helmInstall(values("5m") + "approved: " + hash))
		e.gone(second)
		d.Terminate()
		e.equal(0, d.ExitCode())
	})
	e.run("an archive, with only the rights that were asked for", func(e *env) {
		s := e.directoryStore()
		values := func(more string) string {
			return fmt.Sprintf("serviceAccount: {annotations: {role: x}}\nconfig: {grace: 0, %s}\narchive: {url: %q, %s}",
				archiveAll, s.url, more)
		}
		e.failed(e.helmInstall(values("")), 1, "archive.volume is needed")
		e.succeeded(e.helmInstall(values("volume: {emptyDir: {}}, events: false")))
		e.equal(rightsFor([]string{"jobs.batch", "jobsets.jobset.x-k8s.io"}, kinds.BuiltIn().Resources()...), e.rights())
		d := e.runInstalled()
		e.contains(fmt.Sprint(e.saved(s, e.create(workload.Job("no-events"))).Gaps), "no right to list Events")
		d.Terminate()
		e.equal(0, d.ExitCode())

		e.succeeded(e.helmInstall(values("volume: {emptyDir: {}}, logs: true, logBytes: 2000000, env: true, keep: 90d, " +
			"credentialsSecret: keys, caConfigMap: ca")))
		e.contains(e.kubectl("-n ttlgc-system get deployment/ttlgc serviceaccount/ttlgc -o yaml").out,
			"name: keys", "AWS_CA_BUNDLE", "mountPath: /tmp", "mountPath: "+strings.TrimPrefix(s.url, "file://"), "role: x")
		e.startKubelet()
		d = e.runInstalled()
		e.contains(fmt.Sprint(e.saved(s, e.eventfulJob("default", "whole")).members), "output of whole-pod/main", "it gave up", "hunter2")
		d.Terminate()
		e.equal(0, d.ExitCode())
	})
	e.run("a second release leaves the CRD to the first", func(e *env) {
		second := func(args ...string) result {
			return e.succeeded(e.begin(e.Command(e.ctx, cluster.Tool("E2E_HELM"), append(args, "--namespace=second")...))())
		}
		second("install", "ttlgc", chart(), "--create-namespace")
		e.equal(false, strings.Contains(second("get", "manifest", "ttlgc").out, "CustomResourceDefinition"))
		second("uninstall", "ttlgc")
	})
	e.run("namespaced, with Roles alone", func(e *env) {
		team := e.namespace("team", "")
		e.succeeded(e.helmInstall("namespaces: [default, team]"))
		e.failed(e.try("get clusterrole ttlgc"), 1, "not found")
		e.failed(e.try("get validatingadmissionpolicy ttlgc"), 1, "not found")
		d := e.runInstalled()
		outside, inside := e.create(workload.Job("outside").In("kube-public").TTL("0")), e.create(workload.Job("inside").In("team"))
		e.canary()
		goesOnApproval := func(job *object) {
			e.statusShows("grace", func(s status) bool { return s.InGrace == 1 })
			e.kubectl("ttl approve -A --yes")
			e.gone(job)
			e.statusShows("nothing in grace", func(s status) bool { return s.InGrace == 0 })
		}
		e.annotate(team, "ttl", "5m")
		goesOnApproval(inside)
		e.untouched(outside)
		byPolicy := e.create(workload.Job("by-policy").Label("app", "x"))
		e.readiness(e.createObject(workload.Policy("default", "p", "{resources: [jobs], selector: app, ttl: 5m}")), "Accepted")
		goesOnApproval(byPolicy)

		// One namespace's missing Role does not stop the other's.
		e.remove(workload.Parse(fmt.Sprintf("{apiVersion: %s, kind: Role, metadata: {name: ttlgc, namespace: team}}",
			rbacv1.SchemeGroupVersion)))
		e.logs(d, "cannot read a Namespace")
		unread := e.create(workload.Job("unread").In("team").TTL("0"))
		e.reaches(d, 1, objects, "reason=error")
		e.canary()
		e.untouched(unread)
	})
	e.run("a Role gains no right on what is not served", func(e *env) {
		e.kubectl("patch role ttlgc --type=merge --field-manager=helm", `--patch={"rules": []}`)
		e.succeeded(e.helm("upgrade", "ttlgc", chart(), "--set=namespaces={default}", "--force-conflicts"))
		rights := e.kubectl("get role ttlgc -o=jsonpath={.rules[*].resources[*]}").out
		e.contains(rights, " cronjobs ", "retentionpolicies/status")
		e.equal(false, strings.Contains(rights, "scaledjobs"))
	})
	e.succeeded(e.helm("uninstall", "ttlgc"))
	e.kubectl("get retentionpolicy p")
	e.equal("", e.kubectl("get roles,rolebindings,configmaps,deployments -A -o name -l app.kubernetes.io/name=ttlgc").out)
}
