package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
)

// catchUpTimeout is how long the page of an order that has only just changed waits for the views.
const catchUpTimeout = time.Second

var (
	errNoOperation = &problemError{http.StatusNotFound, "There is no such operation", "Check the id, or search for the order instead."}
	errNoOrder     = &problemError{http.StatusNotFound, "There is no such order", "Check the id, or search for something else that the customer has."}
)

func operationPath(id events.OperationID) string { return "/operations/" + url.PathEscape(string(id)) }

// orderPath has the id in its query, since an order id is any text.
func orderPath(id events.OrderID) string { return link("/order", url.Values{"id": {string(id)}}) }

// operation is what the ledger says of an operation, with what only the views know.
type operation struct {
	client.Operation
	// Row is empty if the views have not caught up.
	Row projections.Operation
}

// orderPage is a whole order, with one operation in focus.
type orderPage struct {
	client.Order
	All   []operation
	Focus operation
	Views projections.Order
	Story story

	Timeline timeline
	Lines    []reconcile.Line
	Breaks   []reconcile.Break
	// Held says why the account of an open operation is sending nothing.
	Held []accountHealth
	// Stale, if set, says why all of the page comes from the views. Incomplete means that they may lack some of the order.
	Stale      string
	Incomplete bool
	Form       form
	May        rights
	User       events.Actor
}

func (c *Console) order(v *visit) error {
	id := events.OrderID(v.r.FormValue("id"))
	if id == "" {
		return errNoOrder
	}
	return c.showOrder(v, id, "", v.lastOutcome())
}

func (c *Console) operation(v *visit) error { return c.showOperation(v, v.lastOutcome()) }

func (c *Console) showOperation(v *visit, sent form) error {
	id := events.OperationID(v.r.PathValue("id"))
	if !id.Valid() {
		return errNoOperation
	}
	if v.r.Method != http.MethodGet {
		v.self = operationPath(id)
	}
	// The views are asked first: get may ask the provider for the shopper's
	// next action, which a page that updates itself must not keep doing.
	if row, _, _ := c.views.Operation(v.ctx(), id); row.OrderID != "" {
		return c.showOrder(v, row.OrderID, id, sent)
	}
	var found client.Operation
	err := v.ask(func(ctx context.Context, ledger *client.Client) (err error) {
		found, err = ledger.Get(ctx, id)
		return err
	})
	if err != nil {
		return notShown(err, errNoOperation)
	}
	return c.showOrder(v, found.OrderID, id, sent)
}

func (c *Console) showOrder(v *visit, id events.OrderID, focus events.OperationID, sent form) error {
	page := &orderPage{Form: sent, May: v.session.rights, User: events.Actor(v.session.user)}
	go v.health() // A silent ledger is then waited for once.
	viewsErr := page.readViews(v.ctx(), c.views, id)
	err := v.ask(func(ctx context.Context, ledger *client.Client) error { return page.readLedger(ctx, ledger, id) })
	switch {
	case err == nil && page.aheadOfViews() && !v.health().Rebuilding && !v.health().Behind():
		waiting, cancel := context.WithTimeout(v.ctx(), catchUpTimeout)
		defer cancel()
		if c.views.Await(waiting, c.log) == nil {
			_ = page.readViews(v.ctx(), c.views, id) // The page makes do with what the ledger says.
		}
	case err == nil:
	case len(page.Views.Operations) == 0 || viewsErr != nil:
		return notShown(err, errNoOrder)
	default:
		page.Stale, page.Order, page.Timeline = cause(err), orderFromViews(page.Views), milestones(page.Views)
		page.Incomplete = v.health().Rebuilding || slices.ContainsFunc(page.Views.Operations, func(o projections.Operation) bool { return o.Damaged })
		page.May = rights{}
	}
	for _, op := range page.Operations {
		page.All = append(page.All, operation{op, page.Views.Find(op.ID)})
	}
	if page.Focus = page.pick(focus); page.Focus.ID == "" {
		return errNoOperation
	}
	page.Held = slices.DeleteFunc(slices.Clone(v.health().Accounts), func(a accountHealth) bool {
		return a.Sending() || !slices.ContainsFunc(page.All, func(op operation) bool { return op.Account == a.Name && op.State.Open() })
	})
	page.Story = page.tell()
	page.Timeline.show(page.All, v.r.URL.Query().Has("steps"))
	c.render(v, sent.status(), "order", "Order "+string(id), page)
	return nil
}

// aheadOfViews reports whether the order has only just changed.
func (p *orderPage) aheadOfViews() bool {
	return slices.ContainsFunc(p.Operations, func(op client.Operation) bool { return p.Views.Find(op.ID).Version < op.Version })
}

func (p *orderPage) readViews(ctx context.Context, views *projections.Store, id events.OrderID) (err error) {
	if p.Views, err = views.Order(ctx, id); err != nil {
		return err
	}
	if p.Lines, err = views.OrderLines(ctx, id); err != nil {
		return err
	}
	p.Breaks, err = views.OrderBreaks(ctx, id)
	return err
}

// readLedger fills the page from the log, through the API.
func (p *orderPage) readLedger(ctx context.Context, ledger *client.Client, id events.OrderID) (err error) {
	if p.Order, err = ledger.Order(ctx, id); err != nil {
		return err
	}
	history, err := ledger.OrderHistory(ctx, id, "")
	p.Timeline = newTimeline(history.Events)
	return err
}

// pick returns the operation that was asked for or, without one, the one that most needs to be looked at.
func (p *orderPage) pick(id events.OperationID) operation {
	wanted := []func(operation) bool{func(op operation) bool { return op.ID == id }}
	if id == "" {
		wanted = []func(operation) bool{
			func(op operation) bool { return op.State == events.StateUnknown },
			operation.CanReview,
			func(op operation) bool { return op.State.Open() },
			operation.paid,
			func(op operation) bool { return op.Type == events.KindPayment },
			func(operation) bool { return true },
		}
	}
	for _, is := range wanted {
		for _, op := range slices.Backward(p.All) {
			if is(op) {
				return op
			}
		}
	}
	return operation{}
}

// Customer returns the latest that a payment named.
func (p *orderPage) Customer() (customer string) {
	for _, op := range p.All {
		customer = cmp.Or(op.Row.Customer, customer)
	}
	return customer
}

// paid reports whether the operation is a payment that has taken or holds money.
func (op operation) paid() bool {
	return op.Type == events.KindPayment && (op.State == events.StateSucceeded || op.State == events.StateAuthorized)
}

// CanResend and the next two only choose which forms to offer. The ledger decides.
func (op operation) CanResend() bool {
	return op.State == events.StateUnknown && (op.Row.ID == "" || !op.Row.SendBefore.IsZero() && !past(op.Row.SendBefore))
}

func (op operation) CanResolve() bool { return op.State.Open() && op.State != events.StatePending }

func (op operation) CanReview() bool {
	return slices.ContainsFunc(op.Discrepancies, func(d client.Discrepancy) bool { return !d.Reviewed })
}

// Proposed reports whether an override awaits its second operator, and the views know what it says.
func (op operation) Proposed() bool {
	return op.OverrideProposedBy != "" && op.Row.Proposal != "" && op.Row.ProposedBy == op.OverrideProposedBy
}

func notShown(err error, missing *problemError) error {
	if errors.Is(err, client.ErrNotFound) || errors.Is(err, client.ErrInvalidRequest) {
		return missing
	}
	return &problemError{http.StatusServiceUnavailable, "This order cannot be shown", cause(err) + " The views do not have it either."}
}

func cause(err error) string {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return "The ledger did not give it: " + plain(refused.Message) + "."
	}
	return "The ledger cannot be reached."
}
