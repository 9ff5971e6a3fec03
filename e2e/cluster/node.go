package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

// NodeName is the real Node's.
const NodeName = "node"

// nodeIP is also the address of the Service kubernetes. The API server listens right there, so Pods reach it without kube-proxy.
const nodeIP = "10.0.0.1"

// systemCgroup holds the kubelet and the runtime, as on any Node. Without it, their many threads would starve the API server,
// which in a real cluster has processors of its own.
const systemCgroup = "/system"

const containerdConfig = `version = 2
cgroup = {path = "` + systemCgroup + `"}
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + pauseImage + `"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = %q, conf_dir = %q}
`

const networkConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.1.0.0/24", "routes": [{"dst": "` + nodeIP + `/32"}]}}]}`

// The kubelet must leave the kernel's settings alone, and neither evict nor remove images because the machine's disk is full.
// How it serves and rotates logs is left at the defaults.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: %q}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
kubeletCgroups: ` + systemCgroup + `
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
maxOpenFiles: %d
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
volumeStatsAggPeriod: 10s
evictionHard: {memory.available: 0%%, nodefs.available: 0%%, nodefs.inodesFree: 0%%, imagefs.available: 0%%, imagefs.inodesFree: 0%%}
imageGCHighThresholdPercent: 100
`

// StartWithNode is Start for a whole cluster: it also has Kubernetes' controllers, the scheduler, and one Node with a real kubelet
// and containerd. It has no DNS, and of the Services only kubernetes and aggregated APIs can be reached.
func StartWithNode(ctx context.Context) (*Cluster, error) {
	if !InSandbox() {
		return nil, errors.New("a real kubelet would change this machine, so it runs only under RunInSandbox")
	}
	c, err := Start(ctx, Options{forNode: true})
	if err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{c.startControlLoops, c.startContainerd, c.importBusybox, c.startRealKubelet} {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

// nodeFlags are those that the API server needs for real Pods.
func (c *Cluster) nodeFlags() []string {
	client := filepath.Join(c.Dir, proxyFile)
	return []string{"--kubelet-client-certificate=" + client, "--kubelet-client-key=" + client,
		"--kubelet-preferred-address-types=InternalIP", "--enable-aggregator-routing"}
}

func (c *Cluster) startControlLoops(context.Context) error {
	c.ControllerFlags = []string{"--use-service-account-credentials", "--root-ca-file=" + filepath.Join(c.Dir, certFile),
		"--flex-volume-plugin-dir=" + filepath.Join(c.Dir, "volume-plugins")}
	_, err := c.StartControllers("*")
	if err == nil {
		_, err = c.Spawn(nil, Tool("E2E_K8S_BIN", "kube-scheduler"), "--kubeconfig="+c.Kubeconfig,
			"--leader-elect=false", "--secure-port=0")
	}
	return err
}

func (c *Cluster) startContainerd(ctx context.Context) error {
	config, networks := filepath.Join(c.Dir, "containerd.toml"), filepath.Join(c.Dir, "networks")
	if err := errors.Join(os.Mkdir(networks, 0o700), os.WriteFile(filepath.Join(networks, "pods.conflist"), []byte(networkConfig), 0o600),
		os.WriteFile(config, fmt.Appendf(nil, containerdConfig, Tool("E2E_CNI_BIN"), networks), 0o600)); err != nil {
		return err
	}
	path := strings.Join([]string{filepath.Dir(Tool("E2E_CONTAINERD")), filepath.Dir(Tool("E2E_RUNC")), os.Getenv("PATH")}, ":")
	containerd, err := c.Spawn([]string{"PATH=" + path}, Tool("E2E_CONTAINERD"), "--config="+config)
	if err != nil {
		return err
	}
	return containerd.Await(ctx, func() bool { return c.Ctr(ctx, "version").Run() == nil })
}

func (c *Cluster) startRealKubelet(ctx context.Context) error {
	var files syscall.Rlimit // The kubelet sets its limit, and may not be allowed to raise it.
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	config := filepath.Join(c.Dir, "kubelet.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, kubeletConfig, filepath.Join(c.Dir, certFile), files.Max), 0o600); err != nil {
		return err
	}
	kubelet, err := c.Spawn(nil, Tool("E2E_K8S_BIN", "kubelet"), "--config="+config, "--kubeconfig="+c.Kubeconfig, "--node-ip="+nodeIP)
	if err != nil {
		return err
	}
	return kubelet.Await(ctx, func() bool {
		var node corev1.Node
		err := c.REST.Get().Resource("nodes").Name(NodeName).Do(ctx).Into(&node)
		return err == nil && len(node.Spec.Taints) == 0 && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	})
}
