package events

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// declared returns the first group of each match in the package's source.
func declared(t *testing.T, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	var found []string
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(source, -1) {
			found = append(found, string(match[1]))
		}
	}
	return found
}

func TestEveryEventIsRegisteredUnderANameOfItsOwn(t *testing.T) {
	t.Parallel()
	var names []Type
	for _, name := range declared(t, `eventType\(\) Type\s+\{ return "(.+)" \}`) {
		names = append(names, Type(name))
	}
	assert.ElementsMatch(t, names, slices.Collect(maps.Keys(decoders)))
}

func TestEveryConstantOfAnEnumeratedTypeIsListed(t *testing.T) {
	t.Parallel()
	require.NotEmpty(t, enumerated)
	for kind, e := range enumerated {
		assert.ElementsMatch(t, declared(t, `\w +`+kind.Name()+` += "(.+)"`), e.values, kind.Name())
	}
}
