package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// These say where the shipped manifests put ttlgc.
const (
	HomeNamespace = "ttlgc-system"
	ConfigMapFlag = "--config-map=" + HomeNamespace + "/ttlgc"
)

// PagedLists, in the daemon's environment, turns streaming lists off.
const PagedLists = "KUBE_FEATURE_WatchListClient=false"

// Electing returns the arguments of a replica, as the shipped Deployment runs it.
func Electing() []string {
	return []string{ConfigMapFlag, "--leader-elect", "--leader-elect-namespace=" + HomeNamespace}
}

// InstallRBAC creates the shipped Namespace, ServiceAccount, roles and ConfigMap, lets everyone read the config,
// and returns a connection with the daemon's own rights.
func (c *Cluster) InstallRBAC(ctx context.Context) (*rest.Config, error) {
	for _, file := range []string{"namespace.yaml", "ttlgc.yaml", "components/config-readers/config-readers.yaml"} {
		objects, err := DecodeFile(Tool("E2E_ROOT", "deploy", "kustomize", file))
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			if strings.Contains(obj.GetKind(), "Role") ||
				slices.Contains([]string{"Namespace", "ServiceAccount", "ConfigMap"}, obj.GetKind()) {
				if _, err := c.Create(ctx, obj); err != nil {
					return nil, err
				}
			}
		}
	}
	return c.AsServiceAccount(ctx, HomeNamespace, "ttlgc")
}

// AllowArchiving gives the daemon the rights that the chart adds for an archive with logs and Events.
func (c *Cluster) AllowArchiving(ctx context.Context) error {
	return c.REST.Patch(types.JSONPatchType).AbsPath("/apis/rbac.authorization.k8s.io/v1/clusterroles/ttlgc").Body([]byte(`[
		{"op": "add", "path": "/rules/-", "value": {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]}},
		{"op": "add", "path": "/rules/-", "value": {"apiGroups": [""], "resources": ["events"], "verbs": ["list"]}}]`)).
		Do(ctx).Error()
}

// InstallPolicies creates the shipped RetentionPolicy CRD, and the roles that go with it.
func (c *Cluster) InstallPolicies(ctx context.Context) error {
	objects, err := DecodeFile(Tool("E2E_ROOT", "deploy", "kustomize", "components", "policies", "policies.yaml"))
	if err != nil {
		return err
	}
	for _, role := range objects[1:] {
		if _, err := c.Create(ctx, role); err != nil {
			return err
		}
	}
	return c.InstallCRDs(ctx, objects[0])
}

// AddTenant makes a ServiceAccount that has Kubernetes' admin role in one namespace and nothing else, and returns its kubeconfig.
// The controller clusterrole-aggregation must be running.
func (c *Cluster) AddTenant(ctx context.Context, namespace string) (kubeconfig string, err error) {
	objects, err := Decode(fmt.Appendf(nil, `
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: %[1]s, name: tenant}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: tenant}
roleRef: {kind: ClusterRole, name: admin}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: tenant}]`, namespace))
	for _, obj := range objects {
		if err == nil {
			_, err = c.Create(ctx, obj)
		}
	}
	if err != nil {
		return "", err
	}
	connection, err := c.AsServiceAccount(ctx, namespace, "tenant")
	if err == nil {
		kubeconfig, err = c.WriteKubeconfig(connection)
	}
	if err == nil {
		err = c.Kubectl(ctx, "--kubeconfig", kubeconfig, "config", "set-context", "--current", "--namespace", namespace).Run()
	}
	if err != nil {
		return "", err
	}
	return kubeconfig, Poll(ctx, 2*time.Minute, func() bool {
		return c.Kubectl(ctx, "--kubeconfig", kubeconfig, "auth", "can-i", "create", "retentionpolicies.ttlgc.dev").Run() == nil
	})
}

const configHeader = "apiVersion: ttlgc.dev/v1\nkind: Config\n"

// ConfigText puts the required header on the body of a config. It turns grace off unless the body sets it,
// since most tests make objects that finished long ago, and would otherwise wait a day for them.
func ConfigText(body string) string {
	if strings.Contains(body, "grace:") {
		return configHeader + body
	}
	return configHeader + body + "\ngrace: 0\n"
}

// Configure replaces the installed config with ConfigText's.
func (c *Cluster) Configure(ctx context.Context, body string) error {
	return c.install(ctx, ConfigText(body))
}

// ConfigureExactly is Configure with every default as users get it.
func (c *Cluster) ConfigureExactly(ctx context.Context, body string) error {
	return c.install(ctx, configHeader+body)
}

func (c *Cluster) install(ctx context.Context, config string) error {
	patch, err := json.Marshal(map[string]map[string]string{"data": {"config.yaml": config}})
	if err == nil {
		err = c.REST.Patch(types.MergePatchType).Namespace(HomeNamespace).Resource("configmaps").Name("ttlgc").Body(patch).Do(ctx).Error()
	}
	return err
}

// Daemon is a running ttlgc.
type Daemon struct {
	*Process
	URL string
}

// SpawnDaemon starts ttlgc from E2E_BIN, and does not wait for it.
func (c *Cluster) SpawnDaemon(connection *rest.Config, env []string, args ...string) (*Daemon, error) {
	return c.SpawnDaemonAt(Tool("E2E_BIN", "ttlgc"), connection, env, args...)
}

// SpawnDaemonAt is SpawnDaemon for another build.
func (c *Cluster) SpawnDaemonAt(program string, connection *rest.Config, env []string, args ...string) (*Daemon, error) {
	kubeconfig, err := c.WriteKubeconfig(connection)
	if err != nil {
		return nil, err
	}
	address := FreeAddress()
	process, err := c.Spawn(env, program, append([]string{"--kubeconfig=" + kubeconfig, "--listen=" + address}, args...)...)
	return &Daemon{process, "http://" + address}, err
}

// AwaitReady waits for /readyz.
func (d *Daemon) AwaitReady(ctx context.Context) error {
	return d.Await(ctx, func() bool { return Healthy(ctx, d.URL+"/readyz") })
}

// Scrape is one reading of /metrics.
type Scrape map[string]*dto.MetricFamily

// Scrape reads the daemon's metrics.
func (d *Daemon) Scrape(ctx context.Context) (Scrape, error) {
	text, err := Fetch(ctx, d.URL+"/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(text))
}

// Series returns those of a metric that have all the labels, each given as name=value.
func (s Scrape) Series(name string, labels ...string) []*dto.Metric {
	return slices.DeleteFunc(slices.Clone(s[name].GetMetric()), func(series *dto.Metric) bool {
		return slices.ContainsFunc(labels, func(label string) bool {
			return !slices.ContainsFunc(series.GetLabel(), func(pair *dto.LabelPair) bool {
				return pair.GetName()+"="+pair.GetValue() == label
			})
		})
	})
}

// Sum adds up the matching series. A histogram gives its count.
func (s Scrape) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, series := range s.Series(name, labels...) {
		sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
	}
	return sum
}
