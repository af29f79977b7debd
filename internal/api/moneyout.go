package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
)

// shoppersKinds move only a shopper's own money. Every other type, a future one included, is money out.
var shoppersKinds = []events.Kind{events.KindPayment, events.KindCapture, events.KindCancel, events.KindRefund}

// MoneyOutSubject is where a verb is served to those who may send money out. It lies
// outside ledger.api, so that no wildcard which was written for the other verbs covers it.
func (v Verb) MoneyOutSubject() string { return client.MoneyOutPrefix + v.Name }

func (s *Service) lacksMoneyOut(caller ledger.Caller, kind events.Kind) bool {
	return s.Authenticated && !caller.MoneyOut && !slices.Contains(shoppersKinds, kind)
}

// allowKind refuses money out to a request that did not come on the verb's subject for it.
func (s *Service) allowKind(caller ledger.Caller, verb string, kind events.Kind) error {
	if !s.lacksMoneyOut(caller, kind) {
		return nil
	}
	right := client.MoneyOutPrefix + verb
	return &client.Error{Code: client.ErrForbidden, Right: right, Message: fmt.Sprintf("to %s a %s, a user needs the right %s, and must send the request there", verb, kind, right)}
}

// allowOperation is allowKind for an operation that exists.
func (s *Service) allowOperation(ctx context.Context, caller ledger.Caller, verb string, id events.OperationID) error {
	view, err := s.load(ctx, id)
	if err != nil {
		return err
	}
	return s.allowKind(caller, verb, view.Operation.Type)
}

// allowPublished refuses all money out where there are users, since the queue does not say who published an intent.
func (s *Service) allowPublished(caller ledger.Caller, kind events.Kind) error {
	if !s.lacksMoneyOut(caller, kind) {
		return nil
	}
	return &aggregate.RefusalError{
		Code: aggregate.CodeForbidden, Field: "type",
		Message: fmt.Sprintf("a %s cannot be published: submit it as a user who has the right %ssubmit", kind, client.MoneyOutPrefix),
	}
}
