package e2e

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
	"github.com/ttlgc/ttlgc/e2e/workload"
)

type imageConfig struct {
	Entrypoint []string
	User       string
}

// unpackImage extracts the first image of an OCI layout into root.
func (e *env) unpackImage(layout, root string) imageConfig {
	e.t.Helper()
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
	e.must(json.Unmarshal(e.read(filepath.Join(layout, "index.json")), &tags))
	e.equal(1, len(tags.Manifests))
	e.equal("1.2.3", tags.Manifests[0].Annotations["org.opencontainers.image.ref.name"])
	e.must(json.Unmarshal(e.read(blob(tags.Manifests[0])), &index))
	e.must(json.Unmarshal(e.read(blob(index.Manifests[0])), &manifest))
	e.must(json.Unmarshal(e.read(blob(manifest.Config)), &image))
	for _, layer := range manifest.Layers {
		e.must(exec.CommandContext(e.ctx, "tar", "-C", root, "-xzf", blob(layer)).Run())
	}
	return image.Config
}

// With no kubelet here, this is the nearest thing to a Pod: the image's files as the root, which
// its user cannot write to, with the Deployment's arguments and a token at the standard path.
func TestTheImageRunsAsDeployed(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("changing the root and the user needs root")
	}
	e := bareEnv(t)
	e.startCollector()
	e.make("image", "VERSION=1.2.3")
	e.kubectl("apply -k", cluster.Tool("E2E_ROOT", "deploy", "kustomize"))
	deployment := e.installed()

	root := filepath.Join(e.Dir, "root")
	secrets := filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	e.must(os.MkdirAll(secrets, 0o755))
	for name, content := range map[string]string{"token": e.asDaemon.BearerToken, "ca.crt": string(e.Admin.CAData),
		"namespace": deployment.Namespace} {
		e.must(os.WriteFile(filepath.Join(secrets, name), []byte(content), 0o444))
	}
	image := e.unpackImage(filepath.Join(e.Dir, "image"), root)
	e.must(exec.CommandContext(e.ctx, "chmod", "-R", "a=rX", root).Run())
	var user syscall.Credential
	_, err := fmt.Sscanf(image.User, "%d:%d", &user.Uid, &user.Gid)
	e.must(err)
	e.equal(uint32(65532), user.Uid) // runAsNonRoot needs a number

	host, port, err := net.SplitHostPort(strings.TrimPrefix(e.Admin.Host, "https://"))
	e.must(err)
	args, environment := commandLine(deployment)
	address := cluster.FreeAddress()
	command := exec.CommandContext(e.ctx, image.Entrypoint[0], append(args, "--listen="+address)...)
	command.Dir, command.Env = "/", append(environment, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &user, Pdeathsig: syscall.SIGKILL}
	finish := e.begin(command)

	container := deployment.Spec.Template.Spec.Containers[0]
	for _, path := range []string{container.LivenessProbe.HTTPGet.Path, container.ReadinessProbe.HTTPGet.Path} {
		e.eventually(path+" answers", func() bool { return cluster.Healthy(e.ctx, "http://"+address+path) })
	}
	e.gone(e.create(workload.Job("job").TTL("0")))
	e.must(command.Process.Signal(syscall.SIGTERM))
	e.contains(e.succeeded(finish()).errOut, `"msg":"leading"`, `"msg":"deleted"`)
}
