package console

import (
	"cmp"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

// orderFromViews stands in for the ledger's reply. It never says that the
// customer may pay again: only the ledger can rule out a payment that the views lack.
func orderFromViews(views projections.Order) client.Order {
	order := client.Order{OrderID: views.Operations[0].OrderID}
	var (
		currency events.Currency
		sum      events.Totals
		paid     bool
	)
	for _, row := range views.Operations {
		op := operation{operationFromViews(row, views.Discrepancies), row}
		order.Operations = append(order.Operations, op.Operation)
		if row.FulfilmentID != "" {
			order.Fulfilment = &client.Fulfilment{ID: row.FulfilmentID, OperationID: row.FulfilledBy, DecidedAt: row.FulfilledAt}
		}
		if row.Type != events.KindPayment {
			continue
		}
		if order.OrderAmount = max(order.OrderAmount, row.OrderAmount); !paid {
			order.CustomerMessage, paid = aggregate.CustomerMessage(row.Type, row.State, row.Reason, false), op.paid()
		}
		if row.Currency != currency && (row.Authorized > 0 || sum.Authorized == 0) {
			currency, sum = row.Currency, events.Totals{}
		}
		if row.Currency == currency {
			sum = sum.Add(row.Totals)
		}
	}
	order.Totals = client.ChangeOf(events.OrderChanged{Currency: currency, Totals: sum}).Totals
	for _, d := range views.Disputes {
		order.Disputes = append(order.Disputes, events.Dispute{ID: d.ID, Payment: d.Payment, Status: d.Status, Money: d.Money, Reason: d.Reason, Deadline: d.Deadline})
	}
	return order
}

func operationFromViews(row projections.Operation, discrepancies []projections.Discrepancy) client.Operation {
	op := client.Operation{
		ID: row.ID, OrderID: row.OrderID, Type: row.Type, Reference: row.Reference, Account: row.Account,
		Amount: row.Amount, Currency: row.Currency, Capture: row.Capture, State: row.State, Reason: row.Reason,
		IdempotencyKey: row.Key, Fingerprint: row.Fingerprint, ProviderReference: row.ProviderReference, Attempts: row.Attempts,
		Destination: row.Destination, Transfer: row.Transfer, MoneyOut: row.MoneyOut,
		PaymentID: cmp.Or(row.Payment, row.DrawnOn), Supersedes: row.Supersedes, SupersededBy: row.SupersededBy,
		HoldExpiresAt: row.HoldExpiresAt, Version: row.Version, CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt,
	}
	if !row.KeyExpiresAt.IsZero() {
		op.KeyExpiresAt = &row.KeyExpiresAt
	}
	if row.Proposal != "" {
		op.OverrideProposedBy = row.ProposedBy
	}
	if row.State.Open() {
		op.NextStep = &client.NextStep{What: "The ledger takes it up again when it is back."}
	}
	for _, d := range discrepancies {
		if d.Operation == row.ID {
			op.Discrepancies = append(op.Discrepancies, client.Discrepancy{
				Kind: d.Kind, Reference: d.Reference, Detail: d.Detail, RaisedAt: d.RaisedAt, Reviewed: !d.ReviewedAt.IsZero(),
			})
		}
	}
	return op
}
