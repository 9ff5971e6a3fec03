package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// ArchiveAPI is a running ttlgc serve-archive.
type ArchiveAPI struct {
	*Process
	Address string
	TLSDir  string // It stands in for the Secret's volume.
}

// Helm runs helm on the release's namespace, and returns what it printed.
func (c *Cluster) Helm(ctx context.Context, args ...string) ([]byte, error) {
	command := c.Command(ctx, Tool("E2E_HELM"), append(args, "--namespace", HomeNamespace)...)
	var complaint strings.Builder
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("helm: %w: %s", err, &complaint)
	}
	return output, nil
}

// InstallArchiveAPI creates the chart's API for the records at a URL, and nothing else of the chart. It then runs it.
func (c *Cluster) InstallArchiveAPI(ctx context.Context, url string) (*ArchiveAPI, error) {
	values := "--set=archive.api.enabled=true,archive.logs=true"
	if strings.HasPrefix(url, "file:") {
		values += ",archive.volume.emptyDir.medium="
	}
	manifests, err := c.Helm(ctx, "template", "ttlgc", Tool("E2E_ROOT", "deploy", "helm", "ttlgc"),
		"--show-only=templates/archive-api.yaml", "--show-only=templates/archive-api-rbac.yaml",
		`--set-json=config.rules=[{"resources": ["jobs"], "archive": true}]`, values, "--set-literal=archive.url="+url)
	if err != nil {
		return nil, err
	}
	objects, err := Decode(manifests)
	for _, obj := range objects {
		if err == nil {
			_, err = c.Create(ctx, obj)
		}
	}
	if err != nil {
		return nil, err
	}
	return c.RunArchiveAPI(ctx)
}

// RunArchiveAPI stands in for the kubelet and the Service of the chart's Deployment ttlgc-archive, which must be there.
// It runs that Deployment's command line under its ServiceAccount, and returns once the API server offers the API.
func (c *Cluster) RunArchiveAPI(ctx context.Context) (*ArchiveAPI, error) {
	var deployment appsv1.Deployment
	err := c.REST.Get().AbsPath("/apis/apps/v1/namespaces", HomeNamespace, "deployments/ttlgc-archive").Do(ctx).Into(&deployment)
	if err != nil {
		return nil, err
	}
	pod, api := deployment.Spec.Template.Spec, &ArchiveAPI{Address: FreeAddress()}
	var secret corev1.Secret
	err = c.REST.Get().Namespace(HomeNamespace).Resource("secrets").Name(pod.Volumes[0].Secret.SecretName).Do(ctx).Into(&secret)
	if err != nil {
		return nil, err
	}
	api.TLSDir, err = os.MkdirTemp(c.Dir, "tls-")
	for name, content := range secret.Data {
		err = errors.Join(err, os.WriteFile(filepath.Join(api.TLSDir, name), content, 0o600))
	}
	connection, connectionErr := c.AsServiceAccount(ctx, HomeNamespace, pod.ServiceAccountName)
	if err = errors.Join(err, connectionErr); err != nil {
		return nil, err
	}
	kubeconfig, err := c.WriteKubeconfig(connection)
	if err != nil {
		return nil, err
	}
	var args []string
	for _, arg := range pod.Containers[0].Args {
		args = append(args,
			strings.NewReplacer("=:8443", "="+api.Address, pod.Containers[0].VolumeMounts[0].MountPath, api.TLSDir).Replace(arg))
	}
	if api.Process, err = c.Spawn(S3Environment(), Tool("E2E_BIN", "ttlgc"), append(args, "--kubeconfig="+kubeconfig)...); err != nil {
		return nil, err
	}
	for target, patch := range map[string]string{
		"service/ttlgc-archive":           `{"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}`,
		"apiservice/v1.archive.ttlgc.dev": `{"spec": {"service": {"port": ` + portOf(api.Address) + `}}}`,
	} {
		if output, err := c.Kubectl(ctx, "patch", "-n", HomeNamespace, target, "--type=merge", "-p", patch).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, output)
		}
	}
	return api, api.Await(ctx, func() bool {
		const anyRecord = "/apis/archive.ttlgc.dev/v1/namespaces/never-was/records/pods_a_20300101T000000Z_a"
		reply, _ := c.REST.Get().AbsPath(anyRecord).MaxRetries(0).DoRaw(ctx)
		return strings.Contains(string(reply), `namespaces \"never-was\" not found`) &&
			c.Kubectl(ctx, "api-resources", "--api-group=archive.ttlgc.dev").Run() == nil
	})
}
