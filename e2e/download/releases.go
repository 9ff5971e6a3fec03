package main

import (
	"fmt"
	"path"
)

// A file is one download of a project's release.
type file struct {
	address   string // It has no scheme, and begins with the host.
	checksums string // This is the name of the file beside it that has its digest.
	// programs maps a path in the archive to a path in the tool's folder. A file that is no archive has the one key "".
	programs map[string]string
}

// release says what makes up a tool. The names and the tools' folders are those of conda-forge.
func release(tool, version, arch string) ([]file, error) {
	github := func(project, tag, name string) string {
		return path.Join("github.com", project, "releases/download", tag, name)
	}
	switch tool {
	case "kubernetes":
		var files []file
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"} {
			address := path.Join("dl.k8s.io/release", "v"+version, "bin/linux", arch, name)
			files = append(files, file{address, name + ".sha256", map[string]string{"": "bin/" + name}})
		}
		return files, nil
	case "etcd":
		name := "etcd-v" + version + "-linux-" + arch
		return []file{{github("etcd-io/etcd", "v"+version, name+".tar.gz"), "SHA256SUMS", map[string]string{name + "/etcd": "etcd"}}}, nil
	case "kubernetes-helm":
		name := "helm-v" + version + "-linux-" + arch + ".tar.gz"
		return []file{{"get.helm.sh/" + name, name + ".sha256sum", map[string]string{"linux-" + arch + "/helm": "bin/helm"}}}, nil
	case "prometheus":
		name := "prometheus-" + version + ".linux-" + arch
		return []file{{github("prometheus/prometheus", "v"+version, name+".tar.gz"), "sha256sums.txt",
			map[string]string{name + "/prometheus": "bin/prometheus"}}}, nil
	case "seaweedfs":
		name := "linux_" + arch + ".tar.gz"
		return []file{{github("seaweedfs/seaweedfs", version, name), name + ".md5", map[string]string{"weed": "bin/weed"}}}, nil
	case "golangci-lint":
		name := "golangci-lint-" + version + "-linux-" + arch
		return []file{{github("golangci/golangci-lint", "v"+version, name+".tar.gz"), "golangci-lint-" + version + "-checksums.txt",
			map[string]string{name + "/golangci-lint": "bin/golangci-lint"}}}, nil
	case "runc":
		return []file{{github("opencontainers/runc", "v"+version, "runc."+arch), "runc.sha256sum", map[string]string{"": "bin/runc"}}}, nil
	case "cni-plugins":
		name := "cni-plugins-linux-" + arch + "-v" + version + ".tgz"
		return []file{{github("containernetworking/plugins", "v"+version, name), name + ".sha256",
			map[string]string{"ptp": "lib/cni/ptp", "host-local": "lib/cni/host-local", "loopback": "lib/cni/loopback"}}}, nil
	}
	return nil, fmt.Errorf("no release of %q is known", tool)
}
