package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/opledger/opledger/events"
)

var functions = template.FuncMap{
	"asset":  asset,
	"number": humanize.Comma,
	"plural": plural,
	"label":  func(code any) string { return label(fmt.Sprint(code)) },
	"words":  func(code any) string { return words(fmt.Sprint(code)) },
	"money":  money,
	"amount": func(amount events.Amount, currency events.Currency) string {
		return money(events.Money{Amount: amount, Currency: currency})
	},
	"decimal": func(amount events.Amount, currency events.Currency) string {
		return grouped(events.Money{Amount: amount, Currency: currency})
	},
	"known": func(amount *events.Amount, currency events.Currency) string {
		if amount == nil {
			return notKnown
		}
		return money(events.Money{Amount: *amount, Currency: currency})
	},
	"less":             func(a, b events.Amount) events.Amount { return a - b },
	"breakLabel":       breakLabel,
	"discrepancyLabel": discrepancyLabel,
	"taskLabel":        taskLabel,
	"awaitsAnswer":     awaitsAnswer,
	"verdictWords":     verdictWords[events.Verdict],
	"webhookOutcome":   webhookOutcome,
	"webhookTone":      webhookTone,
	"capitalized":      capitalized,
	"sentence":         sentence,
	"plain":            plain,
	"orderPath":        orderPath,
	"payoutPath":       payoutPath,
	"short":            short,
	"span":             span,
	"ago":              func(t time.Time) string { return relative(time.Until(t)) },
	"past":             past,
	"iso":              iso,
	"utc":              utc,
	"date":             func(t time.Time) string { return t.UTC().Format(dateLayout) },
}

const dateLayout = "2 Jan 2006"

func past(t time.Time) bool  { return t.Before(time.Now()) }
func iso(t time.Time) string { return t.UTC().Format(time.RFC3339) }
func utc(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

func sentence(text string) string { return capitalized(strings.TrimSuffix(text, ".")) + "." }

// states are in the order in which the chart stacks them.
var states = []events.State{
	events.StateSucceeded, events.StateAuthorized, events.StateProcessing, events.StateRequiresAction, events.StatePending,
	events.StateCanceled, events.StateRejected, events.StateFailed, events.StateReversed, events.StateUnknown,
}

func capitalized(text string) string {
	words := []rune(text)
	if len(words) > 0 {
		words[0] = unicode.ToUpper(words[0])
	}
	return string(words)
}

func plural(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(count) + " " + noun
}

func money(m events.Money) string {
	if m.Currency == "" {
		return "—"
	}
	return grouped(m) + "\u00a0" + string(m.Currency)
}

// grouped marks the thousands of an amount, which never passes through a float.
func grouped(m events.Money) string {
	decimal := m.Decimal()
	whole, _, _ := strings.Cut(strings.TrimPrefix(decimal, "-"), ".")
	units, _ := strconv.ParseInt(whole, 10, 64) // It is part of an int64.
	return strings.Replace(decimal, whole, humanize.Comma(units), 1)
}

// short keeps enough of an operation's id to tell it from its neighbours.
func short(id events.OperationID) string { return fmt.Sprintf("%.14s…", id) }

func span(d time.Duration) string {
	switch d = d.Abs(); {
	case d < time.Minute:
		return fmt.Sprintf("%d\u00a0s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d\u00a0min", d/time.Minute)
	case d < 10*time.Hour && d%time.Hour >= time.Minute:
		return fmt.Sprintf("%d\u00a0h %d\u00a0min", d/time.Hour, d%time.Hour/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d\u00a0h", d/time.Hour)
	default:
		return fmt.Sprintf("%d\u00a0days", d/(24*time.Hour))
	}
}

func relative(until time.Duration) string {
	switch {
	case until.Abs() < time.Second:
		return "now"
	case until < 0:
		return span(until) + " ago"
	default:
		return "in " + span(until)
	}
}
