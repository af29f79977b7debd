package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
)

func TestAnOrderIsCalledCompleteOnlyIfThatIsAll(t *testing.T) {
	const message = "Your payment is complete"
	printed := func(order client.Order) string {
		var out strings.Builder
		order.CustomerMessage, order.Totals.Currency = message, "EUR"
		require.NoError(t, cli.PrintOrder(&out, order))
		return out.String()
	}
	require.Contains(t, printed(client.Order{}), message)
	for name, order := range map[string]client.Order{
		"refunded":      {Totals: client.Totals{Refunded: 100}},
		"disputed":      {Totals: client.Totals{Disputed: 100}},
		"refund failed": {Operations: []client.Operation{{Type: events.KindRefund, State: events.StateFailed}}},
		"charged twice": {Operations: []client.Operation{{Discrepancies: []client.Discrepancy{{Kind: events.DiscrepancyDuplicateCharge}}}}},
	} {
		require.NotContains(t, printed(order), message, name)
	}
}
