// Package plainjson writes ordinary structs as JSON in a fraction of the time that a JSON library takes.
//
// It writes only what needs no escaping and on which the libraries agree. Any other value goes whole to
// the library, so the bytes and the errors are always the library's.
package plainjson

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// Writer stands in for one library. It is safe for concurrent use.
type Writer struct {
	// Library must read omitempty as encoding/json does.
	Library func(any) ([]byte, error)
	// Values, if set, lists the values of a string type that has only some. The library gets any other.
	Values func(reflect.Type) []string

	plans sync.Map // reflect.Type to plan
}

var standard = &Writer{Library: json.Marshal}

// Marshal returns what encoding/json's Marshal does.
func Marshal(value any) ([]byte, error) { return standard.Marshal(value) }

// plan appends a value of one type, or reports that it is not plain.
type plan func(out []byte, value reflect.Value) ([]byte, bool)

func notPlain(out []byte, _ reflect.Value) ([]byte, bool) { return out, false }

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Marshal returns what the library does. The value must not contain itself.
func (w *Writer) Marshal(value any) ([]byte, error) {
	buffer, _ := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var plain bool
	if *buffer, plain = w.write((*buffer)[:0], reflect.ValueOf(value)); !plain {
		return w.Library(value)
	}
	return bytes.Clone(*buffer), nil
}

// write appends a value whose type is known only now.
func (w *Writer) write(out []byte, value reflect.Value) ([]byte, bool) {
	if !value.IsValid() {
		return append(out, "null"...), true
	}
	known, ok := w.plans.Load(value.Type())
	if !ok {
		known, _ = w.plans.LoadOrStore(value.Type(), w.planFor(value.Type()))
	}
	return known.(plan)(out, value)
}

func (w *Writer) planFor(t reflect.Type) plan {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer, kind == reflect.Interface && !writesItself(t):
		return func(out []byte, v reflect.Value) ([]byte, bool) { return w.write(out, v.Elem()) }
	case t == reflect.TypeFor[time.Time]():
		return writeTime
	case writesItself(reflect.PointerTo(t)), t == reflect.TypeFor[json.Number]():
		return notPlain
	case kind == reflect.String:
		return w.planString(t)
	case kind == reflect.Bool:
		return func(out []byte, v reflect.Value) ([]byte, bool) { return strconv.AppendBool(out, v.Bool()), true }
	case reflect.Zero(t).CanInt() && t != reflect.TypeFor[time.Duration]():
		return func(out []byte, v reflect.Value) ([]byte, bool) { return strconv.AppendInt(out, v.Int(), 10), true }
	case kind == reflect.Uint64:
		return func(out []byte, v reflect.Value) ([]byte, bool) { return strconv.AppendUint(out, v.Uint(), 10), true }
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return w.writeSlice
	case kind == reflect.Struct:
		return w.planStruct(t)
	}
	return notPlain
}

func writesItself(t reflect.Type) bool {
	_, streams := t.MethodByName("MarshalJSONTo")
	return streams || t.Implements(reflect.TypeFor[json.Marshaler]()) ||
		t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || t.Implements(reflect.TypeFor[encoding.TextAppender]())
}

func writeTime(out []byte, value reflect.Value) ([]byte, bool) {
	at, _ := reflect.TypeAssert[time.Time](value)
	written, err := at.AppendText(append(out, '"'))
	return append(written, '"'), err == nil
}

func (w *Writer) planString(t reflect.Type) plan {
	var values []string
	if w.Values != nil {
		values = w.Values(t)
	}
	return func(out []byte, value reflect.Value) ([]byte, bool) {
		text := value.String()
		if values != nil && text != "" && !slices.Contains(values, text) || !needsNoEscape(text) {
			return out, false
		}
		return append(append(append(out, '"'), text...), '"'), true
	}
}

// safeASCII has the bytes that no library escapes.
var safeASCII = func() (safe [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		safe[c] = !strings.ContainsRune(`"\<>&`, c)
	}
	return safe
}()

func needsNoEscape(text string) bool {
	for i := range len(text) {
		if !safeASCII[text[i]] {
			return !strings.ContainsFunc(text[i:], func(r rune) bool {
				return r < utf8.RuneSelf && !safeASCII[r] || r == utf8.RuneError || r == '\u2028' || r == '\u2029'
			})
		}
	}
	return true
}

func (w *Writer) writeSlice(out []byte, value reflect.Value) ([]byte, bool) {
	// One library writes a nil slice as null, and another as [].
	plain := !value.IsNil()
	out = append(out, '[')
	for i := 0; plain && i < value.Len(); i++ {
		if i > 0 {
			out = append(out, ',')
		}
		out, plain = w.write(out, value.Index(i))
	}
	return append(out, ']'), plain
}
