package providers_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// providersWords are the providers' names, and words of theirs that have strayed before.
var providersWords = regexp.MustCompile(`(?i)stripe|adyen|psp_?reference|payment_?intent|sentfor(settle|refund)|secondchargeback|balance_?transaction|REPORT_AVAILABLE`)

// mayNameProviders are the adapters and the sandbox, the wiring, and what tests or shows the product.
var mayNameProviders = []string{
	"providers/stripe", "providers/adyen", "providers/sandbox", "cmd", "internal/config", "internal/demo", "test", "bench", "examples",
}

func TestNoProviderIsNamedOutsideItsFolder(t *testing.T) {
	t.Parallel()
	tree, read := os.DirFS(".."), 0
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains(mayNameProviders, name) || name != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !slices.Contains([]string{".go", ".html", ".js"}, path.Ext(name)) || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		assert.Empty(t, providersWords.FindAllString(string(source), -1), name)
		read++
		return err
	}))
	assert.Greater(t, read, 100)
}
