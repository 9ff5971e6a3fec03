package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing/fstest"
)

// ShellImage is on the real Node. Its entry point is busybox's `sh -c`, which knows the usual commands.
const ShellImage = "node.test/shell:1"

const pauseImage = "node.test/pause:1"

// Ctr is Command for containerd's client, on the kubelet's containers and images.
func (c *Cluster) Ctr(ctx context.Context, args ...string) *exec.Cmd {
	return c.Command(ctx, filepath.Join(filepath.Dir(Tool("E2E_CONTAINERD")), "ctr"), append([]string{"--namespace=k8s.io"}, args...)...)
}

// ImportLayout gives the real Node the images of an OCI layout, under that repository's name and the layout's own tags.
func (c *Cluster) ImportLayout(ctx context.Context, folder, repository string) error {
	return c.importImages(ctx, os.DirFS(folder), "--base-name="+repository)
}

// importBusybox makes ShellImage and the image of the Pods' sandboxes, in the format of `docker save`.
func (c *Cluster) importBusybox(ctx context.Context) error {
	busybox, err := os.ReadFile(Tool("E2E_BUSYBOX"))
	if err != nil {
		return err
	}
	applets, err := c.Command(ctx, Tool("E2E_BUSYBOX"), "--list").Output()
	if err != nil {
		return err
	}
	root := fstest.MapFS{"bin": {Mode: fs.ModeDir | 0o755}}
	for applet := range bytes.FieldsSeq(applets) {
		root["bin/"+string(applet)] = &fstest.MapFile{Mode: fs.ModeSymlink | 0o777, Data: []byte("busybox")}
	}
	root["bin/busybox"] = &fstest.MapFile{Mode: 0o755, Data: busybox}
	layer, err := tarOf(root)
	if err != nil {
		return err
	}
	config := func(entrypoint string) *fstest.MapFile {
		return &fstest.MapFile{Data: fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Entrypoint": %s},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, entrypoint, sha256.Sum256(layer))}
	}
	return c.importImages(ctx, fstest.MapFS{
		"layer.tar": {Data: layer}, "shell.json": config(`["/bin/sh", "-c"]`), "pause.json": config(`["/bin/sleep", "365d"]`),
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "shell.json", "RepoTags": [%q], "Layers": ["layer.tar"]},
			{"Config": "pause.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, ShellImage, pauseImage)},
	})
}

func (c *Cluster) importImages(ctx context.Context, files fs.FS, flags ...string) error {
	packed, err := tarOf(files)
	if err != nil {
		return err
	}
	command := c.Ctr(ctx, append(append([]string{"images", "import"}, flags...), "-")...)
	command.Stdin = bytes.NewReader(packed)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("importing an image: %w: %s", err, output)
	}
	return nil
}

func tarOf(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	err := errors.Join(writer.AddFS(files), writer.Close())
	return packed.Bytes(), err
}
