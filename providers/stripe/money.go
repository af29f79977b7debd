package stripe

import (
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// exponent is the number of decimals in Stripe's amounts. ISK and UGX have two
// although ISO 4217 gives them none, and MGA is the other way round.
func exponent(currency events.Currency) int {
	switch currency {
	case "BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0
	case "BHD", "JOD", "KWD", "OMR", "TND":
		return 3
	}
	return 2
}

// toUnits converts money to Stripe's units, or refuses an amount that they cannot express.
func toUnits(money events.Money) (int64, error) {
	decimals := exponent(money.Currency)
	units, exact := adapter.Rescale(int64(money.Amount), money.Currency.Exponent(), decimals)
	switch {
	case !exact, decimals == 3 && units%10 != 0:
		return 0, adapter.Refuse("amount", money.String()+" has more decimals than Stripe takes")
	case units > int64(events.MaxAmount):
		return 0, adapter.Refuse("amount", money.String()+" has more digits than Stripe takes")
	}
	return units, nil
}

// foundMoney converts the amount of a Stripe object for a finding.
func foundMoney(units int64, currency string) events.Money {
	return adapter.FoundMoney(units, currency, exponent)
}
