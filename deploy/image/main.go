// Command image packs built binaries into a container image, with no daemon and no base image.
// It is a module of its own, so that the product does not depend on what it needs.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// These, and config below, are what the Dockerfile gives too.
const (
	user     = 65532
	dataDir  = "/var/lib/opledger"
	binDir   = "/usr/local/bin"
	rootsPEM = "/etc/ssl/certs/ca-certificates.crt"
)

var config = v1.Config{
	User:       fmt.Sprintf("%[1]d:%[1]d", user),
	Env:        []string{"PATH=" + binDir},
	WorkingDir: dataDir,
	Cmd:        []string{"ledger", "serve", "--config", "/etc/opledger/ledger.toml"},
}

var notInATag = regexp.MustCompile(`[^\w.-]`)

func main() {
	from := flag.String("from", "", "the `directory` with the static ledger and projector")
	arch := flag.String("arch", "amd64", "their `architecture`")
	version := flag.String("version", "latest", "the image's `tag`")
	out := flag.String("out", "", "the `file` to write, for docker load or podman load")
	flag.Parse()
	if err := write(*from, *arch, *version, *out); err != nil {
		log.Fatal(err)
	}
}

func write(from, arch, version, out string) error {
	files, err := pack(from)
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil })
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	tag, err := name.NewTag("opledger:" + notInATag.ReplaceAllString(version, "-"))
	if err != nil {
		return err
	}
	return tarball.WriteToFile(out, tag, image)
}

// pack returns the image's one layer. It holds no time, so the same binaries give the same image.
func pack(from string) ([]byte, error) {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, dir := range []tar.Header{
		{Name: "/etc"}, {Name: "/etc/opledger"}, {Name: "/etc/ssl"}, {Name: filepath.Dir(rootsPEM)}, {Name: "/tmp", Mode: 0o1777},
		{Name: "/usr"}, {Name: "/usr/local"}, {Name: binDir}, {Name: "/var"}, {Name: "/var/lib"}, {Name: dataDir, Mode: 0o700, Uid: user, Gid: user},
	} {
		dir.Typeflag, dir.Name, dir.Mode = tar.TypeDir, strings.TrimPrefix(dir.Name, "/")+"/", cmp.Or(dir.Mode, 0o755)
		if err := w.WriteHeader(&dir); err != nil {
			return nil, err
		}
	}
	if err := addFile(w, rootsPEM, 0o644, roots()); err != nil {
		return nil, err
	}
	for _, program := range []string{"ledger", "projector"} {
		binary, err := os.ReadFile(filepath.Join(from, program))
		if err != nil {
			return nil, err
		}
		if err := addFile(w, binDir+"/"+program, 0o755, binary); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return layer.Bytes(), err
}

func addFile(w *tar.Writer, path string, mode int64, content []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}

// roots are Mozilla's, not the build machine's, which may trust a company's proxy.
func roots() (text []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only up to a date.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
