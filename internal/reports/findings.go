package reports

import (
	"github.com/opledger/opledger/events"
)

// findings returns the facts that a line states, in the words that replies and webhooks use.
func findings(line events.ReportLine, basis events.Basis) []events.Finding {
	money := events.Money{Amount: max(line.Gross.Amount, -line.Gross.Amount), Currency: line.Gross.Currency}
	payment := func(status events.Status, reason events.Reason) []events.Finding {
		return []events.Finding{{
			Kind: events.KindPayment, Status: status, Operation: line.Operation, Reference: line.Payment, Money: money, Reason: reason,
		}}
	}
	change := func(kind events.Kind, status events.Status, reason events.Reason) []events.Finding {
		// With neither id, it could not be told from the same change heard of by webhook, and would count twice.
		if line.Reference == "" && line.Operation == "" && kind != events.KindDispute {
			return nil
		}
		found := events.Finding{
			Kind: kind, Status: status, Operation: line.Operation, Reference: line.Reference, Payment: line.Payment, Money: money, Reason: reason,
		}
		if kind == events.KindCapture {
			found.At = line.At
		}
		return []events.Finding{found}
	}
	done := events.StatusSucceeded
	if line.Pending {
		done = events.StatusProcessing
	}
	// A balance lists a payment's charge; the other reports list each capture under an id of its own.
	byCapture := basis != events.BasisBalance
	switch line.Type {
	case events.LineCharge:
		if byCapture && line.Reference != "" {
			return append(payment(done, ""), change(events.KindCapture, done, "")...)
		}
		return payment(done, "")
	case events.LineCapture:
		return change(events.KindCapture, done, "")
	case events.LineChargeReversal:
		if byCapture {
			return change(events.KindCapture, events.StatusUndone, events.ReasonCaptureFailed)
		}
		return payment(events.StatusFailed, "charge_failed")
	case events.LineRefund:
		return change(events.KindRefund, done, "")
	case events.LineRefundReversal:
		return change(events.KindRefund, events.StatusUndone, "refund_failed")
	case events.LineDispute:
		if line.Name == "secondchargeback" {
			return change(events.KindDispute, events.StatusLost, "")
		}
		return change(events.KindDispute, events.StatusSucceeded, "")
	case events.LineDisputeReversal:
		return change(events.KindDispute, events.StatusUndone, "")
	case events.LineHold:
		return payment(events.StatusAuthorized, "")
	case events.LineDecline:
		return payment(events.StatusFailed, "refused")
	case events.LineRelease:
		if line.Name == "expired" {
			return payment(events.StatusCanceled, events.ReasonExpired)
		}
		return payment(events.StatusCanceled, "")
	default:
		return nil
	}
}
