package console

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

func spaced(text string) string { return strings.ReplaceAll(text, "\u00a0", " ") }

func TestMoneyIsExactAndGrouped(t *testing.T) {
	t.Parallel()
	for expected, m := range map[string]events.Money{
		"0.05 EUR":             {Amount: 5, Currency: "EUR"},
		"-999.99 EUR":          {Amount: -99999, Currency: "EUR"},
		"-1,000.00 EUR":        {Amount: -100000, Currency: "EUR"},
		"123,456 JPY":          {Amount: 123456, Currency: "JPY"},
		"1.234 KWD":            {Amount: 1234, Currency: "KWD"},
		"9,999,999,999.99 USD": {Amount: events.MaxAmount, Currency: "USD"},
		"—":                    {},
	} {
		require.Equal(t, expected, spaced(money(m)))
	}
}

func TestTimesAreToldInWords(t *testing.T) {
	t.Parallel()
	for expected, until := range map[string]time.Duration{
		"now": -time.Millisecond, "59 s ago": -59 * time.Second, "in 2 min": 150 * time.Second,
		"in 1 h 59 min": 119 * time.Minute, "47 h ago": -47 * time.Hour, "in 7 days": 7 * day,
	} {
		require.Equal(t, expected, spaced(relative(until)))
	}
}

func TestOneUnknownAmongThousandsIsDrawn(t *testing.T) {
	t.Parallel()
	window := projections.Window{Now: time.Date(2026, 3, 2, 9, 30, 10, 0, time.UTC), Step: time.Minute, Steps: 2}
	chart := newColumnChart(periods[0], window, []map[events.State]int64{{}, {"succeeded": 6000, "unknown": 1}})
	require.Equal(t, tick{0, "8k"}, chart.Levels[4])
	require.Equal(t, []tick{{75, "09:30"}}, chart.Times)
	require.Empty(t, chart.Columns[0].Blocks)
	require.Equal(t, []block{{"succeeded", 25, 75}, {"unknown", 23.8, 1.2}}, chart.Columns[1].Blocks)
}

func TestALoginLeadsOnlyToThisConsole(t *testing.T) {
	t.Parallel()
	require.Equal(t, "/operations?q=a%5Cb", localPath("/operations?q=a%5Cb"))
	for _, next := range []string{"", "//shop.example", `/\shop.example`, "https://shop.example", "/\t/shop.example", "javascript:1"} {
		require.Equal(t, "/", localPath(next), next)
	}
}

func TestTheLedgersMessagesLoseTheirCodes(t *testing.T) {
	t.Parallel()
	for message, expected := range map[string]string{
		"nothing proves that this payment is not_charged: ask again": "nothing proves that this payment is not charged: ask again",
		"provider_reference applies only to the outcome charged":     "provider reference applies only to the outcome charged",
		"cancel before 2026-03-02T10:30:00+01:00: it goes out":       "cancel before 2 Mar 2026, 09:30:00 UTC: it goes out",
		"pi_3Nx and cus_1 by rule stripe.key_in_use":                 "pi_3Nx and cus_1 by rule stripe.key_in_use",
	} {
		require.Equal(t, expected, plain(message))
	}
}

func TestARightCoversAVerbAsNATSHasIt(t *testing.T) {
	t.Parallel()
	for pattern, covers := range map[string]bool{
		"ledger.api.resolve": true, "ledger.api.*": true, "ledger.>": true, ">": true, "*.*.resolve": true,
		"ledger.api.get": false, "ledger.*": false, "ledger.api.resolve.>": false, "ledger.api": false,
	} {
		require.Equal(t, covers, subjectMatches(pattern, "ledger.api.resolve"), pattern)
	}
}
