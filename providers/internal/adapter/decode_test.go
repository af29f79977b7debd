package adapter_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/providers/internal/adapter"
)

func TestABodyBeyondTheLimitsIsNotDecoded(t *testing.T) {
	for name, body := range map[string]string{
		"empty objects": `{"data":[` + strings.Repeat("{},", 20_000) + `{}]}`,
		"nulls":         `{"data":[` + strings.Repeat("null,", 20_000) + `{}]}`,
		"short lists":   `{"data":[` + strings.Repeat(`{"data":[{},{},{},{}]},`, 5000) + `{}]}`,
		"fields":        `{"data":[{` + strings.Repeat(`"a":1,`, 200_000) + `"a":1}]}`,
		"depth":         `{"data":[` + strings.Repeat(`{"a":`, 70) + "1" + strings.Repeat("}", 70) + `]}`,
	} {
		var page struct{ Data []struct{} }
		require.Error(t, adapter.Decode([]byte(body), &page), name)
		assert.Empty(t, page.Data, name)
	}
}

func TestTextIsNoStructure(t *testing.T) {
	var texts []string
	require.NoError(t, adapter.Decode([]byte(`["\"`+strings.Repeat("[,:", 200_000)+`"]`), &texts))
	assert.Len(t, texts, 1)
}

func TestAnActionMustBeStorable(t *testing.T) {
	assert.EqualValues(t, `{"url":"a&b"}`, adapter.Action([]byte(`{ "url": "a&b" }`))) //nolint:testifylint // The bytes are what matters.
	for _, raw := range []string{"", "null", `"text"`, `{"a":1,"a":2}`, "{\"a\":\"\xff\"}", `{"a":"` + strings.Repeat("x", 128<<10) + `"}`} {
		assert.Empty(t, adapter.Action([]byte(raw)), "%.20s", raw)
	}
}
