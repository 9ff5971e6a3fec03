package install

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

type imageConfig struct {
	Entrypoint []string
	User       string
}

// unpackImage extracts the first image of an OCI layout into root.
func unpackImage(e *harness.Env, layout, root string) imageConfig {
	e.T.Helper()
	type descriptor struct {
		Digest      string
		Annotations map[string]string
	}
	blob := func(d descriptor) string {
		return filepath.Join(layout, "blobs", strings.Replace(d.Digest, ":", "/", 1))
	}
	var tags, index struct{ Manifests []descriptor }
	var manifest struct {
		Config descriptor
		Layers []descriptor
	}
	var image struct{ Config imageConfig }
	e.Must(json.Unmarshal(e.Read(filepath.Join(layout, "index.json")), &tags))
	e.Equal(1, len(tags.Manifests))
	e.Equal("1.2.3", tags.Manifests[0].Annotations["org.opencontainers.image.ref.name"])
	e.Must(json.Unmarshal(e.Read(blob(tags.Manifests[0])), &index))
	e.Must(json.Unmarshal(e.Read(blob(index.Manifests[0])), &manifest))
	e.Must(json.Unmarshal(e.Read(blob(manifest.Config)), &image))
	for _, layer := range manifest.Layers {
		e.Must(exec.CommandContext(e.Ctx, "tar", "-C", root, "-xzf", blob(layer)).Run())
	}
	return image.Config
}

// With no kubelet here, this is the nearest thing to a Pod: the image's files as the root, which
// its user cannot write to, with the Deployment's arguments and a token at the standard path.
func TestTheImageRunsAsDeployed(t *testing.T) {
	if os.Geteuid() != 0 {
		harness.Skip(t, "changing the root and the user needs root")
	}
	e := harness.Bare(t)
	e.StartKubeGC()
	harness.Make(e, "image", "VERSION=1.2.3")
	e.Kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize"))
	deployment := e.Installed()

	root := filepath.Join(e.Cluster.Dir, "root")
	secrets := filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	e.Must(os.MkdirAll(secrets, 0o755))
	for name, content := range map[string]string{"token": e.AsDaemon.BearerToken, "ca.crt": string(e.Cluster.Admin.CAData),
		"namespace": deployment.Namespace} {
		e.Must(os.WriteFile(filepath.Join(secrets, name), []byte(content), 0o444))
	}
	image := unpackImage(e, filepath.Join(e.Cluster.Dir, "image"), root)
	e.Must(exec.CommandContext(e.Ctx, "chmod", "-R", "a=rX", root).Run())
	var user syscall.Credential
	_, err := fmt.Sscanf(image.User, "%d:%d", &user.Uid, &user.Gid)
	e.Must(err)
	e.Equal(uint32(65532), user.Uid) // runAsNonRoot needs a number.

	host, port, err := net.SplitHostPort(strings.TrimPrefix(e.Cluster.Admin.Host, "https://"))
	e.Must(err)
	args, environment := harness.CommandLine(deployment)
	address := cluster.FreeAddress()
	command := exec.CommandContext(e.Ctx, image.Entrypoint[0], append(args, "--listen="+address)...)
	command.Dir, command.Env = "/", append(environment, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &user, Pdeathsig: syscall.SIGKILL}
	finish := e.Begin(command)

	container := deployment.Spec.Template.Spec.Containers[0]
	for _, path := range []string{container.LivenessProbe.HTTPGet.Path, container.ReadinessProbe.HTTPGet.Path} {
		e.Eventually(path+" answers", func() bool { return cluster.Healthy(e.Ctx, "http://"+address+path) })
	}
	e.Gone(e.Create(workload.Job("job").TTL("0")))
	e.Must(command.Process.Signal(syscall.SIGTERM))
	e.Contains(finish().Succeeds().ErrOut, `"msg":"leading"`, `"msg":"deleted"`)
}
