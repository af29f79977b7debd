package request

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/opledger/opledger/events"
)

const maxDepth = 8

// Object returns a JSON object in canonical form, so that neither spacing nor
// the order of its members changes a fingerprint. An empty one is no value.
func (f *Fields) Object(name string) events.JSON {
	if !f.Has(name) {
		return ""
	}
	var object map[string]any
	if decodeJSON(f.values[name], &object) != nil {
		f.Refuse(name, "must be a JSON object")
	}
	if f.inspect(name, "", object, 1); f.err != nil || len(object) == 0 {
		return ""
	}
	canonical, err := json.Marshal(object)
	if err != nil {
		f.Refuse(name, "must be a JSON object")
	}
	return events.JSON(canonical)
}

func decodeJSON(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// inspect screens a value. name is that of the field which holds it.
func (f *Fields) inspect(path, name string, value any, depth int) {
	if depth > maxDepth {
		f.Refuse(path, fmt.Sprintf("is nested more than %d deep", maxDepth))
	}
	if f.err != nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			f.inspect(path, "", key, depth)
			f.inspect(path+"."+showable(key), key, value[key], depth+1)
		}
	case []any:
		for _, item := range value {
			f.inspect(path, name, item, depth+1)
		}
	case json.Number:
		f.inspect(path, name, string(value), depth)
	case string:
		if problem := sensitiveIn(name, value); problem != "" {
			f.Refuse(path, problem)
		}
	}
}
