package present

import (
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

func checkout(op *aggregate.Operation) *client.Checkout {
	c := op.Checkout()
	if c.ID == "" {
		return nil
	}
	return &client.Checkout{ID: c.ID, ExpiresAt: c.ExpiresAt}
}

// awaitedReport says what a hosted payment, or its cancel, waits for once no call can end its checkout. It is empty for any other.
func awaitedReport(order *aggregate.Order, op *aggregate.Operation) string {
	payment := order.PaymentOf(op)
	if payment == nil || op.State != events.StateProcessing || payment.State != events.StateProcessing || payment.Reason == "" {
		return ""
	}
	from, to := payment.CheckoutLife()
	if to.IsZero() || payment.Totals.Authorized > 0 {
		return ""
	}
	return "The provider cannot close the checkout, and a try begun from " + from.Format(time.RFC3339) + " to " + to.Format(time.RFC3339) +
		" may still succeed. A webhook would tell of that. Otherwise it ends once a report of every attempt covers that time."
}
