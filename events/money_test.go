package events_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
)

func TestMoneyIsShownWithItsCurrencysDecimals(t *testing.T) {
	t.Parallel()
	for want, money := range map[string]events.Money{
		"42.00 EUR":                 {Amount: 4200, Currency: "EUR"},
		"0.00 EUR":                  {Currency: "EUR"},
		"0.05 USD":                  {Amount: 5, Currency: "USD"},
		"-0.05 USD":                 {Amount: -5, Currency: "USD"},
		"4200 JPY":                  {Amount: 4200, Currency: "JPY"},
		"0 JPY":                     {Currency: "JPY"},
		"-7 ISK":                    {Amount: -7, Currency: "ISK"},
		"1.00 HUF":                  {Amount: 100, Currency: "HUF"},
		"1.00 IDR":                  {Amount: 100, Currency: "IDR"},
		"4.200 KWD":                 {Amount: 4200, Currency: "KWD"},
		"0.001 IQD":                 {Amount: 1, Currency: "IQD"},
		"9999999999.99 EUR":         {Amount: events.MaxAmount, Currency: "EUR"},
		"-92233720368547758.08 EUR": {Amount: math.MinInt64, Currency: "EUR"},
	} {
		assert.Equal(t, want, money.String())
	}
}

func TestParseCurrency(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"EUR", "eur", "Eur"} {
		currency, ok := events.ParseCurrency(code)
		assert.True(t, ok, code)
		assert.EqualValues(t, "EUR", currency)
	}
	for _, code := range []string{"", "EU", "EURO", "ZZZ", "€", "978"} {
		_, ok := events.ParseCurrency(code)
		assert.False(t, ok, code)
	}
}
