package reports

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// findings returns the facts that a line states, in the words that replies and webhooks use.
func findings(line events.ReportLine, basis events.Basis) []events.Finding {
	l := statement{ReportLine: line, byCapture: basis != events.BasisBalance}
	if !line.Installment {
		l.money = events.Money{Amount: max(line.Gross.Amount, -line.Gross.Amount), Currency: line.Gross.Currency}
	}
	done := events.StatusSucceeded
	if line.Pending {
		done = events.StatusProcessing
	}
	switch line.Type {
	case events.LineCharge:
		if l.byCapture && line.Reference != "" {
			return append(l.payment(done, ""), l.change(events.KindCapture, done, "")...)
		}
		return l.payment(done, "")
	case events.LineCapture:
		return l.change(events.KindCapture, done, "")
	case events.LineChargeReversal:
		if l.byCapture {
			return l.change(events.KindCapture, events.StatusUndone, events.ReasonCaptureFailed)
		}
		return l.payment(events.StatusFailed, "charge_failed")
	case events.LineUncaptured:
		return l.change(events.KindRefund, events.StatusReleased, "")
	case events.LineRefund:
		return l.change(events.KindRefund, done, "")
	case events.LineRefundReversal:
		return l.change(events.KindRefund, events.StatusUndone, "refund_failed")
	case events.LineDispute, events.LineDisputeReversal:
		return l.dispute()
	case events.LineHold:
		return l.dated(l.payment(events.StatusAuthorized, ""))
	case events.LineDecline:
		return l.payment(events.StatusFailed, "refused")
	case events.LineRelease:
		return l.dated(l.payment(events.StatusCanceled, line.Reason))
	case events.LineUnrecognized:
		return []events.Finding{unrecognized(line)}
	case events.LineTransfer:
		return l.moneyOut(events.KindTransfer, done, "")
	case events.LineTransferReversal:
		return l.moneyOut(events.KindTransferReversal, done, "")
	case events.LinePayout:
		return l.moneyOut(events.KindPayout, done, "")
	case events.LinePayoutReversal:
		if line.Reason == events.ReasonCancelRequested {
			return l.moneyOut(events.KindPayout, events.StatusCanceled, "")
		}
		return l.moneyOut(events.KindPayout, events.StatusUndone, line.Reason)
	case events.LineFee, events.LineOther, events.LineAttempt, events.LineNote:
	}
	return nil
}

func unrecognized(line events.ReportLine) events.Finding {
	return events.Finding{Kind: events.KindPayment, Status: events.StatusUnrecognized, Operation: line.Operation, Reason: events.Reason(line.Name)}
}

// statement is a line that is being put into findings.
type statement struct {
	events.ReportLine
	// money is empty where the line does not give the whole amount.
	money events.Money
	// byCapture is false for a balance, which lists a payment's charge. Other reports list each capture under an id of its own.
	byCapture bool
}

func (l statement) payment(status events.Status, reason events.Reason) []events.Finding {
	found := events.Finding{Kind: events.KindPayment, Status: status, Operation: l.Operation, Reference: l.Payment, Money: l.money, Reason: reason}
	if !l.byCapture {
		found.Try.Charge = l.Reference
	}
	return []events.Finding{found}
}

func (l statement) dated(found []events.Finding) []events.Finding {
	found[0].At = l.At
	return found
}

// inRowOrder dates a release just before a hold of the same second that is listed after
// it. The order of rows counts only where the attempt leads them, as it does in time.
func inRowOrder(lines []events.ReportLine) []events.ReportLine {
	first := func(kind events.LineType) int {
		return slices.IndexFunc(lines, func(line events.ReportLine) bool { return line.Type == kind })
	}
	attempt, release, hold := first(events.LineAttempt), first(events.LineRelease), first(events.LineHold)
	if attempt < 0 || release < attempt || hold < release || !lines[hold].At.Equal(lines[release].At) {
		return lines
	}
	lines = slices.Clone(lines)
	lines[release].At = lines[release].At.Add(-time.Millisecond)
	return lines
}

func (l statement) change(kind events.Kind, status events.Status, reason events.Reason) []events.Finding {
	// With neither id, it could not be told from the same change heard of by webhook, and would count twice.
	if l.Reference == "" && l.Operation == "" && kind != events.KindDispute {
		return nil
	}
	found := events.Finding{
		Kind: kind, Status: status, Operation: l.Operation, Reference: l.Reference, Payment: l.Payment, Money: l.money, Reason: reason,
	}
	if kind == events.KindCapture || kind == events.KindRefund && l.byCapture && !l.Restated {
		found.At = l.At
	}
	return []events.Finding{found}
}

// moneyOut says nothing of a line without our id, such as a payout on the provider's own schedule.
func (l statement) moneyOut(kind events.Kind, status events.Status, reason events.Reason) []events.Finding {
	if l.Operation == "" || l.Reference == "" {
		return nil
	}
	return []events.Finding{{Kind: kind, Status: status, Operation: l.Operation, Reference: l.Reference, Money: l.money, Reason: reason}}
}

func (l statement) dispute() []events.Finding {
	as := func(status events.Status) []events.Finding { return l.change(events.KindDispute, status, "") }
	switch {
	case l.Final:
		return as(events.StatusLost)
	case l.Type == events.LineDispute:
		return as(events.StatusSucceeded)
	case l.byCapture:
		// The money may yet be taken a second time.
		return as(events.StatusUndone)
	default:
		// A balance gets a dispute's money back only when it is won.
		return append(as(events.StatusSucceeded), as(events.StatusWon)...)
	}
}
