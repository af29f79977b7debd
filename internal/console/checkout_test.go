package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestACheckoutIsFoundByItsIDAndSaysWhatItWaitsFor(t *testing.T) {
	s := openSite(t)
	intent := ledgertest.Payment(ledgertest.Adyen, "H-1")
	intent.Flow, intent.PaymentMethod = events.FlowHosted, ""
	op := s.SubmitAndWait(intent)
	s.catchUp()
	v, id := s.visitor(), string(op.Checkout.ID)
	open := v.get(path(op))
	open.says(t, http.StatusOK, "Not so far", "Checkout "+id, "Checkout expires")
	require.NotContains(t, open.body, "Ab02b4c0", "the session's data is a secret")
	require.Contains(t, v.get("/operations?q="+id).body, "H-1")

	s.SubmitAndWait(events.Intent{OrderID: "H-1", Type: events.KindCancel})
	s.catchUp()
	v.get("/order?id=H-1").says(t, http.StatusOK, "Not so far", "No payment at the checkout is known", "a report of every attempt")
}
