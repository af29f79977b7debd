package events_test

import (
	"math"
	"strings"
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
		"1.00 BGN":                  {Amount: 100, Currency: "BGN"},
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

// A new currency joins this list. No code ever leaves it, or moves to another line.
func TestACurrencysDecimalsNeverChange(t *testing.T) {
	t.Parallel()
	for exponent, codes := range map[int]string{
		0: `BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF`,
		2: `AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV BRL BSD BTN BWP BYN BZD CAD CDF
			CHE CHF CHW CNY COP COU CRC CUC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GTQ
			GYD HKD HNL HRK HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD LSL MAD MDL MGA MKD
			MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD
			RUB SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD TZS UAH
			USD USN UYU UZS VED VES WST XAD XCD XCG YER ZAR ZMW ZWG ZWL`,
		3: `BHD IQD JOD KWD LYD OMR TND`,
		4: `CLF UYW`,
	} {
		for code := range strings.FieldsSeq(codes) {
			currency, known := events.ParseCurrency(code)
			assert.True(t, known, code)
			assert.Equal(t, exponent, currency.Exponent(), code)
		}
	}
}
