package config

import (
	"os"
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryKeyIsDocumented(t *testing.T) {
	var pages []byte
	for _, page := range []string{"settings", "reconciliation"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		require.NoError(t, err)
		pages = append(pages, text...)
	}
	var visit func(reflect.Type)
	visit = func(table reflect.Type) {
		for field := range table.Fields() {
			kind, key := field.Type, field.Tag.Get("toml")
			if kind.Kind() == reflect.Map {
				kind = kind.Elem()
			}
			if kind.Kind() == reflect.Struct && kind != reflect.TypeFor[Duration]() {
				visit(kind)
			} else if key != "" {
				assert.True(t, regexp.MustCompile("[`.]"+key+"[` ]").Match(pages), "%s of %s", key, table.Name())
			}
		}
	}
	visit(reflect.TypeFor[Config]())
}
