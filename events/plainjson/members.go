package plainjson

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"
)

// member is a field of a struct, or of one that it embeds.
type member struct {
	// label is the name as it is written, with its colon.
	label string
	index []int
	// omitted is nil if the member is always written.
	omitted func(reflect.Value) bool
	write   plan
}

func (w *Writer) planStruct(t reflect.Type) plan {
	members, plain := w.appendMembers(nil, t, nil)
	if !plain {
		return notPlain
	}
	return func(out []byte, value reflect.Value) ([]byte, bool) {
		out = append(out, '{')
		empty, plain := len(out), true
		for i := 0; plain && i < len(members); i++ {
			m := &members[i]
			field := value.FieldByIndex(m.index)
			if m.omitted != nil && m.omitted(field) {
				continue
			}
			if len(out) > empty {
				out = append(out, ',')
			}
			out, plain = m.write(append(out, m.label...), field)
		}
		return append(out, '}'), plain
	}
}

// appendMembers adds the fields of a struct that lies at an index of the outermost one.
func (w *Writer) appendMembers(members []member, t reflect.Type, at []int) (_ []member, plain bool) {
	for field := range t.Fields() {
		tag, index := field.Tag.Get("json"), slices.Concat(at, field.Index)
		switch {
		case tag == "-", !field.IsExported() && !field.Anonymous:
			continue
		case field.Anonymous && tag == "" && field.Type.Kind() == reflect.Struct:
			members, plain = w.appendMembers(members, field.Type, index)
		case field.Anonymous:
			plain = false
		default:
			name, option, _ := strings.Cut(tag, ",")
			name = cmp.Or(name, field.Name)
			m := member{label: `"` + name + `":`, index: index, write: w.planFor(field.Type)}
			m.omitted, plain = omission(field.Type, option)
			plain = plain && isWord(name) && !slices.ContainsFunc(members, func(other member) bool { return other.label == m.label })
			members = append(members, m)
		}
		if !plain {
			return nil, false
		}
	}
	return members, true
}

func isWord(name string) bool {
	return strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// omission returns the test by which a tag's option leaves a field out.
func omission(t reflect.Type, option string) (omitted func(reflect.Value) bool, plain bool) {
	_, ownZero := reflect.PointerTo(t).MethodByName("IsZero")
	switch kind := t.Kind(); {
	case option == "", option == "omitempty" && kind == reflect.Struct:
		return nil, true
	case option == "omitempty" && (kind == reflect.Slice || kind == reflect.Map || kind == reflect.Array):
		return func(v reflect.Value) bool { return v.Len() == 0 }, true
	case option == "omitzero" && t == reflect.TypeFor[time.Time]():
		return func(v reflect.Value) bool { at, _ := reflect.TypeAssert[time.Time](v); return at.IsZero() }, true
	case option == "omitempty", option == "omitzero" && !ownZero && kind != reflect.Pointer && kind != reflect.Interface:
		return reflect.Value.IsZero, true
	}
	return nil, false
}
