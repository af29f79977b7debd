package simulation

import (
	"context"
	"encoding/json"
	"time"

	"github.com/opledger/opledger/events"
)

// shopperActs is a shopper who pays in the browser or passes 3-D Secure, even
// in a tab that was left open after a decline.
func (w *world) shopperActs(op *operation) {
	id := string(op.id)
	defer w.fetchWebhooks()
	finish := w.sandbox.CompleteAction
	if w.chance(0.15) {
		finish = w.sandbox.FailAction
	}
	details, err := finish(id)
	switch {
	case err == nil && details != nil:
		w.note(op.order, "the shopper returns to %s", op)
		encoded, err := json.Marshal(map[string]map[string]string{"details": details})
		must(err)
		resume := func() {
			w.request(op.order, func(ctx context.Context, p *process) error {
				// After a loss the payment may have come back as one that takes no details, which the API only refreshes.
				view, err := p.Get(ctx, op.id)
				switch {
				case err != nil:
				case view.Operation.Flow == events.FlowHosted || !p.Policy(view.Operation.Account).TakesDetails:
					_, err = p.Query(ctx, shop, op.id)
				default:
					_, err = p.Continue(ctx, shop, op.id, events.JSON(encoded))
				}
				return err
			})
		}
		resume()
		w.maybe(0.3, time.Hour, resume)
	case err == nil:
		w.note(op.order, "the shopper ends 3-D Secure on %s", op)
	case op.intent.Account == stripeAccount:
		method := w.method()
		if w.sandbox.ConfirmInBrowser(id, method) == nil {
			w.note(op.order, "the shopper confirms %s with %s", op, method)
			op.confirms++
			w.maybe(0.7, time.Hour, func() { w.shopperActs(op) })
		}
	}
}

// upset has money move, or move back, without the ledger's doing.
func (w *world) upset(op *operation) {
	if w.weather.upset == 0 {
		return
	}
	sb, id, payment := w.sandbox, string(op.id), op.intent.Type == events.KindPayment
	happen := func(what string, act func(string) error, then func()) {
		w.maybe(w.weather.upset, time.Second, func() {
			w.aside(op, what, func() error { return act(id) }, then)
		})
	}
	switch state := op.state; {
	case payment && state.Void():
		happen("succeeds late", sb.SucceedLate, func() { op.revived = true })
	case state == events.StateAuthorized:
		happen("is cancelled outside", sb.CancelOutside, nil)
		happen("expires early", sb.ExpireHold, nil)
		happen("is captured outside", func(id string) error {
			_, err := sb.CaptureOutside(id, int64(op.intent.Amount)/pick[int64](w.dice, 1, 2, 4))
			return err
		}, nil)
	case state != events.StateSucceeded:
	case op.intent.Type == events.KindRefund:
		happen("bounces", pick(w.dice, sb.FailRefund, sb.ReverseRefund), func() {
			if op.order.undone = true; w.chance(0.3) {
				w.aside(op, "is paid after all", func() error { return sb.RecoverRefund(id) }, func() { op.order.recovered = true })
			}
		})
	case payment:
		happen("is refunded outside", func(id string) error {
			_, err := sb.RefundOutside(id, int64(op.intent.Amount)/pick[int64](w.dice, 1, 2))
			return err
		}, nil)
		w.maybe(w.weather.upset, time.Second, func() { w.dispute(op) })
		happen("has its capture fail", sb.FailCapture, func() {
			if op.order.undone = true; w.chance(0.5) {
				w.aside(op, "has its capture recovered", func() error { return sb.RecoverCapture(id) }, func() { op.order.recovered = true })
			}
		})
	}
}

// dispute plays one dispute's whole course, and sometimes a further dispute.
func (w *world) dispute(op *operation) {
	sb, won := w.sandbox, w.chance(0.5)
	var id string
	w.aside(op, "is disputed", func() (err error) {
		id, err = sb.DisputePart(string(op.id), int64(op.intent.Amount)/4*pick[int64](w.dice, 0, 0, 1, 2))
		return err
	}, func() {
		op.disputed = true
		w.maybe(0.4, 5*day, func() { w.dispute(op) })
		w.aside(op, "has a dispute decided", func() error { return sb.CloseDispute(id, won) }, func() {
			switch {
			case w.chance(0.6):
			case won:
				w.aside(op, "is charged back again", func() error { return sb.SecondChargeback(id) }, nil)
			default:
				w.aside(op, "wins its dispute late", func() error { return sb.CloseDispute(id, true) }, nil)
			}
		})
	})
}

// aside tries something at the provider later: at least two seconds, since
// Adyen dates its events to the second.
func (w *world) aside(op *operation, what string, act func() error, then func()) {
	w.after(w.between(2*time.Second, 5*day), func() {
		if w.calm || act() != nil {
			return
		}
		w.tally.Faults.Upsets++
		w.note(op.order, "at the provider, %s %s", op, what)
		if w.fetchWebhooks(); then != nil {
			then()
		}
	})
}
