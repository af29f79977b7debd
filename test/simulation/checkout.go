package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/sandbox"
)

// Checkouts counts the hosted payments whose link was given out, and the shoppers' tries at them.
type Checkouts struct {
	Opened, Tries int
	// Covered counts those at Adyen whose whole life a report covered while they were open.
	Covered int
}

func (op *operation) hosted() bool { return op.intent.Flow == events.FlowHosted }

// visitCheckout sends the shopper to a checkout. Many never pay, and some come back to a tab that was left open.
func (w *world) visitCheckout(op *operation) {
	// The link of a checkout that is being closed is not given out.
	if op.exposed || op.closing {
		return
	}
	op.exposed = true
	w.tally.Checkouts.Opened++
	w.maybe(0.7, 20*time.Minute, func() { w.tryAtCheckout(op) })
	w.maybe(0.3, 30*time.Hour, func() { w.tryAtCheckout(op) })
	w.maybe(0.15, time.Hour, func() { w.change(op.order, events.KindCancel) })
}

func (w *world) tryAtCheckout(op *operation) {
	id, method := string(op.id), w.method()
	if w.chance(0.1) {
		method = pick(w.dice, "pm_voucher", "pm_ideal", "pm_fraud")
	}
	// The risk checks' cancel leaves an authorisation on record, beside which another would look like a second charge.
	if w.sandbox.Charges(id) > 0 || w.sandbox.PayAtCheckout(id, method) != nil {
		return
	}
	w.tally.Checkouts.Tries++
	w.note(op.order, "the shopper tries %s at the checkout of %s", method, op)
	w.fetchWebhooks()
	w.maybe(0.6, time.Hour, func() { w.tryAtCheckout(op) })
	w.maybe(0.8, 2*time.Hour, func() {
		if _, err := pick(w.dice, w.sandbox.CompleteAction, w.sandbox.CompleteAction, w.sandbox.FailAction)(id); err == nil {
			w.note(op.order, "the shopper ends their step on %s", op)
			w.fetchWebhooks()
		}
	})
}

// observeCheckout asks the provider, at the moment when the ledger frees an order, whether its shopper could still pay.
func (w *world) observeCheckout(op *operation) {
	if op.hosted() && op.exposed && op.state.Void() && w.sandbox.CheckoutCanTakeMoney(string(op.id)) {
		w.fail(op.order, CheckOnePayer, "%s is %s while its checkout can take money", op, op.state)
	}
}

// awaitsShopper reports whether an operator would see, at the provider, that it is too soon for a verdict.
func (w *world) awaitsShopper(op *operation) bool {
	return op.payment.hosted() && w.sandbox.CheckoutCanTakeMoney(string(op.payment.id))
}

// coverCheckouts stands in for reports.CheckoutSweeper, after an import of all that Adyen has listed so far.
func (w *world) coverCheckouts() {
	var open []*operation
	for _, o := range w.orders {
		for _, op := range o.operations {
			if op.hosted() && op.intent.Account == adyenAccount && op.state.Open() {
				open = append(open, op)
			}
		}
	}
	if len(open) == 0 {
		return
	}
	lines, receipts := w.readReport(sandbox.AdyenPaymentAccounting, adyen.ReadReport)
	for _, op := range open {
		tries := slices.DeleteFunc(slices.Clone(receipts), func(r events.Receipt) bool { return r.Operation != op.id })
		for _, line := range lines {
			if line.Operation == op.id && !slices.ContainsFunc(tries, func(r events.Receipt) bool { return r.Payment == line.Payment }) {
				tries = append(tries, attemptOnly(line))
			}
		}
		covered := aggregate.CoverCheckout{Operation: op.id, From: epoch.Add(-day), To: w.time().Add(-time.Hour)}
		w.request(op.order, func(ctx context.Context, p *process) error {
			for _, receipt := range tries {
				if err := p.MatchReport(ctx, adyenAccount, receipt); err != nil {
					return err
				}
			}
			view, err := p.Get(ctx, op.id)
			if err != nil {
				return err
			}
			return p.CoverCheckout(ctx, view, covered)
		})
	}
}

// attemptOnly is the evidence of a payment that a report lists with no outcome.
func attemptOnly(line events.ReportLine) events.Receipt {
	return events.Receipt{
		ID: events.ReceiptID(line.ID), Name: line.Name, Operation: line.Operation, Payment: line.Payment,
		Findings: []events.Finding{{Kind: events.KindPayment, Status: events.StatusProcessing, Operation: line.Operation, Reference: line.Payment}},
	}
}

// awaitedReport reports whether an operation was an Adyen checkout that nobody had paid, or the cancel of one.
func (w *world) awaitedReport(op *operation) bool {
	p := op.payment
	return p.hosted() && p.intent.Account == adyenAccount && p.unaided == events.StateProcessing && p.state == events.StateCanceled
}
