package adapter

import "github.com/opledger/opledger/events"

// Rescale moves an amount from one exponent to another. It is not exact if
// digits were dropped, which rounds towards zero.
func Rescale(amount int64, from, to int) (scaled int64, exact bool) {
	exact = true
	for ; from < to; from++ {
		amount *= 10
	}
	for ; from > to; from-- {
		exact = exact && amount%10 == 0
		amount /= 10
	}
	return amount, exact
}

// ReadMoney converts a provider's signed amount to ISO 4217 minor units,
// dropping any fraction of one. An unknown currency or an absurd amount is not ok.
func ReadMoney(units int64, code string, exponent func(events.Currency) int) (money events.Money, ok bool) {
	const unitsMax = 100 * int64(events.MaxAmount)
	currency, ok := events.ParseCurrency(code)
	if !ok || units > unitsMax || units < -unitsMax {
		return events.Money{}, false
	}
	amount, _ := Rescale(units, exponent(currency), currency.Exponent())
	return events.Money{Amount: events.Amount(amount), Currency: currency}, true
}

// FoundMoney is ReadMoney for a finding, which has a positive amount or none.
func FoundMoney(units int64, code string, exponent func(events.Currency) int) events.Money {
	if money, _ := ReadMoney(units, code, exponent); money.Amount > 0 {
		return money
	}
	return events.Money{}
}
