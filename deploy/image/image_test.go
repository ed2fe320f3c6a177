package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// staticProgram builds a small stand-in for spotchaos.
func staticProgram(t *testing.T) string {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-o", "program", "main.go")
	build.Dir, build.Env = folder, append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(folder, "program")
}

func untar(archive io.Reader) map[string][]byte {
	files, reader := map[string][]byte{}, tar.NewReader(archive)
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		files[header.Name] = must(io.ReadAll(reader))
	}
	return files
}

func TestThePushedImageIsValidAndNotRoot(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	program, tag := staticProgram(t), server.Listener.Addr().String()+"/spotchaos:test"
	if err := run(tag, filepath.Join(t.TempDir(), "image.tar"), true, []string{program}); err != nil {
		t.Fatal(err)
	}
	image := must(remote.Image(must(name.NewTag(tag)),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH})))
	if err := validate.Image(image); err != nil {
		t.Error(err)
	}
	if got := must(image.ConfigFile()); got.Config.User != "65532:65532" || got.Architecture != runtime.GOARCH {
		t.Errorf("the config is %+v", got)
	}
	files := untar(mutate.Extract(image))
	if !bytes.Equal(files["spotchaos"], must(os.ReadFile(program))) {
		t.Error("the image lacks the program")
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("the image trusts no certificate")
	}
}

func TestTheArchiveIsRepeatableAndNamedAsAKubeletAsks(t *testing.T) {
	program, out := staticProgram(t), filepath.Join(t.TempDir(), "image.tar")
	index := func() string {
		if err := run("spotchaos:dev", out, false, []string{program}); err != nil {
			t.Fatal(err)
		}
		return string(untar(bytes.NewReader(must(os.ReadFile(out))))["index.json"])
	}
	if first, second := index(), index(); first != second ||
		!strings.Contains(first, `"docker.io/library/spotchaos:dev"`) {
		t.Errorf("first:\n%s\nsecond:\n%s", first, second)
	}
}

func TestWhatIsNoProgramIsRefused(t *testing.T) {
	if err := run("spotchaos:dev", filepath.Join(t.TempDir(), "image.tar"), false, []string{"go.mod"}); err == nil ||
		!strings.Contains(err.Error(), "go.mod") {
		t.Errorf("got %v", err)
	}
}
