package events

import (
	"cmp"
	"reflect"
)

// DataKeyID numbers the keys that protect personal data, in the order of their making.
type DataKeyID int

// PermanentDataKey is the key of every digest. It encrypts nothing, and is never destroyed.
const PermanentDataKey DataKeyID = 0

// Encrypted is a value that may hold personal data. Destroying its key erases it
// from the log and from every copy of the log, and changes no hash.
type Encrypted struct {
	DataKey DataKeyID `json:"data_key"`
	// Digest is the same for equal values in one field of one order, also after the erasure.
	Digest string `json:"digest"`
	// Data is the ciphertext, in base64.
	Data string `json:"data"`
}

// PersonalField points at a field that may hold personal data. A stored field has its value
// in Clear if the record is of format 1, and otherwise in Encrypted.
type PersonalField struct {
	Name      string
	Clear     *string
	Encrypted *Encrypted
}

// Personal is a pointer to a struct that has such fields.
type Personal interface {
	PersonalFields() []PersonalField
}

// PersonalFields returns the return URL and the provider's parameters.
func (i *Intent) PersonalFields() []PersonalField {
	return []PersonalField{
		{"return_url", &i.ReturnURL, &i.EncryptedReturnURL},
		{"provider_params", (*string)(&i.ProviderParams), &i.EncryptedProviderParams},
	}
}

// PersonalFields returns the body.
func (r *Request) PersonalFields() []PersonalField {
	return []PersonalField{{"body", &r.Body, &r.EncryptedBody}}
}

// PersonalFields returns the shopper's action.
func (c *Classification) PersonalFields() []PersonalField {
	return []PersonalField{{"action", (*string)(&c.Action), &c.EncryptedAction}}
}

// EditPersonal returns a copy of an event after edit has seen each of its personal fields.
func EditPersonal(event Event, edit func(PersonalField)) Event {
	// An event has these fields by embedding their struct, so a new one cannot be overlooked.
	if _, has := reflect.Zero(reflect.PointerTo(reflect.TypeOf(event))).Interface().(Personal); !has {
		return event
	}
	edited := reflect.New(reflect.TypeOf(event))
	edited.Elem().Set(reflect.ValueOf(event))
	personal, _ := reflect.TypeAssert[Personal](edited)
	for _, field := range personal.PersonalFields() {
		edit(field)
	}
	event, _ = reflect.TypeAssert[Event](edited.Elem())
	return event
}

// WithoutPersonalData returns an event as anyone may see it.
func WithoutPersonalData(event Event) Event {
	return EditPersonal(event, func(field PersonalField) { *field.Clear, *field.Encrypted = "", Encrypted{} })
}

// Same reports whether two requests are the same bytes, under whichever data keys they are stored.
func (r Request) Same(other Request) bool {
	return r.Path == other.Path && r.APIVersion == other.APIVersion && r.ConnectedAccount == other.ConnectedAccount &&
		cmp.Or(r.Body, r.EncryptedBody.Digest) == cmp.Or(other.Body, other.EncryptedBody.Digest)
}

// DataKeysChanged says which data keys exist: the permanent one, and those from Oldest
// through Newest. It is recorded before a key is first used, and before one is destroyed.
type DataKeysChanged struct {
	// Permanent is a digest that tells this store's permanent key from any other.
	Permanent string    `json:"permanent"`
	Oldest    DataKeyID `json:"oldest"`
	Newest    DataKeyID `json:"newest"`
}

func (DataKeysChanged) eventType() Type { return "data_keys.changed" }

var _ = register[DataKeysChanged]()

// ReasonDataErased stops a call whose personal data was erased or lost before it could be sent.
const ReasonDataErased Reason = "personal_data_erased"
