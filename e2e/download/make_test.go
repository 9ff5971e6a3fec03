//go:build unix

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// hosts holds files by their host and path. It is written out apart from releases.go, in the forms that each project publishes.
type hosts map[string]string

// publish returns the hosts for one architecture. Each program's content is its own name.
func publish(t *testing.T, arch string) hosts {
	t.Helper()
	h := hosts{}
	// add returns the line that sha256sum prints for the file.
	add := func(address, content string) string {
		h[address] = content
		return fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(content)), path.Base(address))
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"} {
		address := "dl.k8s.io/release/v1.34.3/bin/linux/" + arch + "/" + name
		h[address+".sha256"] = add(address, name)[:64]
	}
	helm := "get.helm.sh/helm-v4.2.0-linux-" + arch + ".tar.gz"
	h[helm+".sha256sum"] = add(helm, tarball(t, "linux-"+arch+"/LICENSE", "linux-"+arch+"/helm"))

	dir, name := "github.com/etcd-io/etcd/releases/download/v3.6.17/", "etcd-v3.6.17-linux-"+arch
	h[dir+"SHA256SUMS"] = add(dir+"etcd-v3.6.17-darwin-arm64.zip", "") + add(dir+name+".tar.gz", tarball(t, name+"/etcdctl", name+"/etcd"))

	dir, name = "github.com/prometheus/prometheus/releases/download/v2.34.0/", "prometheus-2.34.0.linux-"+arch
	h[dir+"sha256sums.txt"] = add(dir+"prometheus-2.34.0.linux-386.tar.gz", "") +
		add(dir+name+".tar.gz", tarball(t, name+"/promtool", name+"/prometheus"))

	weed := "github.com/seaweedfs/seaweedfs/releases/download/4.18/linux_" + arch + ".tar.gz"
	h[weed] = tarball(t, "weed")
	h[weed+".md5"] = fmt.Sprintf("%x\n", md5.Sum([]byte(h[weed])))

	dir, name = "github.com/golangci/golangci-lint/releases/download/v2.12.2/", "golangci-lint-2.12.2-linux-"+arch
	h[dir+"golangci-lint-2.12.2-checksums.txt"] = add(dir+name+".tar.gz.sbom.json", "{}") +
		add(dir+name+".tar.gz", tarball(t, name+"/README.md", name+"/golangci-lint"))

	dir = "github.com/opencontainers/runc/releases/download/v1.4.1/"
	h[dir+"runc.sha256sum"] = "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + add(dir+"runc.armel", "") +
		add(dir+"runc."+arch, "runc") + "-----BEGIN PGP SIGNATURE-----\n\nc2lnbmVk\n-----END PGP SIGNATURE-----\n"

	cni := "github.com/containernetworking/plugins/releases/download/v1.3.0/cni-plugins-linux-" + arch + "-v1.3.0.tgz"
	h[cni+".sha256"] = add(cni, tarball(t, "./loopback", "./bridge", "./ptp", "./host-local"))
	return h
}

func tarball(t *testing.T, members ...string) string {
	t.Helper()
	var content bytes.Buffer
	zipped := gzip.NewWriter(&content)
	archive := tar.NewWriter(zipped)
	for _, member := range members {
		must(t, archive.WriteHeader(&tar.Header{Name: member, Mode: 0o755, Size: int64(len(path.Base(member)))}))
		_, err := archive.Write([]byte(path.Base(member)))
		must(t, err)
	}
	must(t, archive.Close())
	must(t, zipped.Close())
	return content.String()
}

func (h hosts) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	content, found := h[strings.TrimPrefix(r.URL.Path, "/mirror/")]
	if !found {
		http.NotFound(w, r)
		return
	}
	if path.Ext(r.URL.Path) == ".tgz" {
		w.Header().Set("Content-Encoding", "gzip") // Some web servers label archives so.
	}
	fmt.Fprint(w, content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// makeTools prepares the real Makefile to fetch the targets into the folder tools, from a mirror.
func makeTools(t *testing.T, mirror http.Handler, tools string, targets ...string) *exec.Cmd {
	t.Helper()
	server := httptest.NewServer(mirror)
	t.Cleanup(server.Close)
	command := exec.Command("make", "-C", "../..",
		"TOOLS="+tools, "CONDA=", "HOST_PLATFORM=linux/amd64", "TOOLS_MIRROR="+server.URL+"/mirror/")
	for _, target := range targets {
		command.Args = append(command.Args, filepath.Join(tools, target))
	}
	// The proxy keeps a request on loopback even if it should miss the mirror.
	command.Env = append(os.Environ(), "MAKEFLAGS=", "GOPROXY=off", "HTTPS_PROXY="+server.URL, "NO_PROXY=", "no_proxy=")
	return command
}

// filesIn lists the files and the empty folders.
func filesIn(t *testing.T, tools string) (names []string) {
	t.Helper()
	must(t, filepath.WalkDir(tools, func(name string, _ os.DirEntry, err error) error {
		if entries, _ := os.ReadDir(name); len(entries) == 0 && name != tools {
			names = append(names, strings.TrimPrefix(name, tools+"/"))
		}
		return err
	}))
	return names
}

func TestEveryToolIsDownloaded(t *testing.T) {
	targets := []string{
		"cni-plugins-1.3.0/lib/cni/ptp", "etcd-3.6.17/etcd", "golangci-lint-2.12.2/bin/golangci-lint", apiServer,
		"kubernetes-helm-4.2.0/bin/helm", "prometheus-2.34.0/bin/prometheus", "runc-1.4.1/bin/runc", "seaweedfs-4.18/bin/weed",
	}
	want := slices.Sorted(slices.Values(append([]string{
		"cni-plugins-1.3.0/lib/cni/host-local", "cni-plugins-1.3.0/lib/cni/loopback", "kubernetes-1.34.3/bin/kube-controller-manager",
		"kubernetes-1.34.3/bin/kube-scheduler", "kubernetes-1.34.3/bin/kubectl", "kubernetes-1.34.3/bin/kubelet",
	}, targets...)))
	for _, arch := range []string{"amd64", "arm64"} {
		t.Run(arch, func(t *testing.T) {
			tools := t.TempDir()
			must(t, os.MkdirAll(filepath.Join(tools, "runc-1.4.1", "conda-meta"), 0o755)) // A failed conda leaves this behind.
			command := makeTools(t, publish(t, arch), tools, targets...)
			command.Args = append(command.Args, "HOST_PLATFORM=linux/"+arch)
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			if got := filesIn(t, tools); !slices.Equal(got, want) {
				t.Fatalf("got the files %q, want %q", got, want)
			}
			for _, name := range want {
				program, err := exec.LookPath(filepath.Join(tools, name))
				must(t, err)
				if content, _ := os.ReadFile(program); string(content) != path.Base(name) {
					t.Errorf("%s holds %q", name, content)
				}
			}
		})
	}
}

const (
	apiServer = "kubernetes-1.34.3/bin/kube-apiserver"
	// lastOfKubernetes comes after the file that make looks for.
	lastOfKubernetes = "dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl"
)

// halfway sends a part of one file, and calls then before it hangs up.
func halfway(h hosts, address string, then func(*http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, address) {
			h.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(h[address])))
		fmt.Fprint(w, h[address][:3])
		w.(http.Flusher).Flush()
		then(r)
	}
}

func TestAFailureNamesItsCauseAndLeavesNothing(t *testing.T) {
	const (
		helm = "get.helm.sh/helm-v4.2.0-linux-amd64.tar.gz"
		weed = "github.com/seaweedfs/seaweedfs/releases/download/4.18/linux_amd64.tar.gz"
	)
	good, noHelm := publish(t, "amd64"), tarball(t, "linux-amd64/LICENSE")
	changed := func(changes hosts, missing ...string) hosts {
		h := maps.Clone(good)
		maps.Copy(h, changes)
		maps.DeleteFunc(h, func(address, _ string) bool { return slices.Contains(missing, address) })
		return h
	}
	for _, test := range []struct {
		name, target string
		mirror       http.Handler
		variable     string
		want         string
	}{
		{"wrong SHA-256", apiServer, changed(hosts{lastOfKubernetes: "other"}), "", "kubectl has the checksum"},
		{"wrong MD5", "seaweedfs-4.18/bin/weed", changed(hosts{weed: tarball(t, "weed", "more")}), "", "tar.gz has the checksum"},
		{"missing file", apiServer, changed(nil, lastOfKubernetes), "", "kubectl: 404 Not Found"},
		{"missing checksum", apiServer, changed(nil, lastOfKubernetes+".sha256"), "", "kubectl.sha256: 404 Not Found"},
		{"empty checksum", apiServer, changed(hosts{lastOfKubernetes + ".sha256": ""}), "", "has no checksum for kubectl"},
		{"login page", apiServer, changed(hosts{lastOfKubernetes + ".sha256": "<html>"}), "", "has no checksum for kubectl"},
		{"cut download", apiServer, halfway(good, lastOfKubernetes, func(*http.Request) {}), "", "kubectl was cut off after 3 bytes"},
		{"other layout", "kubernetes-helm-4.2.0/bin/helm",
			changed(hosts{helm: noHelm, helm + ".sha256sum": fmt.Sprintf("%x", sha256.Sum256([]byte(noHelm)))}),
			"", "it lacks linux-amd64/helm"},
		{"mirror is no URL", apiServer, good, "TOOLS_MIRROR=/srv/mirror", "TOOLS_MIRROR must be a URL"},
		{"other system", apiServer, good, "HOST_PLATFORM=darwin/arm64", "Install micromamba, mamba or conda"},
	} {
		t.Run(test.name, func(t *testing.T) {
			tools := t.TempDir()
			command := makeTools(t, test.mirror, tools, test.target)
			command.Args = append(command.Args, strings.Fields(test.variable)...)
			if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), test.want) {
				t.Errorf("make ended with %v, and should have failed with %q:\n%s", err, test.want, output)
			}
			if left := filesIn(t, tools); len(left) > 0 {
				t.Errorf("it left %q", left)
			}
		})
	}
}

func TestAnInterruptLeavesNothing(t *testing.T) {
	tools, started := t.TempDir(), make(chan int, 1)
	command := makeTools(t, halfway(publish(t, "amd64"), lastOfKubernetes, func(r *http.Request) {
		// Ctrl-C goes to the whole group of processes.
		if err := syscall.Kill(-<-started, syscall.SIGINT); err != nil {
			t.Error(err)
			return
		}
		<-r.Context().Done()
	}), tools, apiServer)
	var output bytes.Buffer
	command.Stdout, command.Stderr, command.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setpgid: true}
	must(t, command.Start())
	started <- command.Process.Pid
	if err := command.Wait(); err == nil || !strings.Contains(output.String(), "interrupt signal received") {
		t.Errorf("make ended with %v, and should have been interrupted:\n%s", err, &output)
	}
	if left := filesIn(t, tools); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}

func TestCondaComesFirstUnlessAMirrorIsNamed(t *testing.T) {
	for variables, want := range map[string]string{
		"CONDA=/my/conda TOOLS_MIRROR=": "'/my/conda' create",
		"CONDA=/my/conda":               "run ./download",
		"TOOLS_MIRROR=":                 "run ./download",
	} {
		command := makeTools(t, hosts{}, t.TempDir(), apiServer)
		command.Args = append(command.Args, strings.Fields("--dry-run "+variables)...)
		if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Errorf("with %s, make ended with %v, and would not run %q:\n%s", variables, err, want, output)
		}
	}
}
