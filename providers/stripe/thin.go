package stripe

import (
	"context"
	"errors"
	"path"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// collections are where the objects that the ledger uses are read.
var collections = map[string]string{
	objectIntent: "/payment_intents", objectCharge: "/charges", objectRefund: "/refunds", objectDispute: "/disputes", objectReview: "/reviews",
	objectSession: sessionsPath, objectTransfer: "/transfers", objectPayout: "/payouts",
}

// pathOf is empty for an object that the ledger does not use. The URL in a thin
// event is not followed: the key goes only to paths that are built here.
func pathOf(kind, id string) string {
	if collection := collections[kind]; collection != "" && adapter.IsToken(id) {
		return collection + "/" + id
	}
	return ""
}

// Complete reads the object that a receipt only names, as it is now. That may be later than
// the event, and is no less true.
func (p *Provider) Complete(ctx context.Context, transport providers.Transport, receipt events.Receipt) (events.Receipt, error) {
	// A connected account's id stands before the path of its object.
	account, address, _ := strings.Cut(receipt.Fetched, "/")
	subject, err := get[object](ctx, p, onAccount{transport, account}, "/"+address, nil)
	optional := strings.HasPrefix(receipt.Fetched, sessionsPath) || strings.HasPrefix(address, "transfers/") || strings.HasPrefix(address, "payouts/")
	switch {
	case errors.Is(err, errMissing), errors.Is(err, errNotConnected): // It is another account's, so asking again would not help.
		return receipt, nil
	case errors.Is(err, errForbidden) && optional: // A key that may not read it did not make it.
		return receipt, nil
	case err != nil:
		return receipt, err
	case subject.ID != path.Base(receipt.Fetched):
		return receipt, errUnreadable
	}
	subject.describe(&receipt)
	subject.addFindings(&receipt, sdk.EventType(strings.TrimPrefix(receipt.Name, "v1.")), account)
	return receipt, nil
}
