package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// A hosted payment has one call, which opens a checkout and moves no money. The shopper's tries
// follow without the ledger. Once one is authorised the payment is like any other. Until then the
// checkout decides its state, and that state is void only when the checkout can take no money.
//
// That call has the key of any payment's first call, so a payment that comes back after a loss with another flow meets it.

func (op *Operation) hosted() bool { return op.Flow == events.FlowHosted }

// checkouts is all that was heard of a hosted payment's checkouts, by their ids. There is one, unless a loss outlasted its key.
type checkouts []events.Checkout

// checkoutCourse orders the statuses, so that stale news cannot open a checkout again.
var checkoutCourse = []events.CheckoutStatus{events.CheckoutOpen, events.CheckoutExpired, events.CheckoutComplete, events.CheckoutFailed}

func weighCheckouts(findings []events.Finding) (all checkouts) {
	for _, f := range findings {
		heard := f.Checkout
		if heard.ID == "" {
			continue
		}
		i, known := slices.BinarySearchFunc(all, heard.ID, func(c events.Checkout, id events.Reference) int { return cmp.Compare(c.ID, id) })
		if !known {
			all = slices.Insert(all, i, heard)
		}
		c := &all[i]
		c.Status = checkoutCourse[max(0, slices.Index(checkoutCourse, c.Status), slices.Index(checkoutCourse, heard.Status))]
		c.OpenedAt, c.ExpiresAt, c.RunsOut = later(c.OpenedAt, heard.OpenedAt), later(c.ExpiresAt, heard.ExpiresAt), c.RunsOut || heard.RunsOut
	}
	return all
}

// current returns the checkout that stands for the payment: the one that is furthest from being over.
func (all checkouts) current() events.Checkout {
	for _, status := range []events.CheckoutStatus{events.CheckoutOpen, events.CheckoutComplete, events.CheckoutFailed, events.CheckoutExpired} {
		if i := slices.IndexFunc(all, func(c events.Checkout) bool { return c.Status == status }); i >= 0 {
			return all[i]
		}
	}
	return events.Checkout{}
}

// Checkout returns a hosted payment's checkout as far as its own history tells. The ID is empty until one is known.
func (op *Operation) Checkout() events.Checkout { return op.checkoutIn(op.findings) }

// CheckoutOf is like Checkout, but also knows what was heard on the payment's changes, as by the query of its cancel.
func (o *Order) CheckoutOf(payment *Operation) events.Checkout {
	if !payment.hosted() {
		return events.Checkout{}
	}
	return payment.checkoutIn(o.findingsAbout(payment))
}

func (op *Operation) checkoutIn(findings []events.Finding) events.Checkout {
	if !op.hosted() {
		return events.Checkout{}
	}
	c := weighCheckouts(findings).current()
	switch {
	case c.Status != events.CheckoutOpen:
	case authorizedAtCheckout(findings) != "":
		c.Status = events.CheckoutComplete
	case op.covered:
		c.Status = events.CheckoutExpired
	}
	return c
}

// OffersAction reports whether the shopper may be given what they need to go on.
func (op *Operation) OffersAction() bool {
	return op.State == events.StateRequiresAction && (!op.hosted() || op.closing == nil)
}

// authorizedAtCheckout returns the try that completed a checkout. An authorisation that only a
// report lists does not show that: the provider's risk checks may have undone it, and let the shopper try again.
func authorizedAtCheckout(findings []events.Finding) (first events.Reference) {
	for _, f := range findings {
		authorizes := f.Status == events.StatusAuthorized && !reportedHold(f) || f.Status == events.StatusSucceeded
		if f.Kind == events.KindCancel {
			// The cancel of a try that was still under way ends only that try.
			authorizes = authorizes && weighCharge(f.Payment, findings).authorized
		}
		if ref := f.PaymentReference(); authorizes && ref != "" && (first == "" || ref < first) {
			first = ref
		}
	}
	return first
}

// withoutTries leaves out the provider's payments that were only tries at a checkout. At some
// providers each has a reference of its own, which no capture or refund must ever be sent to.
func withoutTries(charges []charge, findings []events.Finding) []charge {
	return slices.DeleteFunc(charges, func(c charge) bool {
		return !c.authorized && !slices.ContainsFunc(findings, func(f events.Finding) bool { return f.Checkout.ID != "" && f.Reference == c.reference })
	})
}

// tryUnderWay reports whether money may still come of a try that the shopper has finished.
func tryUnderWay(findings []events.Finding) bool {
	return slices.ContainsFunc(findings, func(begun events.Finding) bool {
		if begun.Kind != events.KindPayment || begun.Status != events.StatusProcessing {
			return false
		}
		c := weighCharge(begun.Reference, findings)
		return c.tries.live(events.StatusProcessing) && !c.canceled && !c.authorized && !slices.ContainsFunc(findings, func(f events.Finding) bool {
			return f.Checkout.Status == events.CheckoutFailed && f.Reference != "" && f.Reference == begun.Reference
		})
	})
}

// weighCheckout ends a hosted payment whose checkout is over, and only such a one: a decline or a cancel ends only its own try.
func (f *family) weighCheckout() {
	op, c := f.payment, &f.charge
	if !op.hosted() {
		return
	}
	if f.checkout = weighCheckouts(f.findings).current(); c.paid() || c.authorized && authorizedAtCheckout(f.findings) != "" {
		return
	}
	status, over := f.checkout.Status, !tryUnderWay(f.findings)
	f.atCheckout, c.revivable = true, false
	c.failed = over && status == events.CheckoutFailed
	f.checkoutOver = over && (status == events.CheckoutExpired || op.covered || status == events.CheckoutComplete && c.canceled)
	c.canceled = c.canceled || f.checkoutOver
	if !c.authorized && status != events.CheckoutComplete {
		c.cancelReason = events.ReasonAbandoned
	}
	if !op.vouched() || op.verdict.ProviderReference == "" {
		return
	}
	if try := weighCharge(op.verdict.ProviderReference, f.findings); try.canceled && !try.revivable {
		// A person's word that this try paid shows that the checkout was over only if it had run out by then.
		f.checkoutOver = f.checkoutOver || over && !op.verdict.at.Before(f.checkout.ExpiresAt)
		f.vouchedTryEnded, c.canceled, c.cancelReason = true, true, try.cancelReason
	}
}

// outcomeAtCheckout is the state of a hosted payment that no try has paid.
func (f *family) outcomeAtCheckout() outcome {
	op, status := f.payment, f.checkout.Status
	underWay := tryUnderWay(f.findings)
	switch {
	case f.charge.failed:
		return outcome{events.StateFailed, f.lastDecline()}
	case f.checkoutOver, f.cancelVouched():
		return f.outcomeOfCancel()
	case op.closing != nil && op.closing.Unsent && op.barred == "" && !underWay:
		return outcome{events.StateCanceled, op.closing.Reason}
	}
	if decided := op.outcomeOfDecisions(); decided.state != "" && decided.state != events.StateCanceled && !f.vouchedTryEnded {
		return decided
	}
	switch call := op.MainCall(); {
	case underWay, status == events.CheckoutComplete:
		return outcome{state: events.StateProcessing}
	case status == events.CheckoutOpen && op.closing == nil && op.doubt != nil && op.foundUnpaid():
		return op.outcomeOfSending()
	case status == events.CheckoutOpen && (op.closing == nil || !f.checkout.RunsOut):
		return outcome{state: events.StateRequiresAction}
	case status == events.CheckoutOpen && op.closing.Reason == events.ReasonAbandoned:
		return outcome{events.StateProcessing, events.ReasonCheckoutExpired}
	case status == events.CheckoutOpen:
		return outcome{events.StateProcessing, events.ReasonCheckoutClosing}
	case call != nil && call.Answered && len(f.charge.tries.failed) > 0:
		// The provider has stored its refusal to open a checkout under this key.
		return outcome{events.StateFailed, f.charge.tries.reason()}
	default:
		return op.outcomeOfSending()
	}
}

func (f *family) lastDecline() events.Reason {
	var all tries
	for _, found := range f.findings {
		if found.Kind == events.KindPayment && found.Status == events.StatusFailed {
			all.failed = append(all.failed, found)
		}
	}
	return cmp.Or(all.reason(), events.ReasonDeclined)
}

// outcomeOfCancelAtCheckout is the state of a cancel that has nothing to send, since the payment closes
// its own checkout. It is zero for any other, such as one that has a hold to release because the shopper was quicker.
func (f *family) outcomeOfCancelAtCheckout(c *change) outcome {
	if !f.payment.hosted() || c.kind != events.KindCancel || len(c.op.Calls) > 0 {
		return outcome{}
	}
	decided, vouched := c.op.outcomeOfDecisions(), f.payment.vouched() && !f.vouchedTryEnded
	switch {
	case c.op.Reason == events.ReasonCheckoutCompleted:
		return outcome{events.StateFailed, events.ReasonCheckoutCompleted}
	case !f.atCheckout, vouched && f.payment.providerReference != "":
		return outcome{}
	case f.tooLateToClose(), vouched:
		return outcome{events.StateFailed, events.ReasonCheckoutCompleted}
	case decided.state != "":
		return decided
	case f.outcomeAtCheckout().state.Void():
		return outcome{state: events.StateSucceeded}
	default:
		return outcome{events.StateProcessing, events.ReasonCheckoutClosing}
	}
}

// tooLateToClose reports whether the checkout has taken a try that will leave no hold to cancel.
func (f *family) tooLateToClose() bool {
	return f.atCheckout && f.checkout.Status == events.CheckoutComplete && f.payment.Capture != events.CaptureManual && !f.charge.canceled
}

// linkWithheld is noSendKnown for a hosted payment. Nobody can pay at a checkout of which the ledger has not heard, since
// only the ledger gives its link out. Tries that failed at a forgotten one do not count: its recovery outlasts that checkout.
func (op *Operation) linkWithheld() bool {
	return !tryUnderWay(op.findings) && !slices.ContainsFunc(op.findings, func(f events.Finding) bool {
		return !slices.Contains([]events.Status{events.StatusFailed, events.StatusAbandoned, events.StatusCanceled, events.StatusProcessing}, f.Status)
	})
}

// neverOpened reports whether a hosted payment's call has ended without an answer, so that no shopper can reach its checkout.
func (op *Operation) neverOpened() bool {
	call := op.MainCall()
	return op.hosted() && op.State == events.StateUnknown && op.unsent() && call != nil && !call.InFlight() && !call.Sendable()
}

// nextAtCheckout closes a checkout whose shopper has left, or that is no longer wanted.
func (op *Operation) nextAtCheckout(policy Policy) Work {
	c := op.Checkout()
	switch {
	case op.State != events.StateRequiresAction:
		return Work{}
	case op.closing != nil:
		return op.nextCloseRound(policy)
	case c.RunsOut:
		return Work{Kind: WorkClose, At: c.ExpiresAt}
	}
	at := op.Since.Add(policy.AbandonAfter)
	if !c.ExpiresAt.IsZero() && c.ExpiresAt.Before(at) {
		at = c.ExpiresAt
	}
	return Work{Kind: WorkClose, At: at}
}

// CheckoutLife returns the time in which a try could begin at the checkouts that only a report can end. It is zero if there is none.
func (op *Operation) CheckoutLife() (from, to time.Time) {
	if !op.hosted() || op.covered || !op.State.Open() {
		return from, to
	}
	for _, c := range weighCheckouts(op.findings) {
		if c.RunsOut {
			to = later(to, c.ExpiresAt)
			if from.IsZero() || c.OpenedAt.Before(from) {
				from = c.OpenedAt
			}
		}
	}
	return from, to
}

// CoverCheckout records that the provider's reports of every attempt cover a period, which holds a checkout's life.
type CoverCheckout struct {
	Operation events.OperationID
	From, To  time.Time
}

func (c CoverCheckout) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil {
		return err
	}
	covered := events.CheckoutCovered{From: c.From, To: c.To}
	// During a recovery the order may lack lines that the reports had.
	if op.coveredBy(covered) && !d.recovery(op).UnderWay {
		d.emit(op.ID, covered)
	}
	return nil
}

func (op *Operation) coveredBy(period events.CheckoutCovered) bool {
	from, to := op.CheckoutLife()
	return !to.IsZero() && !period.From.After(from) && !period.To.Before(to)
}

// awaitsTry reports whether a report's lines tell of a try at an open checkout. One that changes no state yet may later.
func (op *Operation) awaitsTry(receipt events.Receipt) bool {
	return op.hosted() && op.State.Open() && op.isNews(receipt)
}

// checkNotOpen refuses a person's word that a hosted payment takes no money, while a shopper can still pay it.
func (d *Decision) checkNotOpen(op *Operation, verdict events.Verdict) error {
	payment := d.order.PaymentOf(op)
	if payment == nil || !payment.State.Open() || (verdict == events.VerdictNotCharged) != op.rules().movesMoney() {
		return nil
	}
	if c := d.order.CheckoutOf(payment); c.Status == events.CheckoutOpen && d.env.Now.Before(c.ExpiresAt) {
		return refuseState(payment, "its checkout can be paid until "+c.ExpiresAt.Format(time.RFC3339))
	}
	return nil
}

// tookATry reports whether a query shows more of a hosted payment than tries that failed.
func tookATry(findings []events.Finding) bool {
	return authorizedAtCheckout(findings) != "" || weighCheckouts(findings).current().Status == events.CheckoutComplete
}

// checkoutMessages are the shopper's words where those for the state would speak of a payment that they may never have made.
var checkoutMessages = map[events.Reason]string{
	events.ReasonCheckoutExpired: "Your checkout has expired. If you paid, we'll confirm it soon",
	events.ReasonCheckoutClosing: "We're closing your checkout",
}
