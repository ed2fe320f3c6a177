package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// config matches the Dockerfile's. The user is a number, so that a kubelet can tell that it is not root.
var config = v1.Config{
	Entrypoint: []string{"/spotchaos"}, User: "65532:65532", WorkingDir: "/tmp", Env: []string{"HOME=/tmp"},
}

func buildIndex(programs []string) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, program := range programs {
		platform, err := platformOf(program)
		if err != nil {
			return nil, err
		}
		image, err := buildImage(program, platform)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}

func platformOf(program string) (*v1.Platform, error) {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return nil, fmt.Errorf("%s would not run in an empty image: build it with GOOS=linux CGO_ENABLED=0", program)
	}
	return &v1.Platform{OS: "linux", Architecture: settings["GOARCH"]}, nil
}

func buildImage(program string, platform *v1.Platform) (v1.Image, error) {
	files, err := fileSystem(program)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// fileSystem is a tar file with no dates in it, so that one program always gives one digest.
func fileSystem(program string) ([]byte, error) {
	binary, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for _, file := range []struct {
		name    string
		mode    int64
		content []byte
	}{
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, rootCertificates()},
		{"spotchaos", 0o755, binary},
		{"tmp/", 0o1777, nil},
	} {
		if err := archive.WriteHeader(&tar.Header{
			Name: file.name, Mode: file.mode, Size: int64(len(file.content)),
		}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.content); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return files.Bytes(), err
}

// rootCertificates are Mozilla's, for webhooks and probes, and not those that the building machine happens to trust.
func rootCertificates() (certificates []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot hold a constraint, so such a root would be trusted too far.
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}

// writeArchive writes an OCI layout as one tar file, which containerd, Podman and skopeo read.
func writeArchive(path string, tag name.Tag, index v1.ImageIndex) error {
	folder, err := os.MkdirTemp("", "spotchaos-image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	store, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	// A kubelet asks containerd for a short name in this long form.
	longName := strings.Replace(tag.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
	names := map[string]string{"io.containerd.image.name": longName, "org.opencontainers.image.ref.name": tag.TagStr()}
	if err := store.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	return errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), file.Close())
}
