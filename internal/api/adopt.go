package api

import (
	"context"
	"errors"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/present"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
)

// adoptTimeout is inside the time that the Go client waits.
const adoptTimeout = 50 * time.Second

type adoptRequest struct{ client.ExistingPayment }

func (r *adoptRequest) Check(f *request.Fields) {
	// As with a new payment, neither may hold a card number.
	f.CallersID("order_id")
	f.CallersID("reference")
	if r.Uncaptured > r.Amount && r.Amount > 0 {
		f.Refuse("uncaptured", "is more than the amount")
	}
}

func (s *Service) adopt(ctx context.Context, caller ledger.Caller, r adoptRequest) (client.Adopted, error) {
	ctx, cancel := context.WithTimeout(ctx, adoptTimeout)
	defer cancel()
	adopted, err := s.Engine.Adopt(ctx, caller, ledger.Adoption{
		OrderID: r.OrderID, Account: r.Account, ProviderReference: r.ProviderReference, Reference: r.Reference, OrderAmount: r.OrderAmount,
		Money: events.Money{Amount: r.Amount, Currency: r.Currency}, Uncaptured: r.Uncaptured, Refunded: r.Refunded, PaidAt: r.PaidAt, DryRun: r.DryRun,
	})
	if errors.Is(err, ledger.ErrNotRead) {
		err = &client.Error{Code: client.ErrUnavailable, Message: err.Error()}
	}
	if err != nil {
		return client.Adopted{}, err
	}
	order := present.Order(adopted.Order, func(events.AccountName) present.Outlook { return present.Outlook{} })
	return client.Adopted{Operation: s.show(adopted.View), Totals: order.Totals, Repeat: adopted.Repeat}, nil
}

type withdrawRequest struct {
	ID     events.OperationID `json:"id"`
	Reason request.Prose      `json:"reason"`
}

func (s *Service) withdrawAdoption(ctx context.Context, caller ledger.Caller, r withdrawRequest) (client.Operation, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	view, err := s.Engine.WithdrawAdoption(ctx, caller, r.ID, string(r.Reason))
	if err != nil {
		return client.Operation{}, err
	}
	return s.show(view), nil
}
