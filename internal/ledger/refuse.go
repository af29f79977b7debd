package ledger

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// RefusedMessage is a published message that could not become an operation.
type RefusedMessage struct {
	Source, MessageID string
	Sequence          uint64
	OrderID           events.OrderID
	Body              []byte
}

// Refuse records a message's refusal, once. The body's digest is keyed, so that nobody can test a guess at it.
func (l *Ledger) Refuse(ctx context.Context, caller Caller, message RefusedMessage, why *aggregate.RefusalError) error {
	keys, err := l.dataKeysThat(ctx, func(keys DataKeys) bool { return l.now().Before(keys.newest.Until) })
	if err != nil {
		return err
	}
	digest := keys.ring.Encrypt(keys.newest.ID, message.OrderID, "intent", string(message.Body)).Digest
	refusal := events.IntentRefused{
		Source: message.Source, MessageID: message.MessageID, Sequence: message.Sequence, BodyDigest: events.Sum([]byte(digest)), OrderID: message.OrderID,
		Code: string(why.Code),
	}
	refusal.Field, refusal.Message = withoutCallersNames(why)
	entity := events.NewEntityID(events.EntityRefusal, refusal.Source, strconv.FormatUint(refusal.Sequence, 10), string(refusal.BodyDigest))
	return l.note(ctx, entity, caller, func(history []streams.Stored) (events.Record, error) {
		if len(history) > 0 {
			return events.Record{}, nil
		}
		return events.Record{Events: []events.Event{refusal}}, nil
	})
}

// fieldName is the shape of an intent's own fields, and of their misspellings.
var fieldName = regexp.MustCompile(`^[A-Za-z_]{0,32}$`)

// withoutCallersNames returns a refusal's field and message as the log may keep them. The names within
// provider_params are the caller's to choose, and can be as personal as its values.
func withoutCallersNames(why *aggregate.RefusalError) (field, message string) {
	field, _, nested := strings.Cut(why.Field, ".")
	switch {
	case !nested && fieldName.MatchString(field):
		return why.Field, why.Message
	case field != "provider_params":
		field = "request"
	}
	return field, strings.Replace(why.Message, why.Field, "a field within "+field, 1) + " (submit the intent to be told which)"
}
