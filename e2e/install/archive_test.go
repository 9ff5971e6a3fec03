package install

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

func archiveValues(rule, more string) string {
	return fmt.Sprintf("config: {rules: [{resources: [jobs], %s}]}\narchive: {url: 's3://records', %s}\n", rule, more)
}

func testArchiveRefusals(e *harness.Env) {
	const unused, unstated = "no rule has archive: true", "write archive.logs: true or archive.logs: false"
	e.HelmInstall("archive: {url: 's3://records'}").Fails(1, unused, unstated)
	e.HelmInstall(archiveValues("ttl: 1h, archive: false", "logs: true")).Fails(1, unused)
	e.Try("ttl check", e.File("values.yaml", archiveValues("ttl: 1h", "logs: true"))).Fails(1, "archive.url", unused)
	e.Kubectl("ttl check", e.File("values.yaml", archiveValues("archive: true", "logs: true")))
	e.HelmInstall(archiveValues("archive: true", "logs: null")).Fails(1, unstated)
	e.HelmInstall(archiveValues("archive: true", "logs: true, mask: ['key-(']")).Fails(1, "missing closing )")
	e.HelmInstall(archiveValues("archive: true", "logs: true, mask: ['x*']")).Fails(1, "matches the empty text")

	e.HelmInstall(archiveValues("archive: true", `logs: false, mask: ['"\$(POD_NAMESPACE){1,2}']`)).Succeeds()
	e.Contains(fmt.Sprint(e.Installed().Spec.Template.Spec.Containers[0].Args), `--archive-mask="\$$(POD_NAMESPACE){1,2}`)
}

// testAnArchiveFallsOutOfUse edits the ConfigMap of a running daemon, which gets round the chart.
func testAnArchiveFallsOutOfUse(e *harness.Env, d *harness.Daemon) {
	check := func() harness.Result {
		return e.Try("ttl check", e.File("installed.yaml", e.Kubectl("-n ttlgc-system get configmap/ttlgc deployment/ttlgc -o yaml").Out))
	}
	e.Eventually("it works", func() bool { return e.Try("ttl status").Status == 0 })
	e.Contains(strings.Join(strings.Fields(e.Kubectl("ttl status").Out), " "), `by rule "saved"`, "Logs: yes", "API: not installed")
	check().Succeeds()

	const unused = "no rule has archive: true"
	without := cluster.ConfigText("grace: 0")
	e.Contains(e.Try("ttl plan --config", e.File("config.yaml", without)).ErrOut, unused)
	e.Kubectl("-n ttlgc-system patch configmap ttlgc --field-manager=helm --patch", fmt.Sprintf(`{"data": {"config.yaml": %q}}`, without))
	d.Logs(unused)
	e.Try("ttl status").Fails(2, unused)
	check().Fails(1, "--archive in Deployment ttlgc", unused)
}

func testScratchSpace(e *harness.Env) {
	e.Kubectl("label namespace", cluster.HomeNamespace, "pod-security.kubernetes.io/enforce=restricted")
	install := func(values string) (corev1.PodTemplateSpec, corev1.Container) {
		e.HelmInstall(values).Succeeds()
		template := e.Installed().Spec.Template
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ttlgc"}, Spec: template.Spec}
		_, err := e.Typed.CoreV1().Pods(cluster.HomeNamespace).Create(e.Ctx, pod,
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		e.Must(err)
		return template, template.Spec.Containers[0]
	}
	requested := func(c corev1.Container) string { return c.Resources.Requests.StorageEphemeral().String() }

	pod, daemon := install(archiveValues("archive: true", "logs: true, api: {enabled: true}"))
	e.Equal(0, len(pod.Spec.Volumes))
	e.Equal(false, *daemon.SecurityContext.ReadOnlyRootFilesystem)
	e.Equal("1280Mi", requested(daemon))
	api := e.Kubectl("-n ttlgc-system get deployment ttlgc-archive -o yaml").Out
	e.Contains(api, "readOnlyRootFilesystem: true")
	e.Equal(false, strings.Contains(api, "emptyDir"))

	// A request over the user's own limit would make the Pod invalid.
	_, daemon = install(archiveValues("archive: true", "logs: true") + "resources: {limits: {ephemeral-storage: 1Gi}}")
	e.Equal("0", requested(daemon))

	pod, daemon = install(archiveValues("archive: true", "logs: true, scratchVolume: {emptyDir: {}}"))
	e.Equal(true, *daemon.SecurityContext.ReadOnlyRootFilesystem && pod.Spec.Volumes[0].EmptyDir != nil)
	e.Equal([]corev1.VolumeMount{{Name: pod.Spec.Volumes[0].Name, MountPath: "/tmp"}}, daemon.VolumeMounts)
	e.Equal(pod.Spec.Volumes[0].Name, pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"])

	_, daemon = install("{}")
	e.Equal(true, *daemon.SecurityContext.ReadOnlyRootFilesystem)
	e.Equal("0", requested(daemon))
}
