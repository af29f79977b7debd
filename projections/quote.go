package projections

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
)

// spellings returns what a pasted text may stand for. The text itself comes first,
// because spaces and quotes may be part of an order id.
func spellings(text string) []string {
	trimmed := strings.Trim(text, " \t\r\n\u00a0\u200b\ufeff\"'`“”‘’")
	all := []string{text, trimmed, strings.ToUpper(trimmed), strings.ToLower(trimmed), strings.Trim(trimmed, "#.,;:()<>")}
	if address, err := url.Parse(trimmed); err == nil && address.Host != "" { // A page of a provider's dashboard.
		all = append(all, path.Base(address.Path))
	}
	var once []string
	for _, each := range all {
		if each != "" && !slices.Contains(once, each) {
			once = append(once, each)
		}
	}
	return once
}

// zoneSlack widens a quoted day, which is the customer's, to every time zone.
const zoneSlack = 14 * time.Hour

// Quote is an amount as a customer would give it, perhaps with its currency and its day.
type Quote struct {
	// Amounts are its readings, as "1,200" is two.
	Amounts  []decimal
	Currency events.Currency
	// Days are the day's readings, as 02/03/2026 is two.
	Days []time.Time
}

// decimal is digits / 10^places.
type decimal struct {
	digits int64
	places int
}

var (
	amountForm = regexp.MustCompile(`^[-+]?([0-9][0-9.,']{0,17})$`)
	// Symbols that several currencies share say only that the number is money.
	symbols   = strings.NewReplacer("€", " EUR ", "£", " GBP ", "$", " ", "¥", " ", "\u00a0", " ", ", ", " ")
	ordinal   = regexp.MustCompile(`(?i)\b(\d{1,2})(st|nd|rd|th)\b`)
	dayForms  = []string{"2006-1-2", "2006/1/2", "2.1.2006", "2/1/2006", "1/2/2006", "2-1-2006", "2.1.06", "2/1/06", "1/2/06", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	thisYears = []string{"2 Jan", "2 January", "Jan 2", "January 2", "2/1", "1/2"}
)

// ReadQuote reads a text such as "42.00", "€42 yesterday" or "2 March 42,00 EUR".
func ReadQuote(text string, now time.Time) (Quote, bool) {
	const mostWords = 7
	var quote Quote
	words := slices.DeleteFunc(strings.Fields(ordinal.ReplaceAllString(symbols.Replace(text), "$1")), func(word string) bool {
		currency, known := events.ParseCurrency(word)
		if known {
			quote.Currency = currency
		}
		return known || strings.EqualFold(word, "on")
	})
	if len(words) == 0 || len(words) > mostWords {
		return quote, false
	}
	last := len(words) - 1
	for _, reading := range []struct {
		amount string
		day    []string
	}{{words[0], words[1:]}, {words[last], words[:last]}} {
		quote.Amounts, quote.Days = readAmount(reading.amount), readDay(strings.Join(reading.day, " "), now.UTC())
		if len(quote.Amounts) > 0 && (last == 0 || len(quote.Days) > 0) {
			return quote, true
		}
	}
	return Quote{}, false
}

func readAmount(word string) (readings []decimal) {
	match := amountForm.FindStringSubmatch(word)
	if match == nil {
		return nil
	}
	digits, err := strconv.ParseInt(strings.NewReplacer(".", "", ",", "", "'", "").Replace(match[1]), 10, 64)
	if err != nil || digits == 0 || digits > int64(events.MaxAmount) {
		return nil
	}
	const groupSize = 3
	mark := strings.LastIndexAny(match[1], ".,")
	places := len(match[1]) - mark - 1
	if mark < 0 || places == groupSize {
		readings = append(readings, decimal{digits, 0})
	}
	if mark >= 0 {
		readings = append(readings, decimal{digits, places})
	}
	return readings
}

func readDay(text string, now time.Time) (days []time.Time) {
	today := now.Truncate(24 * time.Hour)
	switch strings.ToLower(text) {
	case "today":
		return []time.Time{today}
	case "yesterday":
		return []time.Time{today.AddDate(0, 0, -1)}
	}
	for _, form := range slices.Concat(dayForms, thisYears) {
		day, err := time.Parse(form, text)
		if err == nil && day.Year() == 0 {
			if day = day.AddDate(now.Year(), 0, 0); day.After(now.Add(zoneSlack)) {
				day = day.AddDate(-1, 0, 0)
			}
		}
		if err == nil && !slices.Contains(days, day) {
			days = append(days, day)
		}
	}
	return days
}

// in returns the amount in a currency's minor units, if it has no more decimals than that allows.
func (d decimal) in(exponent int) (events.Amount, bool) {
	for ; d.places < exponent; d.places++ {
		d.digits *= 10
	}
	for ; d.places > exponent && d.digits%10 == 0; d.places-- {
		d.digits /= 10
	}
	return events.Amount(d.digits), d.places == exponent
}

// conditions pick the rows that the quote may mean, each for one amount.
func (q Quote) conditions(amountColumn, timeColumn string) (all []clause) {
	byExponent := map[int][]events.Currency{}
	for currency := range events.Currencies() {
		if q.Currency == "" || q.Currency == currency {
			byExponent[currency.Exponent()] = append(byExponent[currency.Exponent()], currency)
		}
	}
	for _, quoted := range q.Amounts {
		for exponent, currencies := range byExponent {
			amount, exact := quoted.in(exponent)
			if !exact {
				continue
			}
			money := oneOf("currency", currencies).and(amountColumn+" = ?", amount)
			if len(q.Days) == 0 {
				all = append(all, money)
			}
			for _, day := range q.Days {
				all = append(all, money.during(timeColumn, day.Add(-zoneSlack), day.Add(24*time.Hour+zoneSlack)))
			}
		}
	}
	return all
}
