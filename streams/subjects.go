package streams

import (
	"strings"

	"github.com/opledger/opledger/events"
)

func entitySubject(entity events.EntityID) string {
	return prefixEvents + entity.Shard() + "." + string(entity)
}

func subjectEntity(subject string) events.EntityID {
	return events.EntityID(subject[strings.LastIndexByte(subject, '.')+1:])
}

// OutcomeSubject is where an operation's arrival in a state is announced.
func OutcomeSubject(state events.State, id events.OperationID) string {
	return prefixOutcomes + string(state) + "." + string(id)
}

// RefusedSubject is where the refusal of a source's published intent is
// announced. What a subject cannot hold becomes an underscore.
func RefusedSubject(source string) string {
	tokens := strings.Split(source[:min(len(source), maxSourceBytes)], ".")
	for i, token := range tokens {
		tokens[i] = strings.Map(func(r rune) rune {
			if r <= ' ' || r > '~' || r == '*' || r == '>' {
				return '_'
			}
			return r
		}, token)
		if token == "" {
			tokens[i] = "_"
		}
	}
	return prefixOutcomes + "refused." + strings.Join(tokens, ".")
}

// OrderSubject is where the changes of the order that has a root are announced. An order keeps its shard.
func OrderSubject(root events.EntityID) string { return prefixOrders + root.Shard() }

// FulfilmentSubject is where the fulfilment that a payment earned is announced.
// It names only the shard, as the server keeps every subject in memory for ever.
func FulfilmentSubject(payment events.OperationID) string {
	return prefixFulfilments + payment.Entity().Shard()
}

// maxSourceBytes keeps a subject well inside the protocol's control line.
const maxSourceBytes = 255

// isName reports whether text is safe as one token of a subject and as a file name.
func isName(text string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return text != "" && len(text) <= 64 && strings.Trim(text, allowed) == ""
}
