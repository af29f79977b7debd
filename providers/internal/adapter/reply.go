package adapter

import (
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// Unanswered classifies a send that got no reply.
func Unanswered(failure providers.Failure) events.Classification {
	class := events.ClassAmbiguous
	if failure == providers.FailureNotSent {
		class = events.ClassNotSent
	}
	return events.Classification{Class: class, Rule: events.Rule("transport." + failure), Advice: events.AdviceRetry}
}

// IsToken reports whether text can be an id or a code: short, and safe as one
// segment of a path or a file name.
func IsToken(text string) bool {
	const lengthMax = 255
	return text != "" && len(text) <= lengthMax && text[0] != '.' && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-' && r != '.'
	})
}

// Reference returns a provider's id, or nothing if the text cannot be one.
func Reference(text string) events.Reference {
	if IsToken(text) {
		return events.Reference(text)
	}
	return ""
}

// Reason returns the first of the texts that is a code. Prose never gets through.
func Reason(texts ...string) events.Reason {
	const lengthMax = 80
	for _, text := range texts {
		if IsToken(text) && len(text) <= lengthMax {
			return events.Reason(text)
		}
	}
	return ""
}

// Operation returns our id, or nothing if the text is not one.
func Operation(text string) events.OperationID {
	if id := events.OperationID(text); id.Valid() {
		return id
	}
	return ""
}
