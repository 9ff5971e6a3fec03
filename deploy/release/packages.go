package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var semanticVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][-+.0-9A-Za-z]+)?$`)

// packageVersion is the version for Helm and krew, which take only semantic ones.
func (b builder) packageVersion() string {
	if semanticVersion.MatchString(b.version) {
		return strings.TrimPrefix(b.version, "v")
	}
	return "0.0.0-devel"
}

// packageChart returns the chart's archive, which installs the image of the same version.
func (b builder) packageChart(ctx context.Context) (name string, content []byte, err error) {
	helm := exec.CommandContext(ctx, b.helm, "package", filepath.Join(b.source, "deploy", "helm", "ttlgc"),
		"--version", b.packageVersion(), "--app-version", b.version, "--destination", b.scratch)
	helm.Env, helm.Stderr = append(os.Environ(), "KUBECONFIG="+os.DevNull), os.Stderr
	if err := helm.Run(); err != nil {
		return "", nil, fmt.Errorf("packaging the chart: %w", err)
	}
	name = "ttlgc-" + b.packageVersion() + ".tgz"
	content, err = os.ReadFile(filepath.Join(b.scratch, name))
	return name, content, err
}

func (b builder) krewHeader() string {
	return fmt.Sprintf(`apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: ttl
spec:
  version: v%s
  shortDescription: See and change when finished jobs are deleted
  description: |
    Lists and explains what the ttlgc daemon will delete, sets TTLs and holds,
    and shows the record and logs of a job that is gone.
  platforms:
`, b.packageVersion())
}

func (b builder) krewPlatform(target platform, name string, archive []byte, program string) string {
	return fmt.Sprintf(`    - selector:
        matchLabels: {os: %s, arch: %s}
      uri: %q
      sha256: "%x"
      files:
        - {from: %[5]s, to: .}
      bin: %[5]s
`, target.os, target.arch, strings.TrimSuffix(b.downloadURL, "/")+"/"+name, sha256.Sum256(archive), program)
}
