package events

import (
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Type is an event's stored name.
type Type string

// Event is one of this package's event structs, by value. A struct becomes an event by the
// two lines that follow it: its eventType method, and a call of register.
//
//sumtype:decl
type Event interface {
	eventType() Type
}

// TypeOf returns an event's stored name.
func TypeOf(event Event) Type { return event.eventType() }

// The vocabulary that this build can read. It is filled as the package's variables are initialised.
var (
	decoders   = map[Type]func(data []byte) (Event, error){}
	enumerated = map[reflect.Type]enumeration{}
)

// register makes an event type readable.
func register[E Event]() Type {
	var zero E
	decoders[zero.eventType()] = func(data []byte) (Event, error) {
		var event E
		err := json.Unmarshal(data, &event, options())
		return event, err
	}
	return zero.eventType()
}

// enumeration holds a type's stored values to those that this build knows.
type enumeration struct {
	values []string
	write  *json.Marshalers
	read   *json.Unmarshalers
}

// enumerate lists every value that a record may hold of a type, other than the empty one.
// A reader that guessed at a later release's value could move money by the wrong rule.
func enumerate[T ~string](values ...T) reflect.Type {
	kind, known := reflect.TypeFor[T](), map[string]T{"": ""}
	var e enumeration
	for _, value := range values {
		known[string(value)], e.values = value, append(e.values, string(value))
	}
	e.write = json.MarshalToFunc(func(out *jsontext.Encoder, value T) error {
		if _, ok := known[string(value)]; !ok {
			return fmt.Errorf("%q is not a value of %s", value, kind)
		}
		return out.WriteToken(jsontext.String(string(value)))
	})
	e.read = json.UnmarshalFromFunc(func(in *jsontext.Decoder, into *T) error {
		var text string
		if err := json.UnmarshalDecode(in, &text); err != nil {
			return err
		}
		value, ok := known[text]
		if !ok {
			return newerError{fmt.Sprintf("the value %q of %s", text, kind.Name())}
		}
		*into = value
		return nil
	})
	enumerated[kind] = e
	return kind
}
