package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// image writes an OCI layout to out/image, and pushes it if push names a destination.
func (b builder) image(ctx context.Context, platforms []platform, out, push string) error {
	var destination name.Reference
	if push != "" { // checked first, since compiling takes minutes
		var err error
		if destination, err = name.ParseReference(push, name.WithDefaultTag(b.version), name.WithDefaultRegistry("")); err != nil {
			return err
		}
		if destination.Context().RegistryStr() == "" || !strings.Contains(push, "/") {
			return fmt.Errorf("%q names no registry: write it as registry.example.com/ttlgc", push)
		}
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, target := range platforms {
		image, err := b.platformImage(ctx, target)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: target.os, Architecture: target.arch}},
		})
	}
	folder := filepath.Join(out, "image")
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	// A layout's index.json is a list of tagged images. Tools refuse one that lists the platforms themselves.
	tagged := mutate.AppendManifests(mutate.IndexMediaType(empty.Index, types.OCIImageIndex), mutate.IndexAddendum{
		Add: index, Descriptor: v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": b.version}},
	})
	if _, err := layout.Write(folder, tagged); err != nil {
		return err
	}
	fmt.Println("wrote the OCI layout", folder)
	if destination == nil {
		return nil
	}
	credentials := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	if err := remote.WriteIndex(destination, index, remote.WithContext(ctx), credentials); err != nil {
		return fmt.Errorf("pushing %s: %w", destination.Name(), err)
	}
	digest, err := index.Digest()
	fmt.Println("pushed", destination.Name(), "with the digest", digest)
	return err
}

// platformImage holds the daemon and a folder for its scratch files, which any user may write, since OpenShift assigns one.
// All else is root's. The cluster's CA comes with the ServiceAccount, and the public ones are compiled in.
func (b builder) platformImage(ctx context.Context, target platform) (v1.Image, error) {
	daemon, err := b.compile(ctx, "ttlgc", target)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	if err := writeTar(&content, []file{{"tmp/", 0o1777, nil}, {"ttlgc", 0o755, daemon}}); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
		&v1.ConfigFile{
			OS: target.os, Architecture: target.arch, RootFS: v1.RootFS{Type: "layers"},
			Config: v1.Config{
				Entrypoint: []string{"/ttlgc"},
				User:       "65532:65532",
				Labels:     map[string]string{"org.opencontainers.image.title": "ttlgc", "org.opencontainers.image.version": b.version},
			},
		})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
