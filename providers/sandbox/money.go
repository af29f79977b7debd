package sandbox

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	million   = 1_000_000
	amountMax = 999_999_999_999
)

// money is an amount in the units of one provider's API, which are not always those of ISO 4217.
type money struct {
	units    int64
	currency string // in capitals
}

func isCurrency(code string) bool {
	return len(code) == 3 && strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

func exponent(currency, zero, three string) int {
	switch {
	case strings.Contains(zero, currency):
		return 0
	case strings.Contains(three, currency):
		return 3
	}
	return 2
}

func isoExponent(currency string) int {
	if currency == "CLF" || currency == "UYW" {
		return 4
	}
	return exponent(currency,
		"BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF", "BHD IQD JOD KWD LYD OMR TND")
}

func (p Provider) exponent(currency string) int {
	if p == Stripe {
		return exponent(currency, "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF", "BHD JOD KWD OMR TND")
	}
	return exponent(currency,
		"CVE DJF GNF IDR JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF", "BHD IQD JOD KWD LYD OMR TND")
}

func rescale(amount int64, from, to int) int64 {
	for ; from < to; from++ {
		amount *= 10
	}
	for ; from > to; from-- {
		amount /= 10
	}
	return amount
}

func (p Provider) toISO(m money) int64 {
	return rescale(m.units, p.exponent(m.currency), isoExponent(m.currency))
}

func (p Provider) fromISO(amount int64, currency string) money {
	return money{rescale(amount, isoExponent(currency), p.exponent(currency)), currency}
}

// whole drops what is smaller than the currency's minor unit.
func (p Provider) whole(m money) money { return p.fromISO(p.toISO(m), m.currency) }

// major writes an amount as reports do.
func (p Provider) major(m money) string { return decimal(m.units, p.exponent(m.currency)) }

func decimal(amount int64, places int) string {
	switch {
	case amount < 0:
		return "-" + decimal(-amount, places)
	case places == 0:
		return strconv.FormatInt(amount, 10)
	}
	unit := rescale(1, 0, places)
	return fmt.Sprintf("%d.%0*d", amount/unit, places, amount%unit)
}
