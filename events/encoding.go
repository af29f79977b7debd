package events

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient reads all that Encode can write, since a JSON field is stored as it came.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

type stored struct {
	Format int `json:"format"`
	Record
	Events []tagged `json:"events"`
}

type tagged struct {
	Type Type `json:"type"`
	// Data stays nil if a type that is read is not known.
	Data Event `json:"data"`
}

// Encode returns the bytes to store. Their Sum is the record's hash.
func Encode(record Record) ([]byte, error) {
	out := stored{Format: Format, Record: record, Events: make([]tagged, len(record.Events))}
	for i, event := range record.Events {
		out.Events[i] = tagged{Type: event.eventType(), Data: event}
	}
	return json.Marshal(&out)
}

// Decode reads stored bytes.
func Decode(data []byte) (Record, error) {
	var in stored
	err := jsonv2.Unmarshal(data, &in, lenient)
	switch {
	case in.Format > Format:
		return Record{}, fmt.Errorf("record format %d: %w", in.Format, ErrNewerFormat)
	case err != nil:
		return Record{}, fmt.Errorf("record is not valid: %w", err)
	case in.Format < 1 || !in.Entity.Valid() || in.Version < 1 || len(in.Events) == 0:
		return Record{}, errors.New("record lacks its format, entity, version or events")
	}
	record := in.Record
	record.Events = make([]Event, len(in.Events))
	for i, event := range in.Events {
		if record.Events[i] = event.Data; event.Data == nil {
			return Record{}, fmt.Errorf("event type %q: %w", event.Type, ErrNewerFormat)
		}
	}
	return record, nil
}

// UnmarshalJSONFrom reads an event in one pass, which the format allows by putting the type first.
func (t *tagged) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if err := expect(in, "{", "type"); err != nil {
		return err
	}
	if err := jsonv2.UnmarshalDecode(in, &t.Type); err != nil {
		return err
	}
	err := expect(in, "data")
	if known, ok := decoders[t.Type]; ok && err == nil {
		t.Data, err = known.decode(in)
	}
	// What a later release adds is passed over.
	for err == nil && in.PeekKind() != '}' {
		err = in.SkipValue()
	}
	if err != nil {
		return err
	}
	return expect(in, "}")
}

func expect(in *jsontext.Decoder, texts ...string) error {
	for _, text := range texts {
		token, err := in.ReadToken()
		if err != nil {
			return err
		}
		if token.String() != text {
			return errors.New("an event must be its type and then its data")
		}
	}
	return nil
}
