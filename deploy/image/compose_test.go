package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/stretchr/testify/require"
)

// compose-go is the loader that Docker Compose itself uses.
func TestComposeAcceptsItsFileAndPublishesOnLoopbackOnly(t *testing.T) {
	const path = "../compose/compose.yaml"
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var env []string
	for _, match := range regexp.MustCompile(`\$\{(\w+)`).FindAllStringSubmatch(string(text), -1) {
		env = append(env, match[1]+"=value")
	}
	options, err := cli.NewProjectOptions([]string{path}, cli.WithEnv(env))
	require.NoError(t, err)
	project, err := options.LoadProject(t.Context())
	require.NoError(t, err)
	require.Len(t, project.Services, 7)
	for name, service := range project.Services {
		for _, port := range service.Ports {
			require.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	for _, config := range project.Configs {
		require.FileExists(t, config.File)
	}
}
