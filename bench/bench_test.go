package main

import (
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMedian(t *testing.T) {
	t.Parallel()
	require.Equal(t, int64(7), median([]int64{7}))
	require.Equal(t, int64(5), median([]int64{900, 1, 5}))
	require.InDelta(t, 2.5, median([]float64{4, 1, 3, 2}), 0)
}

func TestPercentileIsByNearestRank(t *testing.T) {
	t.Parallel()
	var values []time.Duration
	for i := range time.Duration(200) {
		values = append(values, 200-i)
	}
	require.Equal(t, time.Duration(100), percentile(values, 50))
	require.Equal(t, time.Duration(198), percentile(values, 99))
	require.Equal(t, time.Duration(3), percentile([]time.Duration{3}, 99))
}

func TestOnlyOutcomesInsideTheWindowCount(t *testing.T) {
	t.Parallel()
	samples := []sample{{ended: 9, took: 1}, {ended: 10, took: 2}, {ended: 19, took: 3}, {ended: 20, took: 4}}
	require.Equal(t, []time.Duration{2, 3}, within(samples, 10, 20))
}

func TestCountCheck(t *testing.T) {
	t.Parallel()
	type charge struct {
		key   string
		order order
	}
	for name, c := range map[string]struct {
		charges []charge
		fault   string
	}{
		"each once":         {[]charge{{"a", 0}, {"b", 1}}, ""},
		"resent under key":  {[]charge{{"a", 0}, {"a", 0}, {"b", 1}}, ""},
		"double charge":     {[]charge{{"a", 0}, {"b", 1}, {"c", 1}}, "order-000000001 2 times"},
		"resent, no key":    {[]charge{{"", 0}, {"", 0}, {"b", 1}}, "order-000000000 2 times"},
		"never charged":     {[]charge{{"a", 0}}, "order-000000001 0 times"},
		"charged, no order": {[]charge{{"a", 0}, {"b", 1}, {"c", 2}}, "3 customers for 2 orders"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(newProvider())
			defer server.Close()
			for _, charge := range c.charges {
				_, err := adyen{server.Client(), server.URL}.charge(t.Context(), charge.key, charge.order.intent(adyenAccount))
				require.NoError(t, err)
			}
			if err := (remoteProvider{url: server.URL}).check(t.Context(), 0, 2); c.fault == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.fault)
			}
		})
	}
}

func TestClosingEndsWhatWasStarted(t *testing.T) {
	t.Parallel()
	b := &bench{scratch: t.TempDir()}
	p, err := b.start("sleep", "sleep", "600")
	require.NoError(t, err)
	b.close()
	require.Equal(t, syscall.SIGTERM, p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal())
	require.NoDirExists(t, b.scratch)
}
