// Command release builds the container image and the archives. Run it through make.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// builder compiles the programs of one checkout.
type builder struct{ source, version, scratch, helm, downloadURL string }

type platform struct{ os, arch string }

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var b builder
	flag.StringVar(&b.source, "source", ".", "the repository's root")
	flag.StringVar(&b.version, "version", "devel", "the version to stamp in")
	flag.StringVar(&b.helm, "helm", "helm", "the program that packages the chart")
	flag.StringVar(&b.downloadURL, "download-url", "", "where the archives will be published, for the krew manifest")
	out := flag.String("out", "dist", "the folder to write to")
	list := flag.String("platforms", "", "os/arch pairs, separated by spaces")
	push := flag.String("push", "", "the name to push the image to")
	flag.Parse()

	var platforms []platform
	for pair := range strings.FieldsSeq(*list) {
		system, arch, found := strings.Cut(pair, "/")
		if !found {
			return fmt.Errorf("%q is not os/arch", pair)
		}
		platforms = append(platforms, platform{system, arch})
	}
	if len(platforms) == 0 {
		return errors.New("no platforms to build for")
	}
	if err := os.MkdirAll(*out, 0o755); err != nil {
		return err
	}
	var err error
	if b.scratch, err = os.MkdirTemp("", "ttlgc-release"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	switch flag.Arg(0) {
	case "image":
		return b.image(ctx, platforms, *out, *push)
	case "archives":
		return b.archives(ctx, platforms, *out)
	}
	return errors.New("say what to build: image or archives")
}

// compile returns a static executable.
func (b builder) compile(ctx context.Context, program string, target platform) ([]byte, error) {
	fmt.Printf("building %s for %s/%s\n", program, target.os, target.arch)
	path := filepath.Join(b.scratch, program)
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w -X main.version="+b.version, "-o", path, "./cmd/"+program)
	build.Dir, build.Stderr = b.source, os.Stderr
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+target.os, "GOARCH="+target.arch)
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("building %s: %w", program, err)
	}
	return os.ReadFile(path)
}
