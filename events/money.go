package events

import (
	"fmt"
	"iter"
	"maps"
	"strings"
)

type (
	// Amount is a count of a currency's ISO 4217 minor units.
	Amount int64
	// Currency is an ISO 4217 code in upper case.
	Currency string
)

// MaxAmount is the largest amount of one operation: the twelve digits that
// card networks carry. Sums and exponent changes stay far inside an int64.
const MaxAmount Amount = 999_999_999_999

// Money is an amount in a currency.
type Money struct {
	Amount   Amount   `json:"amount,omitempty"`
	Currency Currency `json:"currency,omitempty"`
}

// ParseCurrency accepts a known code in either case.
func ParseCurrency(code string) (Currency, bool) {
	currency := Currency(strings.ToUpper(code))
	_, known := decimals[currency]
	return currency, known
}

// Currencies yields every known currency, in no order.
func Currencies() iter.Seq[Currency] { return maps.Keys(decimals) }

// Exponent returns the number of decimals that ISO 4217 gives the currency.
func (c Currency) Exponent() int { return decimals[c] }

// Decimal returns the amount in major units, as in "42.00".
func (m Money) Decimal() string {
	exponent := m.Currency.Exponent()
	digits, negative := strings.CutPrefix(fmt.Sprintf("%+0*d", exponent+2, m.Amount), "-")
	digits = strings.TrimPrefix(digits, "+")
	if exponent > 0 {
		point := len(digits) - exponent
		digits = digits[:point] + "." + digits[point:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// String returns the money as a person reads it, as in "42.00 EUR".
func (m Money) String() string { return m.Decimal() + " " + string(m.Currency) }
