package install

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

func TestPlainManifests(t *testing.T) {
	e := harness.Bare(t)
	e.Controllers = []string{"clusterrole-aggregation"}
	e.StartKubeGC()
	e.Equal("", e.Kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize")).ErrOut)
	e.Equal(harness.RightsFor([]string{"jobs.batch", "jobsets.jobset.x-k8s.io"}, kinds.BuiltIn().Resources()...), harness.Rights(e))
	e.Kubectl("-n ttlgc-system get service/ttlgc pdb/ttlgc")
	e.Try("get crd retentionpolicies.ttlgc.dev").Fails(1, "not found")
	e.Contains(e.Kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize", "components", "policies")).Out,
		"retentionpolicies.ttlgc.dev created", "ttlgc.policies.edit created")
	e.Contains(e.Kubectl("get crd retentionpolicies.ttlgc.dev -o yaml").Out,
		"kustomize.toolkit.fluxcd.io/prune: disabled", "argocd.argoproj.io/sync-options: Prune=false,Delete=false")

	// The Namespace enforces the restricted level, which the second Pod proves.
	deployment, pods := e.Installed(), e.Typed.CoreV1().Pods(cluster.HomeNamespace)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "ttlgc-"}, Spec: deployment.Spec.Template.Spec}
	_, err := pods.Create(e.Ctx, pod, metav1.CreateOptions{})
	e.Must(err)
	pod.Spec.SecurityContext = nil
	_, err = pods.Create(e.Ctx, pod, metav1.CreateOptions{})
	e.Contains(fmt.Sprint(err), "violates PodSecurity")

	unasked := e.Create(workload.Job("does-not-ask"))
	e.RunInstalled()
	e.Spared(unasked)

	tenant, err := e.Cluster.AddTenant(e.Ctx, "default")
	e.Must(err)
	e.Run("a tenant is told what to ask for", func() {
		refused := e.Try("ttl list --kubeconfig", tenant)
		refused.Fails(1, "administrator", "configReaders")
		command := regexp.MustCompile("`kubectl (.* create rolebinding .*)`").FindStringSubmatch(refused.ErrOut)
		if command == nil {
			e.T.Fatalf("no command in:\n%s", refused.ErrOut)
		}
		e.Kubectl(strings.ReplaceAll(command[1], "'", ""))
		e.Eventually("the tenant may list", func() bool { return e.Try("ttl list --kubeconfig", tenant).Status == 0 })
	})
	e.Run("a component lets everyone read the config", func() {
		const read = "-n ttlgc-system get configmap ttlgc --as anyone"
		e.Try(read).Fails(1, "forbidden")
		e.Kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize", "components", "config-readers"))
		e.Eventually("anyone may read it", func() bool { return e.Try(read).Status == 0 })
		e.Try("-n ttlgc-system get configmaps --as anyone").Fails(1, "forbidden")
	})
	e.Run("a tenant may write a policy that only carries an approval", func() {
		e.Kubectl("create --kubeconfig", tenant, "-f", e.File("approval.yaml", fmt.Sprintf(
			"apiVersion: ttlgc.dev/v1\nkind: RetentionPolicy\nmetadata: {name: approval, annotations: {ttlgc.dev/approved: %q}}",
			time.Now().Format(time.RFC3339))))
		e.Kubectl("annotate retentionpolicy approval --overwrite ttlgc.dev/approved=2020-01-01T00:00:00Z --kubeconfig", tenant)
	})
}

func TestHelmChart(t *testing.T) {
	e := harness.Bare(t)
	monitoring := func(kind string) *cluster.Object {
		return workload.Kind{Base: map[string]any{"apiVersion": "monitoring.coreos.com/v1", "kind": kind}}.SmallCRD()
	}
	e.InstallCRDs(workload.KindOf("Backup").SmallCRD(), monitoring("ServiceMonitor"), monitoring("PrometheusRule"))
	e.StartKubeGC()

	e.Run("bad values", func() {
		e.HelmInstall("archive: null").Fails(1, "archive is blank")
		e.HelmInstall("archive: {events: null}").Fails(1, "events")
		e.HelmInstall("replcas: 3").Fails(1, "replcas")
		e.HelmInstall("config: {rules: [{ttl: 1h}]}").Fails(1, "resources")
		for _, ttl := range []string{"6 months", "1M", "-1", "1h30", "failed=", "oops=1d"} {
			e.HelmInstall(fmt.Sprintf("config: {rules: [{resources: [jobs], ttl: %q}]}", ttl)).Fails(1, "/config/rules/0/ttl")
		}
		e.HelmInstall("config: {grace: 1 year}").Fails(1, "/config/grace")
		lenient := e.File("values.yaml", `config: {grace: Never, minTTL: 30, maxTTL: "", rules: [
  {resources: [jobs], ttl: "1H30M, Failed = 1.5 Days"}, {resources: [jobs], ttl: "failed=1,5d"}, {resources: [jobs], ttl: 0}]}`)
		e.Helm("template", "ttlgc", harness.Chart(), "--values", lenient).Succeeds()
		e.HelmInstall("config: {resources: [deployments]}").Fails(1, `"deployments" is neither built in`)
	})
	e.Run("everything on, with a kind of one's own", func() {
		e.Contains(e.HelmInstall("crds: {enabled: false}").Succeeds().Out, "deletes only what asks for it",
			"kubectl ttl plan", "kubectl ttl approve -A")
		e.Try("get crd retentionpolicies.ttlgc.dev").Fails(1, "not found")
		e.HelmInstall(`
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
  ` + strings.ReplaceAll(harness.OwnKinds, "\n", "\n  ")).Succeeds()
		e.Equal(harness.RightsFor([]string{"jobs.batch"}, "jobs.batch", "jobs.batch.volcano.sh", "backups.example.com"), harness.Rights(e))
		e.Kubectl("get crd/retentionpolicies.ttlgc.dev clusterrole/ttlgc.policies.view")
		e.Kubectl("-n ttlgc-system get servicemonitor/ttlgc networkpolicy/ttlgc")
		e.Contains(e.Kubectl("-n ttlgc-system get prometheusrule ttlgc -o yaml").Out, "TtlgcNoLeader", "{{ $labels.resource }}",
			"runbook_url: https://wiki.example.com/ttlgc?a=$1#ttlgcobjectsingrace")
		e.Equal(string(e.Read(harness.Chart("files", "dashboard.json"))),
			e.Kubectl(`-n ttlgc-system get configmap ttlgc-dashboard -o jsonpath={.data.ttlgc\.json}`).Out)
		d := e.RunInstalled()
		e.Gone(e.Create(workload.New("Backup", "backup")))
		d.Terminate()
		e.Equal(0, d.ExitCode())
	})
	e.Run("an approval ships with its config, also after one by hand", func() {
		values := func(ttl string) string {
			return "config: {rules: [{resources: [jobs], ttl: " + ttl + "}]}\n"
		}
		first, second := e.Create(workload.Job("first").At(time.Now().Add(-3*time.Hour))), e.Create(workload.Job("second"))
		e.HelmInstall(values("2h")).Succeeds()
		d := e.RunInstalled()
		ends := e.StatusShows("grace", func(s harness.Status) bool { return s.InGrace == 1 }).GraceEndsAt
		e.HelmInstall(values("2h") + "logLevel: debug").Succeeds()
		e.Contains(e.Kubectl("-n ttlgc-system get configmap ttlgc-status -o yaml").Out, ends)
		e.Kubectl("ttl approve --yes")
		e.Gone(first)
		_, hash, _ := strings.Cut(e.Kubectl("ttl check", e.File("next.yaml", values("5m"))).Out, "its hash is ")
		e.HelmInstall(values("5m") + "approved: " + hash).Succeeds()
		e.Gone(second)
		d.Terminate()
		e.Equal(0, d.ExitCode())
	})
	e.Run("an archive, with only the rights that were asked for", func() {
		s := harness.DirectoryStore(e)
		values := func(more string) string {
			return fmt.Sprintf("serviceAccount: {annotations: {role: x}}\nconfig: {grace: 0, %s}\narchive: {url: %q, %s}",
				harness.ArchiveAll, s.URL, more)
		}
		e.HelmInstall(values("logs: false")).Fails(1, "archive.volume is needed")
		e.HelmInstall(values("volume: {emptyDir: {}}, logs: false, events: false")).Succeeds()
		e.Equal(harness.RightsFor([]string{"jobs.batch", "jobsets.jobset.x-k8s.io"}, kinds.BuiltIn().Resources()...), harness.Rights(e))
		d := e.RunInstalled()
		e.Contains(fmt.Sprint(s.Saved(e.Create(workload.Job("no-events"))).Gaps), "no right to list Events")
		d.Terminate()
		e.Equal(0, d.ExitCode())

		e.HelmInstall(values("volume: {emptyDir: {}}, logs: true, logBytes: 2000000, env: true, keep: 90d, " +
			"credentialsSecret: keys, caConfigMap: ca, mask: ['first l[a-z]{1,3}']")).Succeeds()
		e.Contains(e.Kubectl("-n ttlgc-system get deployment/ttlgc serviceaccount/ttlgc -o yaml").Out,
			"name: keys", "AWS_CA_BUNDLE", "mountPath: "+strings.TrimPrefix(s.URL, "file://"), "role: x")
		harness.StartKubelet(e)
		d = e.RunInstalled()
		record := s.Saved(harness.EventfulJob(e, "default", "whole"))
		e.Contains(fmt.Sprint(record.Members), "(masked)\noutput of whole-pod/main", "it gave up")
		args, _ := harness.CommandLine(e.Installed())
		e.Contains(fmt.Sprint(args), "--archive-env")
		testAnArchiveFallsOutOfUse(e, d)
		d.Terminate()
		e.Equal(0, d.ExitCode())
		e.Remove(harness.ConfigMap()) // It has been edited behind Helm's back, so the next upgrade would conflict.
	})
	e.Run("a second release leaves the CRD to the first", func() {
		second := func(args ...string) harness.Result {
			return e.Exec(e.Cluster.Command(e.Ctx, cluster.Tool("E2E_HELM"), append(args, "--namespace=second")...)).Succeeds()
		}
		second("install", "ttlgc", harness.Chart(), "--create-namespace")
		e.Equal(false, strings.Contains(second("get", "manifest", "ttlgc").Out, "CustomResourceDefinition"))
		second("uninstall", "ttlgc")
	})
	e.Run("namespaced, with Roles alone", func() {
		team := e.Namespace("team", "")
		e.HelmInstall("namespaces: [default, team]").Succeeds()
		e.Try("get clusterrole ttlgc").Fails(1, "not found")
		e.Try("get validatingadmissionpolicy ttlgc").Fails(1, "not found")
		d := e.RunInstalled()
		outside, inside := e.Create(workload.Job("outside").In("kube-public").TTL("0")), e.Create(workload.Job("inside").In("team"))
		e.Canary("Job")
		goesOnApproval := func(job *cluster.Object) {
			e.StatusShows("grace", func(s harness.Status) bool { return s.InGrace == 1 })
			e.Kubectl("ttl approve -A --yes")
			e.Gone(job)
			e.StatusShows("nothing in grace", func(s harness.Status) bool { return s.InGrace == 0 })
		}
		e.Annotate(team, "ttl", "5m")
		goesOnApproval(inside)
		e.Untouched(outside)
		byPolicy := e.Create(workload.Job("by-policy").Label("app", "x"))
		e.Readiness(e.CreateObject(workload.Policy("default", "p", "{resources: [jobs], selector: app, ttl: 5m}")), "Accepted")
		goesOnApproval(byPolicy)

		// One namespace's missing Role does not stop the other's.
		e.Remove(workload.Parse(fmt.Sprintf("{apiVersion: %s, kind: Role, metadata: {name: ttlgc, namespace: team}}",
			rbacv1.SchemeGroupVersion)))
		d.Logs("cannot read a Namespace")
		unread := e.Create(workload.Job("unread").In("team").TTL("0"))
		d.Reaches(1, harness.Objects, "reason=error")
		e.Spared(unread)
	})
	e.Helm("uninstall", "ttlgc").Succeeds()
	e.Kubectl("get retentionpolicy p")
	e.Equal("", e.Kubectl("get roles,rolebindings,configmaps,deployments -A -o name -l app.kubernetes.io/name=ttlgc").Out)
}
