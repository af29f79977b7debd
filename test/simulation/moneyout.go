package simulation

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	// payoutRuns is how many of a run's orders have money out and no payment.
	payoutRuns      = 8
	payoutRunPrefix = "payouts-"

	reverseTransfer = `{"reverse_transfer":true}`
)

var (
	sellers  = []string{"acct_a", "acct_b", "acct_c"}
	outgoing = []sandbox.EffectKind{sandbox.EffectTransfer, sandbox.EffectTransferReversal, sandbox.EffectPayout}
)

func (o *order) isPayoutRun() bool { return strings.HasPrefix(string(o.id), payoutRunPrefix) }

// ownSeller is the destination of the order's payments, and of nothing else.
func (o *order) ownSeller() string { return "acct_" + strings.ReplaceAll(string(o.id), "-", "") }

func (w *world) planPayoutRuns() {
	for i := range payoutRuns {
		o := &order{id: events.OrderID(payoutRunPrefix + strconv.Itoa(i)), amount: 12000, currency: pick[events.Currency](w.dice, "EUR", "JPY", "ISK")}
		w.orders = append(w.orders, o)
		// Some come with an outage, and all race for the order's guard.
		at := time.Duration(w.Int64N(int64(tradingFor)))
		if len(w.outages) > 0 && w.chance(0.5) {
			at = max(0, pick(w.dice, w.outages...).from-time.Second)
		}
		for range 3 {
			w.after(at+w.between(time.Millisecond, time.Minute), func() { w.sendOut(o, pick(w.dice, events.KindTransfer, events.KindPayout, events.KindPayout), nil) })
		}
	}
}

// sendOut asks for a transfer or a payout. Many transfers are more than is left of their payment, and must be refused.
func (w *world) sendOut(o *order, kind events.Kind, payment *operation) {
	intent := events.Intent{
		OrderID: o.id, Type: kind, Reference: strconv.Itoa(w.IntN(6)), Account: stripeAccount, Destination: pick(w.dice, sellers...),
		Amount: o.amount / pick[events.Amount](w.dice, 1, 2, 3, 4), Currency: o.currency,
	}
	if kind == events.KindPayout && w.chance(0.4) {
		intent.Destination = ""
	}
	if payment != nil && o.inParts {
		intent.PaymentID, intent.Amount = payment.id, payment.intent.Amount/pick[events.Amount](w.dice, 1, 2, 4)
	}
	w.submit(o, intent)
}

// shareWithSellers has the shop pass on a Stripe payment's money, sometimes before it has any.
func (w *world) shareWithSellers(op *operation) {
	if op.intent.Type != events.KindPayment || op.intent.Account != stripeAccount {
		return
	}
	chance := map[events.State]float64{events.StateSucceeded: 0.3, events.StateAuthorized: 0.05, events.StateProcessing: 0.05}[op.state]
	for range 3 {
		w.maybe(chance, day, func() { w.sendOut(op.order, events.KindTransfer, op) })
	}
}

func (w *world) reactToMoneyOut(op *operation) {
	o, id := op.order, string(op.id)
	w.maybe(0.02, day, func() { w.supersede(op) })
	if !w.unaided {
		w.maybe(0.02, day, func() { w.refresh(op) })
	}
	reverse := func() {
		w.submit(o, events.Intent{
			OrderID: o.id, Type: events.KindTransferReversal, Reference: strconv.Itoa(w.IntN(6)), Transfer: op.id,
			Amount: op.intent.Amount / pick[events.Amount](w.dice, 1, 2, 2, 4),
		})
	}
	upset := func(what string, act func() error) {
		w.maybe(2*w.weather.upset, time.Second, func() { w.aside(op, what, act, nil) })
	}
	switch transfer := op.intent.Type == events.KindTransfer; {
	case op.state == events.StateUnknown:
		w.maybe(0.4, time.Hour, func() { w.resend(op) })
		w.maybe(0.3, time.Second, func() { w.after(w.between(20*time.Hour, longestFreeze), func() { w.resend(op) }) })
		w.maybe(0.2, stormFor, func() { w.resolve(op) })
	case op.ended():
		w.maybe(0.7, time.Hour, func() {
			must(w.sandbox.TopUp(sandbox.Funds{Account: pick(w.dice, "", op.intent.Destination), Amount: int64(o.amount), Currency: string(o.currency)}))
		})
		w.maybe(0.7, 2*day, func() { w.supersede(op) })
	case transfer && op.state == events.StateSucceeded:
		w.maybe(0.4, longestFreeze, reverse)
		w.maybe(0.3, day, reverse)
		upset("is reversed outside", func() error {
			_, err := w.sandbox.ReverseOutside(id, int64(op.intent.Amount)/2)
			return err
		})
	case transfer:
		w.maybe(0.05, time.Hour, reverse)
	case op.intent.Type == events.KindPayout:
		upset("comes back", func() error { return w.sandbox.FailPayout(id) })
		upset("is cancelled outside", func() error { return w.sandbox.CancelPayout(id) })
	}
}

// observeMoneyOut holds a new transfer against what the provider has of its payment, and a reversal against its transfer.
// The provider refuses an excess itself, so the check is on what the ledger accepted.
func (w *world) observeMoneyOut(op *operation, event events.OperationRequested) {
	// It acts on no payment, so it gets one that has no effects.
	op.payment, op.committed, op.drawnOn = &operation{id: "none"}, 0, event.DrawnOn
	w.tally.MoneyOut++
	claimed, limit := op.intent.Amount, events.Amount(w.sandbox.Position(string(op.drawnOn)).Captured)
	if transfer := w.operations[op.intent.Transfer]; transfer != nil {
		limit = transfer.intent.Amount
	} else if op.drawnOn == "" {
		if op.intent.Type == events.KindTransfer && !op.order.isPayoutRun() {
			w.fail(op.order, CheckAmounts, "%s is not drawn on its order's payment", op)
		}
		return
	}
	for _, other := range op.order.operations {
		if other.intent.Type == op.intent.Type && other.drawnOn == op.drawnOn && other.intent.Transfer == op.intent.Transfer && !other.ended() {
			claimed += other.intent.Amount - events.Amount(w.sandbox.Reversed(string(other.id)))
		}
	}
	if claimed > limit {
		w.fail(op.order, CheckAmounts, "%s brought the %ss to %d, of %d", op, op.intent.Type, claimed, limit)
	}
}

// changesUnheard reports whether the operation's totals can change at the provider with nothing but a webhook to tell.
func (op *operation) changesUnheard() bool {
	return op.intent.Destination != "" && op.intent.Type != events.KindPayout && !op.ended()
}

// judgeMoneyOut compares where the money went, and each total, with what the provider did.
func (w *world) judgeMoneyOut(all truth, o *order) {
	var sum, passedOn events.MoneyOut
	for _, op := range o.operations {
		if sum = sum.Plus(op.moneyOut); !op.intent.Type.IsMoneyOut() {
			passedOn = passedOn.Plus(op.moneyOut)
			continue
		}
		stands := all.stands(op)
		if op.intent.Transfer == "" && slices.ContainsFunc(stands, func(e sandbox.Effect) bool { return e.Destination != op.intent.Destination }) {
			w.fail(o, CheckSameBytes, "%s is for %q, and took effect for %q", op, op.intent.Destination, stands[0].Destination)
		}
		actual := events.MoneyOut{
			Transferred: stands.ofKind(sandbox.EffectTransfer).sum(), PaidOut: stands.ofKind(sandbox.EffectPayout).sum(),
			TransfersReversed: events.Amount(w.sandbox.Reversed(string(op.id))),
		}
		if op.moneyOut != actual {
			w.fail(o, CheckAgreement, "%s has the totals %+v, where the provider has %+v", op, op.moneyOut, actual)
		}
	}
	own := all.where(func(e *sandbox.Effect) bool { return e.Destination == o.ownSeller() })
	actual := events.MoneyOut{Transferred: own.ofKind(sandbox.EffectTransfer).sum(), TransfersReversed: own.ofKind(sandbox.EffectTransferReversal).sum()}
	if passedOn != actual {
		w.fail(o, CheckAgreement, "the order's payments have passed on %+v, where the provider has %+v", passedOn, actual)
	}
	if sum != o.announcedOut {
		w.fail(o, CheckAgreement, "the order was last announced with %+v, where its operations have %+v", o.announcedOut, sum)
	}
}
