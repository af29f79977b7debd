package adapter

import (
	"slices"
	"strings"
	"unicode"
)

// Why a parameter is refused.
const (
	OwnedByLedger = "is set by the ledger, or changes what the ledger sets"
	cardData      = "is card data, which the ledger never stores; send a token"
)

// cardFields are the providers' names for raw card data, folded.
var cardFields = []string{
	"number", "cardnumber", "pan", "cvc", "cvv", "cvc2", "cvv2", "cardcvc", "securitycode", "cryptogram", "cavv",
	"expmonth", "expyear", "expirymonth", "expiryyear", "cardexpirymonth", "cardexpiryyear",
}

// Fold reduces a name to its letters and digits in lower case, so that no
// spelling of a refused name gets past.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(unicode.ToUpper(r))
		}
		return -1
	}, name)
}

// CheckNames refuses a top-level field that is not allowed. Owned ones, given
// folded, get a message of their own.
func (v Value) CheckNames(allowed, owned []string, what string) error {
	for _, name := range v.Names() {
		root, _, _ := strings.Cut(strings.ReplaceAll(name, "[", "."), ".")
		switch path := v.Fields[name].Path; {
		case slices.Contains(allowed, name):
		case slices.Contains(owned, Fold(root)):
			return Refuse(path, OwnedByLedger)
		default:
			return Refuse(path, "is not a field that the ledger can send with "+what)
		}
	}
	return nil
}

// CheckContent refuses, at any depth, the names of card data and the owned ones,
// given folded. Names inside metadata are the caller's own. The API has screened the values.
func (v Value) CheckContent(owned []string) error {
	metadata := v.Path + ".metadata."
	return v.Walk(func(name string, value Value) error {
		folded := Fold(name)
		switch {
		case strings.HasPrefix(value.Path, metadata):
		case strings.HasSuffix(value.Path, ".airline.ticket.number"): // The one other "number".
		case slices.Contains(cardFields, folded):
			return Refuse(value.Path, cardData)
		case slices.Contains(owned, folded):
			return Refuse(value.Path, OwnedByLedger)
		}
		return nil
	})
}
