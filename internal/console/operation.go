package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

var errNoOperation = &problemError{http.StatusNotFound, "There is no such operation", "Check the id, or search for the order instead."}

type operationPage struct {
	client.Operation
	Order    client.Order
	Timeline []entry
	Money    answer
	// View is what only the views know. It is empty if they have not caught up.
	View projections.Detail
	// Stale, if set, says why all of the page comes from the views.
	Stale string
	Form  form
}

func (c *Console) operation(v *visit) error {
	return c.showOperation(v, v.lastOutcome())
}

func (c *Console) showOperation(v *visit, sent form) error {
	id := events.OperationID(v.r.PathValue("id"))
	if !id.Valid() {
		return errNoOperation
	}
	page := &operationPage{Form: sent}
	view, inViews, viewsErr := c.views.Operation(v.ctx(), id)
	page.View = view
	switch err := page.ask(v, id); {
	case err == nil:
	case inViews && viewsErr == nil:
		page.fromViews(err)
	case errors.Is(err, client.ErrNotFound):
		return errNoOperation
	default:
		return &problemError{http.StatusServiceUnavailable, "This operation cannot be shown", cause(err) + " The views do not have it either."}
	}
	page.Money = moneyAnswer(page.Operation)
	v.self = operationPath(id)
	c.render(v, sent.status(), "operation", label(page.Type)+" "+string(page.OrderID), page)
	return nil
}

// ask fills the page from the log, through the API.
func (p *operationPage) ask(v *visit, id events.OperationID) error {
	ledger, err := v.session.ledger()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(v.ctx(), askTimeout)
	defer cancel()
	// The order comes first where it can: get may ask the provider for the
	// shopper's next action, which a page that updates itself must not keep doing.
	order := p.View.OrderID
	if order == "" {
		if p.Operation, err = ledger.Get(ctx, id); err != nil {
			return err
		}
		order = p.OrderID
	}
	if p.Order, err = ledger.Order(ctx, order); err != nil {
		return err
	}
	i := slices.IndexFunc(p.Order.Operations, func(operation client.Operation) bool { return operation.ID == id })
	if i < 0 {
		return &client.Error{Code: client.ErrNotFound, Message: "its order has no such operation"}
	}
	p.Operation = p.Order.Operations[i]
	history, err := ledger.History(ctx, id, "")
	p.Timeline = timeline(history.Events)
	return err
}

func cause(err error) string {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return "The ledger did not give it: " + refused.Message + "."
	}
	return "The ledger cannot be reached."
}

func (p *operationPage) fromViews(err error) {
	p.Stale, p.Operation, p.Order = cause(err), fromRow(p.View.Operation), client.Order{}
	for _, d := range p.View.Discrepancies {
		p.Discrepancies = append(p.Discrepancies, client.Discrepancy{
			Kind: d.Kind, Reference: d.Reference, Detail: d.Detail, RaisedAt: d.RaisedAt, Reviewed: !d.ReviewedAt.IsZero(),
		})
	}
	for _, row := range p.View.Order {
		p.Order.Operations = append(p.Order.Operations, fromRow(row))
		if row.FulfilmentID != "" {
			p.Order.Fulfilment = &client.Fulfilment{ID: row.FulfilmentID, OperationID: row.FulfilledBy, DecidedAt: row.FulfilledAt}
		}
		if t := row.Totals; row.ID == cmp.Or(p.PaymentID, p.ID) {
			p.Order.Totals = client.Totals{
				Currency: row.Currency, Authorized: t.Authorized, Captured: t.Captured, Refunded: t.Refunded,
				Disputed: t.Disputed, Capturing: t.Capturing, Refunding: t.Refunding,
			}
		}
	}
}

func fromRow(row projections.Operation) client.Operation {
	operation := client.Operation{
		ID: row.ID, OrderID: row.OrderID, Type: row.Type, Reference: row.Reference, Account: row.Account,
		Amount: row.Amount, Currency: row.Currency, Capture: row.Capture, State: row.State, Reason: row.Reason,
		IdempotencyKey: row.Key, Fingerprint: row.Fingerprint, ProviderReference: row.ProviderReference, Attempts: row.Attempts,
		PaymentID: row.Payment, Supersedes: row.Supersedes, SupersededBy: row.SupersededBy,
		CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt,
	}
	if !row.KeyExpiresAt.IsZero() {
		operation.KeyExpiresAt = &row.KeyExpiresAt
	}
	return operation
}

// CanResend and the next two only choose which forms to offer. The ledger decides.
func (p *operationPage) CanResend() bool { return p.State == events.StateUnknown }

func (p *operationPage) CanResolve() bool { return p.State.Open() && p.State != events.StatePending }

func (p *operationPage) CanReview() bool { return hasOpenDiscrepancy(p.Operation) }

func hasOpenDiscrepancy(operation client.Operation) bool {
	return slices.ContainsFunc(operation.Discrepancies, func(d client.Discrepancy) bool { return !d.Reviewed })
}
