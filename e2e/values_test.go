package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
)

func TestChartValues(t *testing.T) {
	e := bareEnv(t)
	e.run("configReaders", func(e *env) {
		const read = "-n ttlgc-system get configmap ttlgc --as someone --as-group "
		refused := func(group string) {
			e.eventually(group+" is refused", func() bool { return strings.Contains(e.try(read+group).errOut, "forbidden") })
		}
		const everyone, advice = "system:authenticated", "configReaders"
		e.equal(false, strings.Contains(e.succeeded(e.helm("template", "ttlgc", chart())).out, everyone))
		e.equal(false, strings.Contains(e.succeeded(e.helmInstall("configReaders: null")).out, advice))
		e.kubectl(read + "others")

		// GKE shows in the server's version, and in API groups of its own.
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path == "/version" {
				fmt.Fprint(w, `{"major": "1", "minor": "34", "gitVersion": "v1.34.1-gke.100"}`)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		asGKE, err := e.WriteKubeconfig(e.proxy.Route(e.Admin))
		e.must(err)
		e.contains(e.succeeded(e.helm("upgrade", "ttlgc", chart(), "--reset-values", "--kubeconfig", asGKE)).out, advice)
		refused("others")
		ofGKE := workload.Kind{Base: map[string]any{"apiVersion": "networking.gke.io/v1", "kind": "Network"}}.SmallCRD()
		e.must(e.InstallCRDs(e.ctx, ofGKE))
		e.contains(e.succeeded(e.helmInstall("{}")).out, advice)
		e.contains(e.succeeded(e.helmInstall("configReaders: [{kind: Group, name: '"+everyone+"'}]")).out, "every Google account")
		e.succeeded(e.helmInstall("configReaders: [{kind: Group, name: developers}]"))
		refused("others")
		e.kubectl(read + "developers")
		e.succeeded(e.helmInstall("configReaders: []"))
		refused("developers")
		e.succeeded(e.helm("upgrade", "ttlgc", chart(), "--reuse-values"))
		e.failed(e.try("-n ttlgc-system get rolebinding ttlgc-config-reader"), 1, "not found")
	})
	e.run("the notes say what waits, and what is missing", func(e *env) {
		notes := func(values string) string { return e.succeeded(e.helmInstall(values)).out }
		const rules = "rules: [{resources: [jobs], ttl: 1h}]"
		e.contains(notes("config: {"+rules+"}"), "WAIT 24h", "kubectl ttl status", "kubectl ttl approve -A")
		e.contains(notes("config: {grace: never, "+rules+"}"), "WAIT FOR YOUR APPROVAL")
		e.contains(notes("{admission: {enabled: false}, config: {grace: 0, "+rules+"}}"), "Grace is off", "Admission is off")
	})
	e.run("the daemon hears of omitRights, and admission of excludeNamespaces", func(e *env) {
		e.succeeded(e.helmInstall("{omitRights: [cronjobs.batch, scaledjobs.keda.sh], config: {excludeNamespaces: [x, 'kube-*']}}"))
		args, _ := commandLine(e.installed())
		e.contains(fmt.Sprint(args), "--omit-rights=cronjobs.batch,scaledjobs.keda.sh")
		held := workload.Job("held").Annotate(marks.HoldUntilAnnotation, "2999-01-01")
		inside, excluded := e.create(held), e.create(held.In("kube-public"))
		e.eventually("only the daemon's own is kept", func() bool {
			return e.refuses(cronJobController, inside) && !e.refuses(cronJobController, excluded)
		})
	})
	e.run("the platform chooses the user, and the container's limit the memory", func(e *env) {
		e.succeeded(e.helmInstall("resources: {limits: null}"))
		deployment := e.kubectl("-n ttlgc-system get deployment ttlgc -o yaml").out
		e.contains(deployment, "runAsNonRoot: true")
		for _, absent := range []string{"runAsUser", "runAsGroup", "GOMEMLIMIT"} {
			e.equal(false, strings.Contains(deployment, absent))
		}
	})
	e.run("an optional kind gets rights only where it is named", func(e *env) {
		for config, more := range map[string][]string{
			`rules: [{resources: ["*", sparkapplications], ttl: 1h}]`: nil,
			`rules: [{resources: [Build, br], ttl: 1h}]`:              {"builds.build.openshift.io", "buildruns.shipwright.io"},
			`resources: ["*", sparkapplications.spark.apache.org]`:    {"sparkapplications.spark.apache.org"},
		} {
			e.succeeded(e.helmInstall("config: {" + config + "}"))
			e.equal(rightsFor([]string{"jobs.batch", "jobsets.jobset.x-k8s.io"}, append(kinds.BuiltIn().Resources(), more...)...),
				e.rights())
		}
	})
	e.run("additions reach both Deployments", func(e *env) {
		digest := "sha256:" + strings.Repeat("a", 64)
		e.failed(e.helmInstall("image: {digest: latest}"), 1, "digest")
		e.succeeded(e.helmInstall(`
image: {tag: ignored, digest: "` + digest + `"}
commonLabels: {team: platform, tier: any, app.kubernetes.io/name: ignored}
podLabels: {tier: pod}
extraEnv: [{name: HTTPS_PROXY, value: "http://proxy.example.com"}]
extraVolumes: [{name: token, secret: {secretName: token}}]
extraVolumeMounts: [{name: token, mountPath: /token}]
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}]
dashboard: {enabled: true, labels: {tier: dashboard}, annotations: {grafana_folder: Platform}}
archive: {url: "s3://records", api: {enabled: true}}`))
		for _, name := range []string{"ttlgc", "ttlgc-archive"} {
			deployment, err := e.Typed.AppsV1().Deployments(cluster.HomeNamespace).Get(e.ctx, name, metav1.GetOptions{})
			e.must(err)
			e.checkAdditions(deployment, "ttlgc@"+digest)
		}
		e.contains(e.kubectl("-n ttlgc-system get configmap ttlgc-dashboard -o jsonpath={.metadata}").out,
			`"grafana_folder":"Platform"`, `"tier":"dashboard"`)
		manifest := e.file("manifest.yaml", e.succeeded(e.helm("get", "manifest", "ttlgc")).out)
		labels := strings.Split(e.kubectl("get -o=custom-columns=:.metadata.labels.team --no-headers -f", manifest).out, "\n")
		e.equal([]string{"platform", ""}, slices.Compact(labels))
	})
}

func (e *env) checkAdditions(deployment *appsv1.Deployment, image string) {
	e.t.Helper()
	pod, container := deployment.Spec.Template, deployment.Spec.Template.Spec.Containers[0]
	e.equal(image, container.Image)
	e.equal([]string{deployment.Name, "platform", "pod"},
		[]string{pod.Labels["app.kubernetes.io/name"], pod.Labels["team"], pod.Labels["tier"]})
	e.contains(fmt.Sprint(container.Env, container.VolumeMounts), "http://proxy.example.com", "/token")
	e.equal("token", pod.Spec.Volumes[len(pod.Spec.Volumes)-1].Secret.SecretName)
	e.equal(1, len(pod.Spec.TopologySpreadConstraints))
	e.equal("zone", pod.Spec.TopologySpreadConstraints[0].TopologyKey)
	e.equal(deployment.Spec.Selector, pod.Spec.TopologySpreadConstraints[0].LabelSelector)
}
