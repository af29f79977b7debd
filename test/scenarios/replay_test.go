package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
)

func (s *shop) orderAsOf(asOf string) client.Order {
	s.t.Helper()
	order, err := s.OrderAsOf(s.t.Context(), orderID, asOf)
	s.NoError(err)
	return order
}

func TestAnOrderReplaysToWhatItWasAtEachMoment(t *testing.T) {
	onBoth(t, func(s *shop) {
		var known []client.Order
		note := func() {
			order := s.order()
			history, err := s.OrderHistory(s.t.Context(), orderID, "")
			s.NoError(err)
			order.AsOf = history.Events[len(history.Events)-1].Time
			for i := range order.Operations {
				order.Operations[i].NextStep = nil
			}
			known = append(known, order)
			s.Advance(time.Minute)
		}
		declined := s.expect(s.paymentBy("pm_declined"), events.StateFailed)
		s.deliver()
		note()
		paid := s.complete(s.successor(declined))
		note()
		s.complete(refund("return-1", 1000))
		note()
		s.NoError(s.Sandbox.OpenDispute(string(paid.ID)))
		s.deliver()
		note()

		s.restart()
		calls := len(s.Sandbox.Requests(""))
		for _, then := range known {
			s.Equal(then, s.orderAsOf(then.AsOf.Format(time.RFC3339Nano)))
		}
		s.Len(s.Sandbox.Requests(""), calls, "a replay asks the provider nothing")
		_, err := s.OrderAsOf(s.t.Context(), orderID, "2001-01-01")
		s.Equal("as_of", s.refusal(err, client.ErrNotFound).Field)
		_, err = s.OrderAsOf(s.t.Context(), orderID, "4")
		s.Equal("as_of", s.refusal(err, client.ErrInvalidRequest).Field)
	})
}

func TestAnOrdersHistoryHasEachOperationsEventsInTheLogsOrder(t *testing.T) {
	s := open(t, adyen)
	s.expect(s.hold(), events.StateAuthorized)
	s.complete(capture("", 4000))
	first, second := s.SubmitAndWait(refund("return-1", 1000)), s.SubmitAndWait(refund("return-2", 500))
	s.accept(reversed(s.Sandbox.DueWebhooks())...)
	s.is(first, events.StateSucceeded)
	s.is(second, events.StateSucceeded)

	whole, err := s.OrderHistory(t.Context(), orderID, "")
	s.NoError(err)
	for _, op := range s.order().Operations {
		s.Equal(s.history(op), slices.DeleteFunc(slices.Clone(whole.Events), func(e client.Event) bool { return e.OperationID != op.ID }))
	}
	s.True(slices.IsSortedFunc(whole.Events, func(a, b client.Event) int { return a.Time.Compare(b.Time) }))

	var paged []client.Event
	for page := (client.History{Next: -1}); page.Next != 0; paged = append(paged, page.Events...) {
		request := map[string]any{"order_id": orderID, "after": max(page.Next, 0), "limit": 7}
		page = client.History{}
		s.NoError(s.Call(t.Context(), "history", request, &page))
	}
	s.Equal(whole.Events, paged)

	_, err = s.OrderHistory(t.Context(), "no such order", "")
	s.refusal(err, client.ErrNotFound)
	s.refusal(s.Call(t.Context(), "history", map[string]any{"order_id": orderID, "id": first.ID}, &whole), client.ErrInvalidRequest)
}

func TestADateIsItsFirstMomentInTheAccountsZone(t *testing.T) {
	const zoneName = "America/Los_Angeles"
	s := open(t, stripe, eachAccount(func(a *config.Account) { a.TimeZone = zoneName }))
	zone, err := time.LoadLocation(zoneName)
	s.NoError(err)
	year, month, today := time.Now().In(zone).Date()
	midnight := time.Date(year, month, today+2, 0, 0, 0, 0, zone)
	s.Advance(time.Until(midnight) - time.Hour)
	paid := s.complete(s.payment())
	s.Advance(2 * time.Hour)
	s.complete(refund("return-1", 1000))

	date := midnight.Format(time.DateOnly)
	then := s.orderAsOf(date)
	s.True(then.AsOf.Equal(midnight))
	s.Equal([]events.Amount{4200, 0}, []events.Amount{then.Totals.Captured, then.Totals.Refunded})
	ofOrder, err := s.OrderHistory(t.Context(), orderID, date)
	s.NoError(err)
	ofPayment, err := s.History(t.Context(), paid.ID, date)
	s.NoError(err)
	s.NotEmpty(ofPayment.Events)
	s.Equal(ofPayment.Events, ofOrder.Events)
}
