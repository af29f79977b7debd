package events

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fill gives about half of a value's fields a value at random.
func fill(random *rand.Rand, value reflect.Value) {
	t := value.Type()
	switch kind, values := t.Kind(), enumerated[t].values; {
	case !value.CanSet(), kind != reflect.Struct && random.IntN(2) == 0:
	case t == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf([]time.Time{{}, time.Unix(0, random.Int64()).UTC(), time.Unix(1e9, 0).In(time.FixedZone("", -7200))}[random.IntN(3)]))
	case t == reflect.TypeFor[JSON]():
		value.SetString(`{"a": 1}`)
	case len(values) > 0 && random.IntN(50) > 0:
		value.SetString(values[random.IntN(len(values))])
	case kind == reflect.String && random.IntN(50) == 0:
		value.SetString([]string{`"`, "<", "\n", "\xff", "\u2028"}[random.IntN(5)])
	case kind == reflect.String:
		value.SetString([]string{"a/b+c", "café", "\x7f"}[random.IntN(3)])
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		value.SetInt(random.Int64N(200) - 100)
	case value.CanUint():
		value.SetUint(random.Uint64N(200))
	case kind == reflect.Pointer:
		value.Set(reflect.New(t.Elem()))
		fill(random, value.Elem())
	case kind == reflect.Slice:
		length := random.IntN(3)
		value.Set(reflect.MakeSlice(t, length, length))
		for i := range length {
			fill(random, value.Index(i))
		}
	case kind == reflect.Struct:
		for _, field := range value.Fields() {
			fill(random, field)
		}
	}
}

func TestEveryEventIsWrittenAsTheLibraryWritesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(decoders)) {
		zero, err := decoders[name]([]byte("{}"))
		require.NoError(t, err)
		for range 100 {
			var record stored[Event]
			value := reflect.New(reflect.TypeOf(zero)).Elem()
			fill(random, value)
			fill(random, reflect.ValueOf(&record.Record).Elem())
			event, _ := reflect.TypeAssert[Event](value)
			record.Events = []tagged[Event]{{name, event}}

			want, wantErr := writer.Library(&record)
			got, err := writer.Marshal(&record)
			require.Equal(t, wantErr == nil, err == nil, name)
			require.Equal(t, string(want), string(got), name)
		}
	}
}
