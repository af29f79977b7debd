package simulation

import (
	"net/http"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	// Every unaidedEvery-th run has default settings, outages that its keys outlive, and no person until it is scored.
	unaidedEvery = 4
	// redeliveryMax is the longest wait between two deliveries of an Adyen webhook.
	redeliveryMax = 8 * time.Hour
)

// outage is a time in which every request to one account fails in one way.
type outage struct {
	account     events.AccountName
	from, until instant
	// fault is empty where no connection can be made.
	fault sandbox.FaultKind
}

// unaidedWeather keeps what can accompany an outage, and leaves out what only a person can put right.
func (d dice) unaidedWeather() weather {
	return weather{
		crash: pick(d, 0, 0.0005), appendFault: pick(d, 0, 0.02), readFault: pick(d, 0, 0.01),
		throttle: pick(d, 0, 0.1), network: pick(d, 0, 0.05), skew: pick(d, 0, time.Second),
	}
}

// planOutages may begin one at each account while a burst of orders arrives.
func (w *world) planOutages(burst instant) {
	share, longest := 0.05, map[events.AccountName]time.Duration{stripeAccount: 2 * day, adyenAccount: longestFreeze}
	if w.unaided {
		// Sending stops a twelfth before a key's life ends.
		share, longest = 0.5, map[events.AccountName]time.Duration{stripeAccount: 21 * time.Hour, adyenAccount: 6 * day}
	}
	for _, account := range accountNames {
		o := outage{account: account, from: burst + w.between(time.Millisecond, time.Minute), fault: pick(w.dice, "",
			sandbox.DisconnectBefore, sandbox.DisconnectAfter, sandbox.BadGateway, sandbox.BadGatewayAfter,
			sandbox.Unavailable, sandbox.RateLimited, sandbox.Unauthorized)}
		o.until = o.from + w.between(10*time.Second, longest[account])
		// Two that nearly touch would be one, which a key might not outlive.
		if w.chance(share) && w.outageDuring(account, o.from-time.Hour, o.until+time.Hour) == nil {
			w.outages = append(w.outages, o)
			w.tally.Faults.Outages++
		}
	}
}

func (w *world) outageDuring(account events.AccountName, from, until instant) *outage {
	for i := range w.outages {
		if o := &w.outages[i]; o.account == account && o.from <= until && from < o.until {
			return o
		}
	}
	return nil
}

func (w *world) outageAt(account events.AccountName) *outage {
	return w.outageDuring(account, w.now, w.now)
}

// isPing reports whether a request is the one read that is no GET.
func (n wire) isPing(request providers.Outgoing) bool {
	return n.readOnly && request.Method == http.MethodPost && request.URL == n.w.releases[0][n.account].Provider.Ping().URL
}

// webhookDelay returns how long an outage keeps a webhook that is due now, or that it loses it.
// Stripe's are lost, since Stripe can be asked. Adyen delivers its own again.
func (w *world) webhookDelay(account events.AccountName) (delay time.Duration, lost bool) {
	o := w.outageAt(account)
	if o == nil || account == stripeAccount {
		return 0, o != nil
	}
	return o.until - w.now + w.between(time.Second, redeliveryMax), false
}

// noteUnaided notes where each operation stands before any person or report has helped.
func (w *world) noteUnaided() {
	for _, op := range w.operations {
		op.unaided = op.state
	}
}

// scoreUnaided counts the operations that had reached their final state by then. judge has held that state against the truth.
func (w *world) scoreUnaided() {
	score := &w.tally.Unaided
	for _, o := range w.orders {
		for _, op := range o.operations {
			score.Operations++
			if w.outageDuring(op.intent.Account, op.createdAt, op.createdAt+time.Minute) != nil {
				score.InOutage++
			}
			// A cancel waits for the same webhook as its payment.
			stranded := op.payment.unaided.Open() && op.intent.Account == adyenAccount &&
				(op == op.payment || op.intent.Type == events.KindCancel)
			switch {
			// A report may still show that a declined payment was in fact cancelled for fraud.
			case (op.unaided == op.state || op.unaided == events.StateFailed && op.state == events.StateCanceled) && !op.givenUp:
				score.Ended++
			case stranded && (op.payment.late && !op.payment.blindCancelArrived || w.outlastedByOutage(op)):
				score.TooLateToCancel++
			case w.awaitedReport(op):
				score.AwaitedReport++
			case w.leftUnconfirmed(op):
				score.CancelUnconfirmed++
			default:
				score.Missed++
				if w.missed == nil {
					w.missed = op
				}
			}
		}
	}
}

// outlastedByOutage reports whether an operation is a cancel that one outage kept from Adyen until the last
// two of the 24 hours in which it finds a payment by our reference. An earlier cancel may have been refused.
func (w *world) outlastedByOutage(op *operation) bool {
	down := w.outageDuring(adyenAccount, op.createdAt, op.createdAt)
	return op.intent.Type == events.KindCancel && down != nil && down.until > op.payment.createdAt+22*time.Hour && !op.cancelMetNothing
}

// leftUnconfirmed reports whether an operation was still waiting for Adyen to confirm the technical cancel
// of a payment that it lacks, in a run that reads Adyen as never doing so. No other run has this excuse.
func (w *world) leftUnconfirmed(op *operation) bool {
	if w.behavior.AdyenCancelOfNothing == "succeeds" || !op.unaided.Open() || !op.cancelMetNothing {
		return false
	}
	return op.intent.Type == events.KindCancel || op.late
}
