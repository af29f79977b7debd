package present

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// summary tells an event in words. op is the operation after it.
func summary(op *aggregate.Operation, event events.Event) string {
	switch e := event.(type) {
	case events.OperationRequested:
		return requested(e)
	case events.StateChanged:
		return fmt.Sprintf("Now %s%s", e.To, inBrackets(string(e.Reason)))
	case events.WebhookReceived:
		return "Webhook " + e.Name + findings(e.Findings)
	case events.PaymentAdopted:
		if e.Stated {
			return fmt.Sprintf("Adopted %s on a person's word: %s captured, %s refunded", e.Reference,
				events.Money{Amount: e.Captured, Currency: op.Currency}, events.Money{Amount: e.Refunded, Currency: op.Currency})
		}
		return "Adopted " + string(e.Reference) + " as the provider shows it" + findings(e.Findings)
	case events.AdoptionWithdrawn:
		return fmt.Sprintf("Withdrew the adoption of %s: %s", e.Reference, e.Reason)
	case events.AdoptionConfirmed:
		return "The provider shows the payment as it was stated"
	case events.ForeignWebhook:
		return fmt.Sprintf("Webhook %s to %s was not applied (%s)", e.Name, e.Account, words(e.Mismatch))
	case events.CheckoutCovered:
		return fmt.Sprintf("Reports list every attempt from %s to %s, so no try at the checkout is unheard of", e.From.Format(time.DateTime), e.To.Format(time.DateTime))
	case events.ReportMatched:
		return "Report line " + e.Name + findings(e.Findings)
	case events.StatusQueried:
		return fmt.Sprintf("Asked the provider, %s%s%s", words(e.Result), inBrackets(string(e.Rule)), findings(e.Findings)+because(e.Trouble))
	case events.ReferenceLearned:
		return fmt.Sprintf("The provider calls this %s %s", e.Kind, e.Reference)
	case events.OperationLinked:
		return fmt.Sprintf("The order's %s %s is %s", e.Kind, e.Operation, e.State)
	case events.OperationSuperseded:
		return fmt.Sprintf("Superseded by %s", e.By)
	case events.TotalsChanged:
		return totals(e.Totals, op.Currency)
	case events.MoneyOutChanged:
		return moneyOut(e.MoneyOut, op.Currency)
	case events.ReasonChanged:
		return "The reason is now " + string(e.Reason)
	case events.DisputesChanged:
		return disputes(e.Disputes)
	case events.OrderOpened:
		return fmt.Sprintf("Opened order %q, which has no plain payment", e.OrderID)
	case events.OrderChanged:
		return "Announced the order's totals: " + events.Money{Amount: e.Net(), Currency: e.Currency}.String() + " net"
	case events.FulfilmentDecided:
		return fmt.Sprintf("Decided to fulfil the order for %s (%s)", e.Money, e.ID)
	case events.DiscrepancyRaised:
		return fmt.Sprintf("Discrepancy, %s: %s", words(e.Kind), e.Detail)
	case events.ResolutionProposed:
		return fmt.Sprintf("Override proposed, %s: %s", words(e.Verdict), grounds(e.Resolution))
	case events.OperationResolved:
		return resolved(e)
	default:
		return sending(event)
	}
}

func sending(event events.Event) string {
	switch e := event.(type) {
	case events.RequestFrozen:
		return fmt.Sprintf("Froze the %s call, POST %s, under key %s", e.CallID, e.Path, e.Key)
	case events.AttemptStarted:
		return fmt.Sprintf("Started attempt %d of %s", e.Attempt, e.CallID)
	case events.AttemptClassified:
		return classified(e)
	case events.SendingHeld:
		return "Held while the account is down" + because(e.Trouble)
	case events.SendingReleased:
		return "No longer held: the outage ended at " + e.At.Format(time.TimeOnly)
	case events.SendingSlowed:
		return fmt.Sprintf("No quick answer to %s (%s); slow resends follow, under the same key", e.CallID, words(e.Reason))
	case events.DeadlinePassed:
		return "The deadline passed at " + e.Deadline.Format(time.DateTime) + ", so nothing that could charge is sent"
	case events.SendingStopped:
		return fmt.Sprintf("Stopped sending %s: %s", e.CallID, words(e.Reason))
	case events.ResendRequested:
		return fmt.Sprintf("Resend of %s ordered: %s", e.CallID, e.Reason)
	case events.ClosingRequested:
		if e.Unsent {
			return fmt.Sprintf("Closed (%s); nothing that moves money was sent", words(e.Reason))
		}
		if e.Reason == events.ReasonSuperseded {
			return "A provider has its successor, so it had ended before the loss and is not sent"
		}
		return fmt.Sprintf("Closing it, so that it can take no money (%s)", words(e.Reason))
	default:
		return waiting(event)
	}
}

func requested(e events.OperationRequested) string {
	text := fmt.Sprintf("Requested a %s", e.Type)
	if e.Amount > 0 {
		text += " of " + e.Money().String()
	}
	text += fmt.Sprintf(" for order %q on %s", e.OrderID, e.Account)
	if e.Destination != "" {
		text += ", with the destination " + e.Destination
	}
	if e.Flow == events.FlowHosted {
		text += ", at the provider's checkout"
	}
	if e.Supersedes != "" {
		text += ", superseding " + string(e.Supersedes)
	}
	if e.Wait != nil {
		text += "; it waits to be admitted"
	}
	return text
}

func classified(e events.AttemptClassified) string {
	var facts []string
	if e.HTTPStatus != 0 {
		facts = append(facts, fmt.Sprintf("HTTP %d", e.HTTPStatus))
	}
	if e.Replayed {
		facts = append(facts, "replayed")
	}
	if e.Reason != "" {
		facts = append(facts, string(e.Reason))
	}
	text := fmt.Sprintf("Attempt %d of %s: %s by rule %s%s", e.Attempt, e.CallID, words(e.Class), e.Rule, inBrackets(strings.Join(facts, ", ")))
	if text += because(e.Trouble); !e.RetryAt.IsZero() {
		text += "; retry at " + e.RetryAt.Format(time.TimeOnly+".000")
	}
	return text
}

func because(trouble events.Trouble) string {
	if trouble.Cause == "" {
		return ""
	}
	return ", as " + trouble.Explain()
}

func resolved(e events.OperationResolved) string {
	text := "Resolved as " + words(e.Verdict)
	switch {
	case e.ProposedBy != "":
		text += ", approving the override by " + string(e.ProposedBy)
	case e.Covered:
		text += ", with reconciliation covering its window"
	}
	return text + ": " + grounds(e.Resolution)
}

func grounds(r events.Resolution) string {
	if r.Evidence == "" {
		return r.Reason
	}
	return r.Reason + " (evidence: " + r.Evidence + ")"
}

func totals(t events.Totals, currency events.Currency) string {
	names := []string{
		"authorized", "held", "released", "captured", "refunded", "disputed", "reserved for captures", "reserved for refunds",
		"taken by duplicates", "of duplicates returned",
	}
	return "Totals: " + cmp.Or(amounts(currency, names,
		t.Authorized, t.Held, t.Released, t.Captured, t.Refunded, t.Disputed, t.Capturing, t.Refunding, t.Duplicated, t.DuplicatesReturned,
	), "nothing held or taken")
}

func moneyOut(m events.MoneyOut, currency events.Currency) string {
	names := []string{"transferred", "reversed", "paid out", "reserved for the transfer", "reserved for reversals", "reserved for the payout"}
	return "Money out: " + cmp.Or(amounts(currency, names, m.Transferred, m.TransfersReversed, m.PaidOut, m.Transferring, m.Reversing, m.PayingOut), "none")
}

// amounts lists those that are not zero, each with its name.
func amounts(currency events.Currency, names []string, all ...events.Amount) string {
	var parts []string
	for i, amount := range all {
		if amount != 0 {
			parts = append(parts, events.Money{Amount: amount, Currency: currency}.String()+" "+names[i])
		}
	}
	return strings.Join(parts, ", ")
}

func disputes(all []events.Dispute) string {
	var parts []string
	for _, d := range all {
		parts = append(parts, Dispute(d))
	}
	return "Disputes: " + cmp.Or(strings.Join(parts, "; "), "none")
}

func findings(all []events.Finding) string {
	const most = 4
	var parts []string
	for _, f := range all[:min(len(all), most)] {
		if f.Checkout.ID != "" {
			parts = append(parts, fmt.Sprintf("checkout %s %s", f.Checkout.ID, f.Checkout.Status))
			continue
		}
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s", f.Kind, f.Reference, words(f.Status))), " "))
	}
	if len(all) > most {
		parts = append(parts, fmt.Sprintf("%d more", len(all)-most))
	}
	if len(parts) == 0 {
		return ""
	}
	return ": " + strings.Join(parts, ", ")
}

func words[Code ~string](code Code) string { return strings.ReplaceAll(string(code), "_", " ") }

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
