package aggregate

import (
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// payoutReturnPeriod is how long a bank may take to send a payout back: five business days, with weekends and holidays.
const payoutReturnPeriod = 10 * 24 * time.Hour

// payoutRules send a balance to a bank: the account's own or, with a destination, that connected account's.
type payoutRules struct{ moneyOutRules }

func (payoutRules) submit(d *Decision, intent events.Intent, predecessor *Operation) error {
	return d.submitAlone(intent, predecessor)
}

func (payoutRules) conclude(d *Decision, payout *Operation) {
	own := weighOutflow(payout, payout.findings)
	d.concludeOutflow(&own)
	var m events.MoneyOut
	m.PaidOut, m.PayingOut = own.amounts()
	d.recordMoneyOut(payout, m)
}

func (payoutRules) message(state events.State) string {
	return changeMessages{
		"Your payout is on its way", "We're confirming your payout", "Your payout has been sent to your bank", "Your payout didn't go through",
	}.in(state)
}

func (payoutRules) audit(*Order, events.OperationRequested) error { return nil }

// connectedAccount returns the connected account in whose name the operation is sent, or is empty.
func (op *Operation) connectedAccount() string {
	if op.Type == events.KindPayout {
		return op.Destination
	}
	return ""
}

// lastLookAt returns when to ask whether a paid payout has come back, since its webhook may be lost. It is zero once that is done.
func (op *Operation) lastLookAt() time.Time {
	at := op.Since.Add(payoutReturnPeriod)
	if op.Type != events.KindPayout || op.State != events.StateSucceeded || (op.LastQuery != events.QueryFailed && !op.QueriedAt.Before(at)) {
		return time.Time{}
	}
	return at
}

// refuseStranger keeps out a payout that names the operation, but was made from another balance than its own, and reports whether
// it did. A connected account can put any id on its payouts. After a loss, though, it may be this one, first sent with another destination.
func (d *Decision) refuseStranger(op *Operation, receipt events.Receipt) bool {
	i := slices.IndexFunc(receipt.Findings, func(f events.Finding) bool {
		return f.Kind == events.KindPayout && (op.Type != f.Kind || f.Destination != op.Destination)
	})
	if i < 0 {
		return false
	}
	webhook := receipt.Foreign(events.MismatchMerchant)
	webhook.Account = op.Account
	_ = RecordForeignWebhook{Operation: op.ID, Webhook: webhook}.decide(d) // The operation exists, so it is not refused.
	if op.Type != events.KindPayout || op.doubt == nil {
		return true
	}
	d.raiseOnce(op, events.DiscrepancyDuplicateCharge, receipt.Findings[i].Reference, fmt.Sprintf(
		"this payout was sent with the destination %q before the log lost it, and was then submitted again with %q", receipt.Findings[i].Destination, op.Destination))
	if (op.undecided() || op.State.Void()) && op.barred == "" {
		d.emit(op.ID, events.SendingBarred{Reason: events.ReasonOtherAccount})
	}
	return true
}
