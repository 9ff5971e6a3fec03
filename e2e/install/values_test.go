package install

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
)

func TestChartValues(t *testing.T) {
	e := harness.Bare(t)
	e.Run("configReaders", func() {
		const read = "-n ttlgc-system get configmap ttlgc --as someone --as-group "
		refused := func(group string) {
			e.Eventually(group+" is refused", func() bool { return strings.Contains(e.Try(read+group).ErrOut, "forbidden") })
		}
		const everyone, advice = "system:authenticated", "configReaders"
		e.Equal(false, strings.Contains(e.Helm("template", "ttlgc", harness.Chart()).Succeeds().Out, everyone))
		e.Equal(false, strings.Contains(e.HelmInstall("configReaders: null").Succeeds().Out, advice))
		e.Kubectl(read + "others")

		// GKE shows in the server's version, and in API groups of its own.
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path == "/version" {
				fmt.Fprint(w, `{"major": "1", "minor": "34", "gitVersion": "v1.34.1-gke.100"}`)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		asGKE, err := e.Cluster.WriteKubeconfig(e.Proxy.Route(e.Cluster.Admin))
		e.Must(err)
		e.Contains(e.Helm("upgrade", "ttlgc", harness.Chart(), "--reset-values", "--kubeconfig", asGKE).Succeeds().Out, advice)
		refused("others")
		ofGKE := workload.Kind{Base: map[string]any{"apiVersion": "networking.gke.io/v1", "kind": "Network"}}.SmallCRD()
		e.InstallCRDs(ofGKE)
		e.Contains(e.HelmInstall("{}").Succeeds().Out, advice)
		e.Contains(e.HelmInstall("configReaders: [{kind: Group, name: '"+everyone+"'}]").Succeeds().Out, "every Google account")
		e.HelmInstall("configReaders: [{kind: Group, name: developers}]").Succeeds()
		refused("others")
		e.Kubectl(read + "developers")
		e.HelmInstall("configReaders: []").Succeeds()
		refused("developers")
		e.Helm("upgrade", "ttlgc", harness.Chart(), "--reuse-values").Succeeds()
		e.Try("-n ttlgc-system get rolebinding ttlgc-config-reader").Fails(1, "not found")
	})
	e.Run("the notes say what waits, and what is missing", func() {
		notes := func(values string) string { return e.HelmInstall(values).Succeeds().Out }
		const rules = "rules: [{resources: [jobs], ttl: 1h}]"
		e.Contains(notes("config: {"+rules+"}"), "WAIT 24h", "kubectl ttl status", "kubectl ttl approve -A")
		e.Contains(notes("config: {grace: never, "+rules+"}"), "WAIT FOR YOUR APPROVAL")
		e.Contains(notes("{admission: {enabled: false}, config: {grace: 0, "+rules+"}}"), "Grace is off", "Admission is off")
	})
	e.Run("the daemon hears of omitRights, and admission of excludeNamespaces", func() {
		e.HelmInstall("{omitRights: [cronjobs.batch, scaledjobs.keda.sh], config: {excludeNamespaces: [x, 'kube-*']}}").Succeeds()
		args, _ := harness.CommandLine(e.Installed())
		e.Contains(fmt.Sprint(args), "--omit-rights=cronjobs.batch,scaledjobs.keda.sh")
		held := workload.Job("held").Annotate(marks.HoldUntilAnnotation, "2999-01-01")
		inside, excluded := e.Create(held), e.Create(held.In("kube-public"))
		e.Eventually("only the daemon's own is kept", func() bool {
			return harness.RefusesDeletion(e, harness.CronJobController, inside) &&
				!harness.RefusesDeletion(e, harness.CronJobController, excluded)
		})
	})
	e.Run("the platform chooses the user, and the container's limit the memory", func() {
		e.HelmInstall("resources: {limits: null}").Succeeds()
		deployment := e.Kubectl("-n ttlgc-system get deployment ttlgc -o yaml").Out
		e.Contains(deployment, "runAsNonRoot: true")
		for _, absent := range []string{"runAsUser", "runAsGroup", "GOMEMLIMIT"} {
			e.Equal(false, strings.Contains(deployment, absent))
		}
	})
	e.Run("an optional kind gets rights only where it is named", func() {
		for config, more := range map[string][]string{
			`rules: [{resources: ["*", sparkapplications], ttl: 1h}]`: nil,
			`rules: [{resources: [Build, br], ttl: 1h}]`:              {"builds.build.openshift.io", "buildruns.shipwright.io"},
			`resources: ["*", sparkapplications.spark.apache.org]`:    {"sparkapplications.spark.apache.org"},
		} {
			e.HelmInstall("config: {" + config + "}").Succeeds()
			e.Equal(harness.RightsFor([]string{"jobs.batch", "jobsets.jobset.x-k8s.io"}, append(kinds.BuiltIn().Resources(), more...)...),
				harness.Rights(e))
		}
	})
	e.Run("an archive needs a rule, and a word on logs", func() { testArchiveRefusals(e) })
	e.Run("scratch files block no drain", func() { testScratchSpace(e) })
	e.Run("additions reach both Deployments", func() {
		digest := "sha256:" + strings.Repeat("a", 64)
		e.HelmInstall("image: {digest: latest}").Fails(1, "digest")
		e.HelmInstall(`
image: {tag: ignored, digest: "` + digest + `"}
commonLabels: {team: platform, tier: any, app.kubernetes.io/name: ignored}
podLabels: {tier: pod}
extraEnv: [{name: HTTPS_PROXY, value: "http://proxy.example.com"}]
extraVolumes: [{name: token, secret: {secretName: token}}]
extraVolumeMounts: [{name: token, mountPath: /token}]
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}]
dashboard: {enabled: true, labels: {tier: dashboard}, annotations: {grafana_folder: Platform}}
config: {rules: [{resources: [jobs], archive: true}]}
archive: {url: "s3://records", logs: false, api: {enabled: true}}`).Succeeds()
		for _, name := range []string{"ttlgc", "ttlgc-archive"} {
			deployment, err := e.Typed.AppsV1().Deployments(cluster.HomeNamespace).Get(e.Ctx, name, metav1.GetOptions{})
			e.Must(err)
			checkAdditions(e, deployment, "ttlgc@"+digest)
		}
		e.Contains(e.Kubectl("-n ttlgc-system get configmap ttlgc-dashboard -o jsonpath={.metadata}").Out,
			`"grafana_folder":"Platform"`, `"tier":"dashboard"`)
		manifest := e.File("manifest.yaml", e.Helm("get", "manifest", "ttlgc").Succeeds().Out)
		labels := strings.Split(e.Kubectl("get -o=custom-columns=:.metadata.labels.team --no-headers -f", manifest).Out, "\n")
		e.Equal([]string{"platform", ""}, slices.Compact(labels))
	})
}

func checkAdditions(e *harness.Env, deployment *appsv1.Deployment, image string) {
	e.T.Helper()
	pod, container := deployment.Spec.Template, deployment.Spec.Template.Spec.Containers[0]
	e.Equal(image, container.Image)
	e.Equal([]string{deployment.Name, "platform", "pod"},
		[]string{pod.Labels["app.kubernetes.io/name"], pod.Labels["team"], pod.Labels["tier"]})
	e.Contains(fmt.Sprint(container.Env, container.VolumeMounts), "http://proxy.example.com", "/token")
	e.Equal("token", pod.Spec.Volumes[len(pod.Spec.Volumes)-1].Secret.SecretName)
	e.Equal(1, len(pod.Spec.TopologySpreadConstraints))
	e.Equal("zone", pod.Spec.TopologySpreadConstraints[0].TopologyKey)
	e.Equal(deployment.Spec.Selector, pod.Spec.TopologySpreadConstraints[0].LabelSelector)
}
