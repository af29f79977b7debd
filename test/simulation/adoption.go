package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

const oldPaymentsPerRun = 6

// oldPayment was made without the ledger. Two orders try to adopt it, and the one that does refunds some of it.
type oldPayment struct {
	adoption ledger.Adoption
	rivals   [2]*order
}

func (w *world) makeOldPayments() {
	for i := range oldPaymentsPerRun {
		old := &oldPayment{adoption: ledger.Adoption{Account: pick(w.dice, stripeAccount, adyenAccount), Money: events.Money{Amount: 1200, Currency: "EUR"}}}
		reference, err := w.sandbox.ChargeOutside(sandbox.OutsideCharge{
			Provider: sandbox.Provider(old.adoption.Account), Amount: 1200, Currency: "EUR", WithoutIntent: w.chance(0.5),
		})
		must(err)
		if old.adoption.ProviderReference = events.Reference(reference); w.chance(0.5) {
			_, err := w.sandbox.RefundOutside(reference, 300)
			must(err)
			old.adoption.Refunded = 300
		}
		at := w.between(day, tradingFor)
		for rival := range old.rivals {
			o := &order{id: events.OrderID(fmt.Sprint("old-", i, "-", rival)), amount: 1200, currency: "EUR", old: old}
			old.rivals[rival], w.adopting = o, append(w.adopting, o)
			w.after(at+w.between(time.Millisecond, 20*time.Millisecond), func() { w.adopt(o) })
		}
	}
}

func (w *world) adopt(o *order) {
	adoption := o.old.adoption
	adoption.OrderID = o.id
	w.request(o, func(ctx context.Context, p *process) error {
		_, err := p.Adopt(ctx, shop, adoption)
		if errors.Is(err, ledger.ErrNotRead) {
			err = streams.ErrUnavailable
		}
		return err
	})
	w.maybe(0.3, day, func() { w.adopt(o) })
}

// reactToAdopted has the shop refund an adopted payment, and try to charge it again.
func (w *world) reactToAdopted(op *operation) {
	if op != op.payment || op.state != events.StateSucceeded {
		return
	}
	w.tally.Adoptions++
	for i := range 4 {
		refund := events.Intent{OrderID: op.order.id, Type: events.KindRefund, Reference: strconv.Itoa(i), Amount: 400, Currency: "EUR"}
		w.maybe(0.6, 5*day, func() { w.submit(op.order, refund) })
	}
	w.maybe(0.3, 5*day, func() { w.pay(op.order, pick(w.dice, "", op.id)) })
}

func (w *world) judgeAdoptions() {
	for _, o := range w.adopting {
		if len(o.operations) == 0 {
			continue
		}
		payment, refunded, asked := o.operations[0], o.old.adoption.Refunded, o.old.adoption.Refunded
		for _, op := range o.operations[1:] {
			if op.intent.Type != events.KindRefund {
				w.fail(o, CheckOnePayer, "%s was accepted on an adopted order", op)
			}
			refunded += truth(w.sandbox.Effects()).stands(op).sum()
			if !op.ended() {
				asked += op.intent.Amount
			}
		}
		switch {
		case !slices.ContainsFunc(o.old.rivals[:], func(rival *order) bool { return len(rival.operations) == 0 }):
			w.fail(o, CheckOnePayer, "two orders adopted %s", o.old.adoption.ProviderReference)
		case o.fulfilledBy != nil || payment.sentAt > 0:
			w.fail(o, CheckOneFulfilment, "the adopted %s was charged or fulfilled again", payment)
		case payment.totals.Captured != o.amount || payment.totals.Refunded != refunded || asked > o.amount:
			w.fail(o, CheckAmounts, "%s has %+v and refunds of %d were accepted, where the provider refunded %d", payment, payment.totals, asked, refunded)
		}
	}
}
