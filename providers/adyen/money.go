package adyen

import (
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// amount is money as Adyen writes it.
type amount struct {
	Currency string `json:"currency"`
	Value    int64  `json:"value"`
}

// exponent is the number of decimals in Adyen's amounts. CLP and ISK have two
// although ISO 4217 gives them none, and CVE and IDR are the other way round.
func exponent(currency events.Currency) int {
	switch currency {
	case "CVE", "DJF", "GNF", "IDR", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0
	case "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND":
		return 3
	}
	return 2
}

// toAmount converts money to Adyen's units, or refuses an amount that they cannot express.
func toAmount(money events.Money) (amount, error) {
	value, exact := adapter.Rescale(int64(money.Amount), money.Currency.Exponent(), exponent(money.Currency))
	switch {
	case !exact:
		return amount{}, adapter.Refuse("amount", money.String()+" has more decimals than Adyen takes")
	case value > int64(events.MaxAmount):
		return amount{}, adapter.Refuse("amount", money.String()+" has more digits than Adyen takes")
	}
	return amount{Currency: string(money.Currency), Value: value}, nil
}

// found converts an amount for a finding.
func (a amount) found() events.Money { return adapter.FoundMoney(a.Value, a.Currency, exponent) }
