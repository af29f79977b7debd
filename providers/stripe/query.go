package stripe

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// intentsMax bounds the intents that are read for one operation. A second is
// already a duplicate for a person to look at.
const intentsMax = 10

// Query reads the payment that an operation concerns, with its captures, refunds, disputes and review, or else its money out.
func (p *Provider) Query(ctx context.Context, transport providers.Transport, target providers.Target) events.StatusQueried {
	if target.Intent.Type.IsMoneyOut() {
		return storable(p.queryMoneyOut(ctx, transport, target))
	}
	return storable(p.query(ctx, transport, target))
}

func (p *Provider) query(ctx context.Context, transport providers.Transport, target providers.Target) events.StatusQueried {
	payment := paymentOf(target)
	if isHosted(payment.Intent) && (payment.Reference == "" || payment.Processing && isHosted(target.Intent)) {
		return p.queryCheckout(ctx, transport, payment)
	}
	ids, rule := []events.Reference{payment.Reference}, events.Rule("stripe.retrieved")
	if payment.Reference == "" {
		var err error
		if ids, err = p.findIntents(ctx, transport, payment); err != nil {
			return failedQuery(err, nil)
		}
		rule = "stripe.searched"
	}
	if len(ids) == 0 {
		return events.StatusQueried{Result: events.QueryNotFound, Rule: "stripe.search_empty"}
	}
	var all []events.Finding
	for _, id := range ids {
		intent, found, err := p.readPayment(ctx, transport, id, payment.Operation)
		if err != nil {
			return failedQuery(err, append(all, found...))
		}
		if id == payment.Reference && !slices.ContainsFunc(found, about(target)) {
			found = append(found, deduce(target, &intent, found)...)
		}
		more, err := p.readAftermath(ctx, transport, &intent, payment)
		if all = slices.Concat(all, found, more); err != nil {
			return failedQuery(err, all)
		}
	}
	return events.StatusQueried{Result: events.QueryFound, Rule: rule, Findings: all}
}

func failedQuery(err error, found []events.Finding) events.StatusQueried {
	answer := events.StatusQueried{Result: events.QueryFailed, Rule: "stripe.query_failed", Findings: found}
	switch {
	case errors.Is(err, errMissing) && len(found) == 0:
		answer.Result, answer.Rule = events.QueryNotFound, "stripe.no_such_intent"
	case errors.Is(err, errTooManyPages):
		answer.Rule = "stripe.too_many_pages"
	}
	return answer
}

// findIntents looks a payment up by our metadata. Search lags, and some
// accounts lack it, so a customer's own list is the second place to look.
func (p *Provider) findIntents(ctx context.Context, transport providers.Transport, payment providers.Payment) ([]events.Reference, error) {
	if !payment.Operation.Valid() {
		return nil, errMissing
	}
	var ids []events.Reference
	look := func(path string, query url.Values) error {
		intents, err := p.list(ctx, transport, path, query)
		for _, intent := range intents {
			ours := intent.is(objectIntent) && intent.operation() == payment.Operation
			if ours && len(ids) < intentsMax && !slices.Contains(ids, intent.reference()) {
				ids = append(ids, intent.reference())
			}
		}
		if len(ids) > 0 {
			return nil
		}
		return err
	}
	search := `metadata["` + metadataOperation + `"]:"` + string(payment.Operation) + `"`
	err := look("/payment_intents/search", url.Values{"query": {search}})
	if len(ids) == 0 && payment.Intent.Customer != "" {
		err = look("/payment_intents", url.Values{"customer": {payment.Intent.Customer}})
	}
	return ids, err
}

// readPayment retrieves an intent afresh and lists its refunds. With an error
// it returns the findings so far, which are no less true.
func (p *Provider) readPayment(
	ctx context.Context, transport providers.Transport, id events.Reference, operation events.OperationID,
) (object, []events.Finding, error) {
	if !adapter.IsToken(string(id)) {
		return object{}, nil, errMissing
	}
	intent, err := p.retrieve(ctx, transport, id)
	if err != nil {
		return object{}, nil, err
	}
	found := intentFindings(&intent, operation)
	if !intent.is(objectIntent) || intent.reference() != id {
		return object{}, nil, errUnreadable
	}
	if found[0].Status == events.StatusUnrecognized {
		return object{}, found, errUnreadable
	}
	if intent.AmountReceived == 0 {
		return intent, found, nil
	}
	query := naming(id)
	if intent.partlyCaptured() {
		// Only its balance transaction tells a refund from the release of the rest.
		query.Set("expand[]", "data.balance_transaction")
	}
	if intent.TransferData.Destination != "" {
		query.Add("expand[]", "data.transfer_reversal")
	}
	refunds, err := p.list(ctx, transport, "/refunds", query)
	for _, refund := range refunds {
		if _, known := refundStatuses[sdk.RefundStatus(refund.Status)]; !known {
			err = errUnreadable // It may be ours, so nothing may be deduced from its absence.
		}
		refund.PaymentIntent = expandable(id)
		found = append(found, refundFindings(&refund)...)
	}
	return intent, found, err
}

// readAftermath reads what an intent does not show of itself: the end of an earlier
// try, its review and its disputes. With an error it returns the findings so far.
func (p *Provider) readAftermath(ctx context.Context, transport providers.Transport, intent *object, payment providers.Payment) ([]events.Finding, error) {
	var found []events.Finding
	var failures error
	each := func(path string, read func(*object) []events.Finding) {
		objects, err := p.list(ctx, transport, path, naming(intent.reference()))
		for i := range objects {
			objects[i].PaymentIntent = expandable(intent.ID)
			found = append(found, read(&objects[i])...)
		}
		failures = errors.Join(failures, err)
	}
	if status := intent.intentStatus(); payment.Processing && (status == sdk.PaymentIntentStatusRequiresPaymentMethod || status == sdk.PaymentIntentStatusRequiresAction) {
		each("/charges", func(charge *object) []events.Finding {
			if charge.Status != string(sdk.ChargeStatusFailed) || !charge.is(objectCharge) {
				return nil
			}
			return []events.Finding{{
				Kind: events.KindPayment, Status: events.StatusFailed, Operation: payment.Operation,
				Reference: intent.reference(), Try: events.Try{Charge: charge.reference()},
			}}
		})
	}
	if id := cmp.Or(intent.Review.reference(), payment.Review); id != "" {
		review, err := get[object](ctx, p, transport, "/reviews/"+string(id), nil)
		if review.PaymentIntent = expandable(intent.ID); err == nil && review.is(objectReview) {
			found = append(found, reviewFindings(&review)...)
		}
		failures = errors.Join(failures, err)
	}
	if intent.AmountReceived > 0 {
		each("/disputes", disputeFindings)
	}
	return found, failures
}

// deduce says what a final intent means for an operation that left no trace on
// it. While the payment could still take the operation, absence means nothing.
func deduce(target providers.Target, intent *object, found []events.Finding) []events.Finding {
	if !isFinal(intent) {
		return nil
	}
	canceled := intent.intentStatus() == sdk.PaymentIntentStatusCanceled
	status, reason := events.StatusPrecluded, events.ReasonAlreadyCaptured
	switch kind := target.Intent.Type; {
	case kind == events.KindCancel && canceled:
		status, reason = events.StatusSucceeded, ""
	case kind == events.KindCancel && intent.partlyCaptured():
		// Whether that is what the cancel wanted depends on when it was asked for, which the ledger knows.
		return nil
	case kind == events.KindCancel:
		status = events.StatusFailed
	case canceled:
		reason = "payment_canceled"
	case kind == events.KindRefund:
		if !refundPrecluded(target, foundMoney(intent.AmountReceived, intent.Currency), found) {
			return nil
		}
		reason = events.Reason(sdk.ErrorCodeChargeAlreadyRefunded)
	}
	return []events.Finding{ownFinding(target, status, reason)}
}

func refundPrecluded(target providers.Target, captured events.Money, found []events.Finding) bool {
	left, counted := captured.Amount, map[events.Reference]bool{}
	for _, f := range found {
		if f.Kind != events.KindRefund {
			continue
		}
		if f.Reference == target.Reference { // Ours, with its metadata edited away.
			return false
		}
		if f.Status != events.StatusUndone && f.Status != events.StatusReleased && !counted[f.Reference] {
			left, counted[f.Reference] = left-f.Amount, true
		}
	}
	return captured.Amount > 0 && left < target.Intent.Amount
}
