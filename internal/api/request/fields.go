// Package request reads callers' JSON strictly. Every refusal names the field
// at fault and none repeats a value, which might be a card number.
package request

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// Limits on a request.
const (
	MaxBytes = 64 << 10
	MaxWait  = time.Minute
	maxToken = 255
	maxProse = 2000
)

// Fields is a request's members. Its readers return a zero value for one that is
// absent or at fault, and Err reports the first fault.
type Fields struct {
	values map[string]jsontext.Value
	err    error
}

// Read splits a JSON object into its members, which must be among the known ones.
func Read(data []byte, known ...string) *Fields {
	f := &Fields{values: map[string]jsontext.Value{}}
	switch {
	case len(data) > MaxBytes:
		f.Refuse("request", fmt.Sprintf("is %d bytes, and the limit is %d", len(data), MaxBytes))
	case !utf8.Valid(data):
		f.Refuse("request", "is not UTF-8")
	default:
		if err := f.split(bytes.TrimPrefix(data, []byte("\uFEFF")), known); err != nil {
			f.refuseSyntax(err)
		}
	}
	return f
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// split goes member by member, so that a fault can name its field.
func (f *Fields) split(data []byte, known []string) error {
	// Text refuses a broken escape, and says in which field it is.
	decoder, _ := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))
	if open, err := decoder.ReadToken(); err != nil {
		return err
	} else if open.Kind() != '{' {
		return errors.New("it does not begin with {")
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if slices.Contains(known, name) {
			f.values[name] = value.Clone()
		} else {
			f.Refuse(showable(name), "is not a known field; the fields are "+strings.Join(known, ", "))
		}
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows its end")
	}
	return nil
}

// refuseSyntax keeps the library's own message out, as that repeats the caller's field names.
func (f *Fields) refuseSyntax(err error) {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if err = syntax.Err; errors.Is(err, jsontext.ErrDuplicateName) {
			var path []string
			for name := range syntax.JSONPointer.Tokens() {
				path = append(path, showable(name))
			}
			f.Refuse(strings.Join(path[:min(len(path), maxDepth)], "."), "is given twice")
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it ends too soon")
	}
	f.Refuse("request", "is not a JSON object: "+err.Error())
}

// showable makes a caller's field name safe to repeat.
func showable(name string) string {
	if name == "" {
		return `""`
	}
	if sensitive(name) != "" {
		return "(hidden)"
	}
	quoted := strconv.Quote(strings.ToValidUTF8(name[:min(len(name), 64)], ""))
	return quoted[1 : len(quoted)-1]
}

// Err returns the first fault, as an *aggregate.RefusalError.
func (f *Fields) Err() error { return f.err }

// Refuse notes a fault, unless there is one already. The problem follows the field's name.
func (f *Fields) Refuse(field, problem string) {
	if f.err == nil {
		f.err = &aggregate.RefusalError{Code: aggregate.CodeInvalidRequest, Field: field, Message: field + " " + problem}
	}
}

// Has reports whether a field has a value. Null and the empty string are none.
func (f *Fields) Has(name string) bool {
	value := string(f.values[name])
	return value != "" && value != "null" && value != `""`
}

// Require refuses the first of the fields that has no value.
func (f *Fields) Require(names ...string) {
	for _, name := range names {
		if !f.Has(name) {
			f.Refuse(name, "is required")
		}
	}
}

// Text returns a string of at most limit bytes.
func (f *Fields) Text(name string, limit int) string {
	if !f.Has(name) {
		return ""
	}
	unquoted, err := jsontext.AppendUnquote(make([]byte, 0, 64), f.values[name])
	switch text := string(unquoted); {
	case f.values[name].Kind() != '"':
		f.Refuse(name, "must be a string")
	case len(text) > limit:
		f.Refuse(name, fmt.Sprintf("is %d bytes, and the limit is %d", len(text), limit))
	case err != nil || strings.ContainsAny(text, "\x00\uFFFD"):
		// Decoding turns every broken escape into U+FFFD, so two ids could become one.
		f.Refuse(name, "holds a NUL or a broken character")
	default:
		return text
	}
	return ""
}

// Token returns a provider's token or id, or any other short text that is free of card numbers and secrets.
func (f *Fields) Token(name string) string { return f.screened(name, maxToken, sensitive) }

// CallersID returns an id that the caller chose, which may be a number that passes for a card's.
func (f *Fields) CallersID(name string) string { return f.screened(name, maxToken, sensitiveInID) }

// Prose returns a person's words, which are free of card numbers and secrets.
func (f *Fields) Prose(name string) string {
	text := strings.TrimSpace(f.screened(name, maxProse*utf8.UTFMax, sensitive))
	if text == "" && f.Has(name) {
		f.Refuse(name, "is blank")
	}
	if length := utf8.RuneCountInString(text); length > maxProse {
		f.Refuse(name, fmt.Sprintf("is %d characters, and the limit is %d", length, maxProse))
	}
	return text
}

func (f *Fields) screened(name string, limit int, screen func(string) string) string {
	text := f.Text(name, limit)
	if problem := screen(text); problem != "" {
		f.Refuse(name, problem)
		return ""
	}
	return text
}

// OneOf returns one of a few words, given in any letter case.
func OneOf[Word ~string](f *Fields, name string, words ...Word) Word {
	word := Word(strings.ToLower(f.Text(name, maxToken)))
	if word != "" && !slices.Contains(words, word) {
		f.Refuse(name, fmt.Sprintf("must be one of %q", words))
		return ""
	}
	return word
}

// OperationID returns a well-formed operation id.
func (f *Fields) OperationID(name string) events.OperationID {
	id := events.OperationID(strings.TrimSpace(f.Text(name, maxToken)))
	if f.Has(name) && !id.Valid() {
		f.Refuse(name, "is not an operation id; one looks like op_5f_ and 32 hexadecimal digits")
		return ""
	}
	return id
}

// Reference returns a provider's id, which may later become part of a URL.
func (f *Fields) Reference(name string) events.Reference {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	reference := strings.TrimSpace(f.Token(name))
	if strings.Trim(reference, allowed) != "" {
		f.Refuse(name, "may hold only letters, digits, hyphens and underscores")
		return ""
	}
	return events.Reference(reference)
}

// Count returns a whole number between least and most. The unit may be empty.
func (f *Fields) Count(name string, least, most int64, unit string) int64 {
	if !f.Has(name) {
		return 0
	}
	count, err := strconv.ParseInt(string(f.values[name]), 10, 64)
	if err != nil || count < least || count > most {
		if unit != "" {
			unit = " of " + unit
		}
		f.Refuse(name, fmt.Sprintf("must be a whole number%s from %d to %d, without quotes", unit, least, most))
		return 0
	}
	return count
}

// Flag returns a boolean.
func (f *Fields) Flag(name string) bool {
	value := string(f.values[name])
	if f.Has(name) && value != "true" && value != "false" {
		f.Refuse(name, "must be true or false")
	}
	return value == "true"
}

// Wait returns how long the caller is prepared to wait.
func (f *Fields) Wait(otherwise time.Duration) time.Duration {
	if !f.Has("wait") {
		return otherwise
	}
	wait, err := time.ParseDuration(strings.Trim(string(f.values["wait"]), `"`))
	if err != nil || wait < 0 || wait > MaxWait {
		f.Refuse("wait", fmt.Sprintf(`must be a duration such as "5s", of at most %s`, MaxWait))
		return 0
	}
	return wait
}
