package request

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
)

// Prose is a person's words.
type Prose string

// Wait is how long a caller is prepared to wait: a duration such as "5s", of at most a minute.
type Wait time.Duration

// Member is one field of a request's struct, under its name in JSON.
type Member struct {
	Name string
	// Required is true unless the json tag says omitempty or omitzero.
	Required bool
	Field    reflect.StructField
}

// Enum returns the words of the tag enum:"a,b".
func (m Member) Enum() []string {
	return strings.FieldsFunc(m.Field.Tag.Get("enum"), func(r rune) bool { return r == ',' })
}

// Range returns the bounds of a whole number, from the tags min and max.
func (m Member) Range() (least, most int64) {
	least, _ = strconv.ParseInt(m.Field.Tag.Get("min"), 10, 64) // Without the tag it is zero.
	most, _ = strconv.ParseInt(m.Field.Tag.Get("max"), 10, 64)
	return least, cmp.Or(most, math.MaxInt32)
}

var members sync.Map // reflect.Type to []Member

// Members lists a struct's fields, with those of the structs that it embeds.
func Members(of reflect.Type) []Member {
	if known, ok := members.Load(of); ok {
		return known.([]Member)
	}
	var all []Member
	for _, field := range reflect.VisibleFields(of) {
		if name, options, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			all = append(all, Member{Name: name, Required: !strings.Contains(options, "omit"), Field: field})
		}
	}
	members.Store(of, all)
	return all
}

// Checker is a request with rules that join several fields. Check refuses through the Fields.
type Checker interface{ Check(f *Fields) }

// Reader is a request that reads itself.
type Reader interface{ ReadRequest(data []byte) error }

// Decode reads a request into a struct. Each field's type says how it is checked: see read.
func Decode[Request any](data []byte) (Request, error) {
	var request Request
	if reader, ok := any(&request).(Reader); ok {
		err := reader.ReadRequest(data)
		return request, err
	}
	value := reflect.ValueOf(&request).Elem()
	all := Members(value.Type())
	if len(all) == 0 {
		return request, nil
	}
	names := make([]string, len(all))
	for i, member := range all {
		names[i] = member.Name
	}
	f := Read(data, names...)
	for _, member := range all {
		if member.Required {
			f.Require(member.Name)
		}
	}
	for _, member := range all {
		f.read(member, value.FieldByIndex(member.Field.Index))
	}
	if checker, ok := any(&request).(Checker); ok && f.err == nil {
		checker.Check(f)
	}
	return request, f.err
}

func (f *Fields) read(member Member, into reflect.Value) {
	switch name := member.Name; target := into.Addr().Interface().(type) {
	case *events.OperationID:
		*target = f.OperationID(name)
	case *events.OrderID:
		*target = events.OrderID(f.Text(name, maxToken))
	case *events.Reference:
		*target = f.Reference(name)
	case *events.Amount:
		*target = events.Amount(f.Count(name, 1, int64(events.MaxAmount), "minor units"))
	case *events.Currency:
		*target = f.currency(name)
	case *events.JSON:
		*target = f.Object(name)
	case *Prose:
		*target = Prose(f.Prose(name))
	case *Wait:
		otherwise, _ := time.ParseDuration(member.Field.Tag.Get("default")) // Without the tag it is zero.
		*target = Wait(f.Wait(otherwise))
	case *AsOf:
		*target = f.AsOf()
	case *time.Time:
		if f.Has(name) && json.Unmarshal(f.values[name], target) != nil {
			f.Refuse(name, `must be a time with its zone, such as "2026-03-01T12:00:00Z"`)
		}
	default:
		f.readByKind(member, into)
	}
}

func (f *Fields) readByKind(member Member, into reflect.Value) {
	switch name := member.Name; {
	case into.Kind() == reflect.Bool:
		into.SetBool(f.Flag(name))
	case into.Kind() == reflect.String && len(member.Enum()) > 0:
		into.SetString(OneOf(f, name, member.Enum()...))
	case into.Kind() == reflect.String:
		into.SetString(f.Token(name))
	case into.CanInt():
		least, most := member.Range()
		into.SetInt(f.Count(name, least, most, ""))
	case f.Has(name):
		f.readNested(name, into)
	}
}

// readNested checks only the form of a list or an object, and that it holds no card number or secret.
func (f *Fields) readNested(name string, into reflect.Value) {
	var loose any
	if decodeJSON(f.values[name], &loose) == nil {
		f.inspect(name, "", loose, 1)
	}
	err := decodeJSON(f.values[name], into.Addr().Interface())
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		f.Refuse(name+"."+showable(mismatch.Field), "has the wrong type")
	} else if err != nil {
		f.Refuse(name, "has the wrong type, a malformed value or an unknown field")
	}
}
