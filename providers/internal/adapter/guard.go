package adapter

import (
	"regexp"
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

// networkIDs are numbers that the card networks issue, which can look like a card's.
var networkIDs = []string{"networktxreference", "networkpaymentreference", "trackingnumber"}

// cardNumber has the large networks' prefixes and lengths only, to spare other long numbers.
var cardNumber = regexp.MustCompile(`^(?:(?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13})$`)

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

// CheckContent refuses card data anywhere, and at any depth the owned names,
// given folded. Names inside metadata are the caller's own.
func (v Value) CheckContent(owned []string) error {
	metadata := v.Path + ".metadata."
	return v.Walk(func(name string, value Value) error {
		folded := Fold(name)
		switch {
		case isCardNumber(value.Text) && !slices.Contains(networkIDs, folded):
			return Refuse(value.Path, cardData)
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

func isCardNumber(text string) bool {
	if len(text) < 15 || len(text) > 32 {
		return false
	}
	digits := strings.ReplaceAll(strings.ReplaceAll(text, " ", ""), "-", "")
	if !cardNumber.MatchString(digits) {
		return false
	}
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += digit/10 + digit%10
	}
	return sum%10 == 0
}
