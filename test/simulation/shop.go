package simulation

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// maxOperations is how large the shop lets an order grow.
const maxOperations = 12

const notFinal = `{"final_capture":false}`

var (
	shop       = ledger.Caller{Actor: "shop"}
	errClosing = fmt.Errorf("the predecessor is being cancelled: %w", streams.ErrUnavailable)
)

// openShop places orders in bursts, so that one crash hits several.
func (w *world) openShop() {
	var burst instant
	for i := range ordersPerRun {
		if i%10 == 0 {
			burst = time.Duration(w.Int64N(int64(tradingFor)))
			w.planOutages(burst)
		}
		o := &order{id: events.OrderID("order-" + strconv.Itoa(i)), amount: events.Amount(1200 * (1 + w.IntN(50)))}
		o.currency = pick[events.Currency](w.dice, "EUR", "EUR", "USD", "JPY", "ISK")
		o.inParts = w.chance(0.2)
		w.orders = append(w.orders, o)
		w.after(burst+w.between(time.Millisecond, time.Minute), func() { w.pay(o, "") })
	}
	w.planPayoutRuns()
}

// maybe does something later, if the dice agree and the shop is then still open.
func (w *world) maybe(p float64, within time.Duration, act func()) {
	if w.chance(p) && (w.losses == nil || !w.losses.replaying) {
		w.after(w.between(time.Millisecond, within), func() {
			if !w.calm {
				act()
			}
		})
	}
}

func (w *world) method() string {
	return pick(w.dice, "pm_card", "pm_card", "pm_card", "pm_card", "pm_card", "pm_card", "pm_declined", "pm_declined",
		"pm_3ds", "pm_3ds", "pm_slow", "pm_3ds_declined", "pm_slow_declined", "pm_3ds_slow")
}

// pay sometimes races itself, as two tabs of a browser would.
func (w *world) pay(o *order, supersedes events.OperationID) {
	if o.isPayoutRun() {
		return
	}
	intent := w.payment(o, supersedes)
	// Once an order has parts, a plain payment must be refused.
	if o.inParts && (len(o.operations) == 0 || w.chance(0.95)) {
		intent = w.asPart(o, intent)
	}
	w.submit(o, intent)
	w.maybe(0.1, time.Second, func() { w.pay(o, supersedes) })
}

// payInTheOtherWay begins an order in parts with a plain payment, and a plain one with a part.
func (w *world) payInTheOtherWay(o *order) {
	if intent := w.payment(o, ""); o.inParts {
		w.submit(o, intent)
	} else {
		w.submit(o, w.asPart(o, intent))
	}
}

func (w *world) payment(o *order, supersedes events.OperationID) events.Intent {
	intent := events.Intent{
		OrderID: o.id, Type: events.KindPayment, Account: pick(w.dice, stripeAccount, adyenAccount), Supersedes: supersedes,
		Amount: o.amount, Currency: o.currency, Customer: "cus_" + string(o.id), PaymentMethod: w.method(),
		Capture: pick(w.dice, events.CaptureAutomatic, events.CaptureManual),
	}
	if intent.Account == stripeAccount && w.chance(0.25) {
		intent.PaymentMethod, intent.Customer = "", ""
	}
	if w.chance(0.25) {
		intent.SendWithin = events.Duration(w.between(time.Second, 2*day).Round(time.Millisecond))
	}
	if intent.PaymentMethod != "" && w.chance(0.15) {
		intent.PaymentMethod = pick(w.dice, "pm_review", "pm_review_rejected", "pm_fraud", "pm_voucher", "pm_ideal")
	}
	if w.unaided && intent.PaymentMethod == "pm_ideal" {
		// If the reply is lost, only a report can tell that such a hold was captured.
		intent.Capture = events.CaptureAutomatic
	}
	if intent.Account == stripeAccount && intent.Capture == events.CaptureAutomatic && w.chance(0.15) {
		intent.Destination = o.ownSeller()
	}
	if w.chance(0.2) {
		intent.Flow, intent.PaymentMethod = events.FlowHosted, ""
	}
	return intent
}

func (w *world) change(o *order, kind events.Kind) {
	intent := events.Intent{OrderID: o.id, Type: kind}
	if kind != events.KindCancel {
		intent.Reference, intent.Currency = strconv.Itoa(w.IntN(8)), o.currency
		intent.Amount = o.amount / pick[events.Amount](w.dice, 1, 2, 3, 4, 6)
	}
	payments := o.payments()
	if o.inParts && len(payments) > 0 {
		part := pick(w.dice, payments...)
		intent.PaymentID, intent.Reference = part.id, strconv.Itoa(w.IntN(8))
		if kind != events.KindCancel {
			intent.Amount = part.intent.Amount / pick[events.Amount](w.dice, 1, 1, 2, 4)
		}
	}
	onlyStripe := !slices.ContainsFunc(payments, func(op *operation) bool { return op.intent.Account != stripeAccount })
	if kind == events.KindCapture && onlyStripe && w.chance(0.4) {
		intent.ProviderParams = notFinal
	}
	if kind == events.KindRefund && onlyStripe && w.chance(0.5) {
		intent.ProviderParams = reverseTransfer
	}
	w.submit(o, intent)
}

func (w *world) submit(o *order, intent events.Intent) {
	if len(o.operations) >= maxOperations {
		return
	}
	w.send(o, intent)
	w.maybe(0.1, stormFor, func() { w.submit(o, intent) })
	w.maybe(0.05, stormFor, func() { w.submit(o, w.altered(intent)) })
}

func (w *world) send(o *order, wanted events.Intent) {
	w.request(o, func(ctx context.Context, p *process) error {
		caller, intent := w.asSubmitted(o, wanted)
		submission, err := p.Submit(ctx, caller, intent, p)
		switch {
		case err != nil:
			if w.noteRefusal(o, intent, err); w.tracing(o) {
				w.note(o, "a %s of %d is not taken: %v", intent.Type, intent.Amount, err)
			}
			return err
		case submission.Closing:
			return errClosing
		case submission.Order.Root() == nil:
			w.note(o, "a %s of %d is set aside", intent.Type, intent.Amount)
			return nil
		case submission.Attempt != nil:
			p.launch(o, submission)
		}
		w.observeAnswer(o, intent, submission.Operation.ID)
		return nil
	})
}

func (w *world) altered(intent events.Intent) events.Intent {
	switch {
	case intent.Type == events.KindCancel:
	case intent.Type.IsMoneyOut() && intent.Transfer == "" && w.chance(0.5):
		intent.Destination = "acct_other"
	case intent.Type != events.KindPayment || w.chance(0.4):
		intent.Amount += 100
	case intent.Account == adyenAccount && w.chance(0.5):
		intent.Account = stripeAccount
	default:
		intent.PaymentMethod, intent.Customer, intent.Flow = "pm_other", "cus_other", ""
	}
	return intent
}

func (w *world) supersede(op *operation) {
	if op.intent.Type == events.KindPayment {
		w.pay(op.order, op.id)
		return
	}
	successor := op.intent
	successor.Supersedes = op.id
	w.submit(op.order, successor)
}

// react is what the shop, its shoppers and its operators do on hearing of a
// state. Much of it is premature, and must be refused.
func (w *world) react(op *operation) {
	if op.order.old != nil {
		w.reactToAdopted(op)
		return
	}
	if op.intent.Type.IsMoneyOut() {
		w.reactToMoneyOut(op)
		return
	}
	w.shareWithSellers(op)
	o, payment := op.order, op.intent.Type == events.KindPayment
	ask := func(p float64, within time.Duration, kind events.Kind) {
		w.maybe(p, within, func() { w.change(o, kind) })
	}
	w.maybe(0.02, day, func() { w.supersede(op) })
	if !w.unaided {
		w.maybe(0.02, day, func() { w.refresh(op) })
	}
	ask(0.04, time.Hour, pick(w.dice, events.KindCancel, events.KindCancel, events.KindCapture, events.KindRefund))
	w.upset(op)
	if payment && o.inParts {
		w.maybe(0.5, day, func() { w.pay(o, "") })
	}
	switch state := op.state; {
	case state == events.StatePending && payment:
		// The shop fails over, if the payment is still waiting then.
		w.maybe(0.1, time.Hour, func() {
			if op.state == events.StatePending {
				w.change(o, events.KindCancel)
			}
		})
	case state == events.StateUnknown:
		w.maybe(0.4, time.Hour, func() { w.resend(op) })
		w.maybe(0.3, time.Second, func() { w.after(w.between(20*time.Hour, longestFreeze), func() { w.resend(op) }) })
		w.maybe(0.2, stormFor, func() { w.resolve(op) })
		if payment {
			ask(0.4, 2*day, events.KindCancel)
		}
	case state == events.StateProcessing:
		w.maybe(0.1, stormFor, func() { w.resolve(op) })
	case state == events.StateRequiresAction && op.hosted():
		w.visitCheckout(op)
	case state == events.StateRequiresAction:
		op.exposed = true
		w.maybe(0.85, 2*time.Hour, func() { w.shopperActs(op) })
	case state.Void(), state == events.StateReversed:
		w.maybe(0.7, 2*day, func() { w.supersede(op) })
		if op.exposed && op.intent.Account == stripeAccount && !op.hosted() {
			w.maybe(0.4, day, func() { w.shopperActs(op) })
		}
	case state == events.StateAuthorized:
		ask(0.85, longestFreeze, events.KindCapture)
		ask(0.4, day, events.KindCapture)
		ask(0.25, day, events.KindCancel)
	case state == events.StateSucceeded && payment:
		if op.intent.Capture == events.CaptureManual {
			ask(0.4, longestFreeze, events.KindCapture)
			ask(0.3, longestFreeze, events.KindCancel)
		}
		for range 4 {
			ask(0.5, longestFreeze, events.KindRefund)
		}
	}
}
