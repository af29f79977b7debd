package main

import (
	"archive/tar"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/require"
)

func TestTheImageIsValidAndHoldsThePrograms(t *testing.T) {
	dir := t.TempDir()
	for _, program := range []string{"ledger", "projector"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, program), []byte(program), 0o600))
	}
	out := filepath.Join(dir, "image.tar")
	require.NoError(t, write(dir, "arm64", "v2.0.0+local", out))
	image, err := tarball.ImageFromPath(out, nil)
	require.NoError(t, err)
	require.NoError(t, validate.Image(image))
	stored, err := image.ConfigFile()
	require.NoError(t, err)
	require.Equal(t, "linux/arm64", stored.Platform().String())

	headers, contents := map[string]*tar.Header{}, map[string][]byte{}
	for files := tar.NewReader(mutate.Extract(image)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		path := filepath.Join("/", header.Name)
		headers[path] = header
		contents[path], err = io.ReadAll(files)
		require.NoError(t, err)
	}
	require.Equal(t, "ledger", string(contents[binDir+"/"+stored.Config.Cmd[0]]))
	require.EqualValues(t, 0o755, headers[binDir+"/projector"].Mode)
	require.Equal(t, user, headers[stored.Config.WorkingDir].Uid)
	require.True(t, x509.NewCertPool().AppendCertsFromPEM(contents[rootsPEM]))
}

func TestTheDockerfileGivesTheSameConfiguration(t *testing.T) {
	dockerfile, err := os.ReadFile("../../Dockerfile")
	require.NoError(t, err)
	command, err := json.Marshal(config.Cmd)
	require.NoError(t, err)
	for _, line := range []string{
		"USER " + config.User, "ENV " + config.Env[0], "WORKDIR " + config.WorkingDir, "CMD " + strings.ReplaceAll(string(command), ",", ", "),
	} {
		require.Contains(t, string(dockerfile), "\n"+line+"\n")
	}
}
