package stripe

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// Transfers, their reversals and payouts. Each is one call, which nothing but its key keeps from running twice.

const (
	objectTransfer = "transfer"
	objectReversal = "transfer_reversal"
	objectPayout   = "payout"

	// accountHeader makes a call, or a read, in the name of a connected account.
	accountHeader = "Stripe-Account"
)

// outflow has the fields that only a transfer, a reversal or a payout has.
type outflow struct {
	// Destination is a transfer's connected account, or a payout's bank account.
	Destination    expandable    `json:"destination"`
	AmountReversed int64         `json:"amount_reversed"`
	Reversals      *page[object] `json:"reversals"`
	Transfer       expandable    `json:"transfer"`
	SourceRefund   expandable    `json:"source_refund"`
	Automatic      bool          `json:"automatic"`
	FailureCode    string        `json:"failure_code"`
	ReversedBy     expandable    `json:"reversed_by"`
}

var payoutStatuses = map[sdk.PayoutStatus]events.Status{
	sdk.PayoutStatusPending:   events.StatusProcessing,
	sdk.PayoutStatusInTransit: events.StatusProcessing,
	sdk.PayoutStatusPaid:      events.StatusSucceeded,
	sdk.PayoutStatusFailed:    events.StatusUndone,
	sdk.PayoutStatusCanceled:  events.StatusCanceled,
}

// checkDestination keeps a bank account from being taken for a connected account.
func checkDestination(intent events.Intent) error {
	switch {
	case !intent.Type.IsMoneyOut(), intent.Destination == "", strings.HasPrefix(intent.Destination, "acct_"):
		return nil
	case intent.Type == events.KindPayout:
		return adapter.Refuse("destination", "must be the connected account (acct_…) whose balance is paid out; name a bank account in provider_params.destination")
	default:
		return adapter.Refuse("destination", "must be a connected account (acct_…)")
	}
}

// connectedAccount returns the account in whose name an operation is sent and read. Transfers are the platform's own calls.
func connectedAccount(intent events.Intent) string {
	if intent.Type == events.KindPayout {
		return intent.Destination
	}
	return ""
}

func (p *Provider) prepareMoneyOut(call providers.Call) (events.Request, error) {
	intent := call.Intent
	if call.Step != events.StepExecute {
		return events.Request{}, fmt.Errorf("a Stripe %s has no %s step", intent.Type, call.Step)
	}
	params, err := adapter.ParseParams(intent)
	if err != nil {
		return events.Request{}, err
	}
	units, err := toUnits(intent.Money())
	if err != nil {
		return events.Request{}, err
	}
	form, path := url.Values{}, "/payouts"
	for name, value := range params.Fields {
		flatten(form, name, value)
	}
	form.Set("amount", strconv.FormatInt(units, 10))
	setOwner(form, call)
	if intent.Type == events.KindTransferReversal {
		if !adapter.IsToken(string(call.Source)) {
			return events.Request{}, fmt.Errorf("cannot reverse %s without Stripe's id for it", intent.Transfer)
		}
		path = reversalsPath(call.Source)
	} else {
		form.Set("currency", strings.ToLower(string(intent.Currency)))
	}
	if intent.Type == events.KindTransfer {
		path = "/transfers"
		form.Set("destination", intent.Destination)
		// With its charge, a transfer need not wait until that money is available.
		if !params.Has("source_type") {
			setGiven(form, "source_transaction", string(call.Source))
		}
	}
	return events.Request{Path: p.root + path, APIVersion: sdk.APIVersion, ConnectedAccount: connectedAccount(intent), Body: form.Encode()}, nil
}

func reversalsPath(transfer events.Reference) string {
	return "/transfers/" + string(transfer) + "/reversals"
}

func (o *object) isMoneyOut() bool {
	return o.is(objectTransfer) || o.is(objectReversal) || o.is(objectPayout)
}

// moneyOutFindings returns the facts that a transfer, a reversal or a payout shows. The first is the object's own.
// account is the connected account that has the object. Stripe's scheduled payouts are nobody's operation.
func moneyOutFindings(o *object, account string) []events.Finding {
	own := events.Finding{Status: events.StatusSucceeded, Operation: o.operation(), Reference: o.reference(), Money: foundMoney(o.Amount, o.Currency)}
	switch {
	case o.is(objectPayout) && !o.Automatic:
		own.Kind, own.Destination = events.KindPayout, account
		return payoutFindings(o, own)
	case o.is(objectReversal):
		if own.Kind = events.KindTransferReversal; o.SourceRefund != "" {
			own.Reason = events.ReasonByRefund
		}
		return []events.Finding{own}
	case !o.is(objectTransfer):
		return nil
	}
	own.Kind, own.Destination, own.Reversed = events.KindTransfer, string(o.Destination.reference()), foundMoney(o.AmountReversed, o.Currency).Amount
	found := []events.Finding{own}
	for i := 0; o.Reversals != nil && i < min(len(o.Reversals.Data), pageSize); i++ {
		if reversal := &o.Reversals.Data[i]; reversal.is(objectReversal) {
			found = append(found, moneyOutFindings(reversal, "")...)
		}
	}
	return found
}

func payoutFindings(payout *object, own events.Finding) []events.Finding {
	unknown := own
	unknown.Status = events.StatusUnrecognized
	status, known := payoutStatuses[sdk.PayoutStatus(payout.Status)]
	if own.Status = status; status == events.StatusUndone {
		own.Reason = adapter.Reason(payout.FailureCode, "payout_failed")
	}
	switch {
	case !known:
		unknown.Reason = adapter.Reason(objectPayout+"."+payout.Status, "unreadable")
		return []events.Finding{unknown}
	case payout.ReversedBy != "":
		// Somebody has had the bank debited, by a payout of its own whose outcome this one does not show.
		unknown.Reason = objectPayout + ".reversed_by"
		return []events.Finding{own, unknown}
	default:
		return []events.Finding{own}
	}
}

// ownMoneyOut reads an object that was returned for an operation, unless it is of another type or names another.
func ownMoneyOut(target providers.Target, o *object) []events.Finding {
	found := moneyOutFindings(o, connectedAccount(target.Intent))
	if len(found) == 0 || found[0].Kind != target.Intent.Type || (found[0].Operation != "" && found[0].Operation != target.Operation) {
		return nil
	}
	for i := range found {
		if found[i].Kind == target.Intent.Type {
			found[i].Operation = target.Operation
		}
	}
	return found
}

// transferData is what a destination charge passes on. Without an amount, that is all of it.
type transferData struct {
	Amount      int64      `json:"amount"`
	Destination expandable `json:"destination"`
}

// reversalOfRefund is the reversal that a refund made. It has an amount only if it was sent whole.
type reversalOfRefund struct {
	ID       expandable `json:"id"`
	Amount   int64      `json:"amount"`
	Currency string     `json:"currency"`
}

func (r *reversalOfRefund) UnmarshalJSON(data []byte) error {
	type whole reversalOfRefund
	if data[0] == '{' {
		return json.Unmarshal(data, (*whole)(r))
	}
	return r.ID.UnmarshalJSON(data)
}
