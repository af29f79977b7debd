package events

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/opledger/opledger/events/plainjson"
)

// options serve both writing and reading. They are joined on first use, when every enumeration is known.
var options = sync.OnceValue(func() json.Options {
	var writers []*json.Marshalers
	var readers []*json.Unmarshalers
	for _, e := range enumerated {
		writers, readers = append(writers, e.write), append(readers, e.read)
	}
	return json.JoinOptions(
		json.WithMarshalers(json.JoinMarshalers(writers...)), json.WithUnmarshalers(json.JoinUnmarshalers(readers...)),
		// A field of type JSON is stored as it came.
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true),
		// Programs also use these structs with encoding/json, so the tags keep its meaning.
		jsonv1.OmitEmptyWithLegacySemantics(true),
	)
})

var writer = &plainjson.Writer{
	Library: func(value any) ([]byte, error) { return json.Marshal(value, options()) },
	Values:  func(of reflect.Type) []string { return enumerated[of].values },
}

// stored is a record's stored form. An event's data is read only once its type is known.
type stored[Data any] struct {
	Format int `json:"format"`
	Record
	Events []tagged[Data] `json:"events"`
}

type tagged[Data any] struct {
	Type Type `json:"type"`
	Data Data `json:"data"`
}

// newerError names the part of a record that this build does not know.
type newerError struct{ part string }

func (e newerError) Error() string { return e.part + ": " + ErrNewerFormat.Error() }
func (newerError) Unwrap() error   { return ErrNewerFormat }

// Encode returns the bytes to store. Their Sum is the record's hash.
func Encode(record Record) ([]byte, error) {
	record.Revision = cmp.Or(record.Revision, Revision)
	out := stored[Event]{Format: Format, Record: record, Events: make([]tagged[Event], len(record.Events))}
	for i, event := range record.Events {
		out.Events[i] = tagged[Event]{Type: event.eventType(), Data: event}
	}
	return writer.Marshal(&out)
}

// Decode reads stored bytes. It fails with ErrNewerFormat on a format, level, revision,
// event type or enumerated value that this build does not know.
func Decode(data []byte) (Record, error) {
	record, err := decode(data)
	if err == nil {
		return record, nil
	}
	// A later format may give any field another shape, so its number is read by itself.
	var header struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(data, &header, options()) == nil && header.Format > Format {
		return Record{}, newerError{fmt.Sprint("record format ", header.Format)}
	}
	if newer, ok := errors.AsType[newerError](err); ok {
		return Record{}, newer
	}
	return Record{}, fmt.Errorf("record is not valid: %w", err)
}

func decode(data []byte) (Record, error) {
	var in stored[jsontext.Value]
	if err := json.Unmarshal(data, &in, options()); err != nil {
		return Record{}, err
	}
	if in.Format == 1 {
		in.Revision = 1
	}
	switch {
	case in.Revision > Revision:
		return Record{}, newerError{fmt.Sprint("rule revision ", in.Revision)}
	case in.Format < 1 || in.Format > Format || in.Revision < 1 || !in.Entity.Valid() || in.Version < 1 || len(in.Events) == 0:
		return Record{}, errors.New("it lacks its format, revision, entity, version or events")
	}
	record := in.Record
	record.Events = make([]Event, len(in.Events))
	for i, event := range in.Events {
		var err error
		if record.Events[i], err = decodeEvent(event); err != nil {
			return Record{}, err
		}
		if level := FormatLevel(record.Events[i]); level > Format {
			return Record{}, newerError{fmt.Sprint("format level ", level)}
		}
	}
	return record, nil
}

// DecodeEvent reads one event of a history that the API has given.
func DecodeEvent(name Type, data JSON) (Event, error) {
	return decodeEvent(tagged[jsontext.Value]{name, jsontext.Value(data)})
}

func decodeEvent(event tagged[jsontext.Value]) (Event, error) {
	if event.Type == "" || event.Data.Kind() != '{' {
		return nil, errors.New("an event lacks its type or data")
	}
	read, known := decoders[event.Type]
	if !known {
		return nil, newerError{fmt.Sprintf("event type %q", event.Type)}
	}
	return read(event.Data)
}
