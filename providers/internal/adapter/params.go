package adapter

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/opledger/opledger/events"
)

const (
	paramsBytesMax = 64 << 10
	paramsDepthMax = 8
	nameBytesMax   = 128
)

// Shape is the JSON type of a Value.
type Shape int

// The shapes. A null is no value, and is left out of its object or array.
const (
	Absent Shape = iota
	String
	Number
	Bool
	Object
	Array
)

// Value is JSON that a caller gave. Requests are built from it and never from
// the caller's text, so what was checked is what is sent.
type Value struct {
	Shape Shape
	// Path names the value in an error, as in "provider_params.shipping.name".
	Path string
	// Text is a string's content, or a number or boolean as it was written.
	Text   string
	Fields map[string]Value
	Items  []Value
}

// ParseParams reads an intent's provider_params. None is an empty object.
func ParseParams(intent events.Intent) (Value, error) {
	if intent.ProviderParams == "" {
		return Value{Shape: Object}, nil
	}
	return ParseObject("provider_params", intent.ProviderParams)
}

// ParseObject reads the JSON object in a request's field.
func ParseObject(field string, text events.JSON) (Value, error) {
	if len(text) > paramsBytesMax {
		return Value{}, Refuse(field, "is larger than 64 KiB")
	}
	if !json.Valid([]byte(text)) || !strings.HasPrefix(strings.TrimSpace(string(text)), "{") {
		return Value{}, Refuse(field, "must be a JSON object")
	}
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	return parse(decoder, field, 0)
}

func parse(decoder *json.Decoder, path string, depth int) (Value, error) {
	token, err := decoder.Token()
	if err != nil {
		return Value{}, Refuse(path, "is not valid JSON")
	}
	value := Value{Path: path}
	switch token := token.(type) {
	case string:
		value.Shape, value.Text = String, token
	case json.Number:
		value.Shape, value.Text = Number, token.String()
	case bool:
		value.Shape, value.Text = Bool, strconv.FormatBool(token)
	case json.Delim:
		if depth == paramsDepthMax {
			return Value{}, Refuse(path, "is nested more than 8 deep")
		}
		if token == '{' {
			value.Shape = Object
			value.Fields, err = parseFields(decoder, path, depth+1)
		} else {
			value.Shape = Array
			value.Items, err = parseItems(decoder, path, depth+1)
		}
		if err == nil {
			_, err = decoder.Token()
		}
	}
	return value, err
}

func parseFields(decoder *json.Decoder, path string, depth int) (map[string]Value, error) {
	fields := map[string]Value{}
	for decoder.More() {
		token, _ := decoder.Token()
		name, _ := token.(string)
		if name == "" || len(name) > nameBytesMax {
			return nil, Refuse(path, "has a name that is empty or longer than 128 bytes")
		}
		if _, repeated := fields[name]; repeated {
			return nil, Refuse(path+"."+name, "is given twice")
		}
		field, err := parse(decoder, path+"."+name, depth)
		if err != nil {
			return nil, err
		}
		fields[name] = field
	}
	maps.DeleteFunc(fields, func(_ string, field Value) bool { return field.Shape == Absent })
	return fields, nil
}

func parseItems(decoder *json.Decoder, path string, depth int) ([]Value, error) {
	items := []Value{}
	for decoder.More() {
		item, err := parse(decoder, path+"."+strconv.Itoa(len(items)), depth)
		if err != nil {
			return nil, err
		}
		if item.Shape != Absent {
			items = append(items, item)
		}
	}
	return items, nil
}

// Has reports whether an object has a field.
func (v Value) Has(name string) bool { return v.Fields[name].Shape != Absent }

// Names returns an object's field names in order.
func (v Value) Names() []string { return slices.Sorted(maps.Keys(v.Fields)) }

// Walk visits, in order, every value below v with its field's name, and stops
// at the first error. An array's items have no name.
func (v Value) Walk(visit func(name string, value Value) error) error {
	descend := func(name string, child Value) error {
		if err := visit(name, child); err != nil {
			return err
		}
		return child.Walk(visit)
	}
	for _, name := range v.Names() {
		if err := descend(name, v.Fields[name]); err != nil {
			return err
		}
	}
	for _, item := range v.Items {
		if err := descend("", item); err != nil {
			return err
		}
	}
	return nil
}

// MarshalJSON writes the value with its fields in order.
func (v Value) MarshalJSON() ([]byte, error) {
	switch v.Shape {
	case Object:
		return json.Marshal(v.Fields)
	case Array:
		return json.Marshal(v.Items)
	case String:
		return json.Marshal(v.Text)
	default:
		return []byte(v.Text), nil
	}
}
