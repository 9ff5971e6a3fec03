package harness

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Chart returns the path of the chart, or of a file in it.
func Chart(elements ...string) string {
	return cluster.Tool("E2E_ROOT", append([]string{"deploy", "helm", "ttlgc"}, elements...)...)
}

// HelmInstall installs or upgrades the chart with those values.
func (e *Env) HelmInstall(values string) Result {
	e.T.Helper()
	return e.Helm("upgrade", "--install", "ttlgc", Chart(), "--create-namespace", "--values", e.File("values.yaml", values))
}

// Helm runs helm on the daemon's namespace.
func (e *Env) Helm(args ...string) Result {
	e.T.Helper()
	return e.Exec(e.Cluster.Command(e.Ctx, cluster.Tool("E2E_HELM"), append(args, "--namespace", cluster.HomeNamespace)...))
}

// Installed returns the Deployment, and switches the Env to its ServiceAccount.
func (e *Env) Installed() *appsv1.Deployment {
	e.T.Helper()
	deployment, err := e.Typed.AppsV1().Deployments(cluster.HomeNamespace).Get(e.Ctx, "ttlgc", metav1.GetOptions{})
	e.Must(err)
	e.AsDaemon, err = e.Cluster.AsServiceAccount(e.Ctx, cluster.HomeNamespace, deployment.Spec.Template.Spec.ServiceAccountName)
	e.Must(err)
	return deployment
}

// CommandLine gives a container's arguments and environment as a kubelet would, but leaves out --listen.
func CommandLine(deployment *appsv1.Deployment) (args, environment []string) {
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

// RunInstalled runs the daemon as the installed Deployment would, with any more variables in its environment, and waits for readiness.
func (e *Env) RunInstalled(more ...string) *Daemon {
	e.T.Helper()
	args, environment := e.installedCommandLine()
	return e.Spawn(append(environment, more...), args...).ready()
}

// RunRelease is RunInstalled for the program of an earlier release.
func (e *Env) RunRelease(program string) *cluster.Daemon {
	e.T.Helper()
	args, environment := e.installedCommandLine()
	d, err := e.Cluster.SpawnDaemonAt(program, e.AsDaemon, environment, args...)
	e.Must(err)
	e.T.Cleanup(d.Kill)
	e.Must(d.AwaitReady(e.Ctx))
	return d
}

func (e *Env) installedCommandLine() (args, environment []string) {
	e.T.Helper()
	args, environment = CommandLine(e.Installed())
	return append(args, "--leader-elect-namespace="+cluster.HomeNamespace), environment
}

// Rights lists what the daemon's ClusterRole allows, as "resource: verbs".
func Rights(e *Env) []string {
	e.T.Helper()
	role, err := e.Typed.RbacV1().ClusterRoles().Get(e.Ctx, "ttlgc", metav1.GetOptions{})
	e.Must(err)
	var rights []string
	for _, rule := range role.Rules {
		for _, resource := range rule.Resources {
			rights = append(rights,
				strings.TrimSuffix(resource+"."+strings.Join(rule.APIGroups, "+"), ".")+": "+strings.Join(rule.Verbs, " "))
		}
	}
	return slices.Sorted(slices.Values(rights))
}

// RightsFor is what Rights must list for a daemon that watches those resources.
func RightsFor(patchable []string, resources ...string) []string {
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

// Admission tells Kubernetes' controllers by these names, and refuses them with these words.
const (
	CronJobController = "system:serviceaccount:kube-system:cronjob-controller"
	TTLController     = "system:serviceaccount:kube-system:ttl-after-finished-controller"
	HoldRefusal       = "ttlgc keeps this Job"
)

// RefusesDeletion asks whether admission would refuse that user the deletion of a Job.
func RefusesDeletion(e *Env, user string, job *cluster.Object) bool {
	e.T.Helper()
	connection := rest.CopyConfig(e.Cluster.Admin)
	connection.Impersonate.UserName = user
	as := cluster.Cluster{Dynamic: dynamic.NewForConfigOrDie(connection)}
	err := as.For(job).Delete(e.Ctx, job.GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil && !strings.Contains(err.Error(), HoldRefusal) {
		e.T.Fatal(err)
	}
	return err != nil
}

// Make runs a target with the developer's own Go set-up. Only this platform is built: each takes minutes.
func Make(e *Env, args ...string) {
	e.T.Helper()
	platform := runtime.GOOS + "/" + runtime.GOARCH
	args = append(args, "-C", cluster.Tool("E2E_ROOT"), "DIST="+e.Cluster.Dir, "DIST_PLATFORMS="+platform, "IMAGE_PLATFORMS="+platform)
	e.Exec(exec.CommandContext(e.Ctx, "make", args...)).Succeeds()
}
