package adapter

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"

	"github.com/opledger/opledger/events"
)

// The limits of what a provider sends, far above a page of 100 expanded objects. Bytes alone
// bound nothing: the three of an empty object in a list decode to a struct of hundreds.
const (
	depthMax        = 64
	elementsMax     = 10_000
	membersMax      = 100_000
	webhookBytesMax = 1 << 20
	actionBytesMax  = 128 << 10
)

// Decode is json.Unmarshal for a provider's body, which it first holds to the limits.
// Its library reads as encoding/json does, but faster, and knows no json.Number of that package.
func Decode[Answer any](body []byte, into *Answer) error {
	if err := checkShape(body); err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// CheckWebhookBody refuses a body that is beyond the limits, and says which.
func CheckWebhookBody(body []byte) error {
	if len(body) > webhookBytesMax {
		return errors.New("webhook is larger than 1 MiB")
	}
	return checkShape(body)
}

// checkShape allocates nothing, and leaves the syntax to the decoder.
func checkShape(body []byte) error {
	var inList [depthMax + 1]bool
	var depth, elements, members int
	quoted := false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > depthMax {
				return errors.New("the body is nested more than 64 deep")
			}
			inList[depth] = c == '['
		case c == '}' || c == ']':
			depth = max(depth-1, 0)
		case c == ',' && inList[depth]:
			elements++
		case c == ':':
			members++
		}
		if elements > elementsMax || members > membersMax {
			return errors.New("the body has more than 10,000 items in lists, or 100,000 fields")
		}
	}
	return nil
}

// Action returns what a shopper's browser needs, in compact form, or nothing
// unless that is an object which a record and a reply can hold.
func Action(raw []byte) events.JSON {
	if len(raw) == 0 || len(raw) > actionBytesMax {
		return ""
	}
	action := jsontext.Value(raw).Clone()
	if action.Kind() != '{' || !action.IsValid() || action.Compact() != nil {
		return ""
	}
	return events.JSON(action)
}
