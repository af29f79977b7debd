package projections

import (
	"time"

	"github.com/opledger/opledger/events"
)

var execute = events.CallID{Step: events.StepExecute}

// scripted writes one operation's history as the ledger would.
type scripted struct {
	log *scriptedLog
	id  events.OperationID
	events.OperationRequested
	state    events.State
	attempts int
}

func paymentOf(order events.OrderID, account events.AccountName) events.OperationRequested {
	return events.OperationRequested{Intent: events.Intent{
		OrderID: order, Type: events.KindPayment, Account: account, Amount: 4200, Currency: "EUR",
		Capture: events.CaptureAutomatic, PaymentMethod: "pm_" + string(order),
	}}
}

// request records an operation together with its first attempt.
func (l *scriptedLog) request(requested events.OperationRequested) *scripted {
	id := events.NewOperationID("test", requested.OrderID, requested.Type, requested.Reference, requested.Generation)
	requested.Key, requested.Fingerprint = id.Key(execute), requested.Intent.Fingerprint()
	l.watch = &events.Watch{Account: requested.Account, State: events.StatePending, Since: l.now, Due: l.now.Add(30 * time.Second)}
	l.add(id.Entity(), requested,
		events.RequestFrozen{CallID: execute, Key: requested.Key, Scope: "ShopECOM", Request: events.Request{
			Path: "/v72/payments",
			Body: `{"amount":{"currency":"EUR","value":4200},"merchantAccount":"ShopECOM","reference":"` + string(id) + `"}`,
		}},
		events.AttemptStarted{
			CallID: execute, Attempt: 1, Deadline: l.now.Add(30 * time.Second),
			KeyExpiresAt: l.now.Add(24 * time.Hour), SendBefore: l.now.Add(22 * time.Hour),
		})
	return &scripted{log: l, id: id, OperationRequested: requested, state: events.StatePending, attempts: 1}
}

func (s *scripted) add(happened ...events.Event) *scripted {
	s.log.add(s.id.Entity(), happened...)
	return s
}

func (s *scripted) classified(class events.Class) events.Event {
	return events.AttemptClassified{CallID: execute, Attempt: s.attempts, Classification: events.Classification{
		Class: class, Rule: events.Rule("test." + class),
	}}
}

func (s *scripted) changed(to events.State, reason events.Reason, reference events.Reference) events.Event {
	from := s.state
	s.state = to
	return events.StateChanged{
		From: from, To: to, Reason: reason, OrderID: s.OrderID, Kind: s.Type, Reference: s.Reference, Account: s.Account,
		Money: s.Money(), ProviderReference: reference, MayPayAgain: to.Void(),
	}
}

func (s *scripted) retry() *scripted {
	ambiguous := s.classified(events.ClassAmbiguous)
	s.attempts++
	return s.add(ambiguous, events.AttemptStarted{CallID: execute, Attempt: s.attempts})
}

func (s *scripted) succeed(reference events.Reference) *scripted {
	happened := []events.Event{
		s.classified(events.ClassSucceeded),
		events.ReferenceLearned{Account: s.Account, Kind: s.Type, Reference: reference},
		s.changed(events.StateSucceeded, "", reference),
	}
	if s.Type == events.KindPayment {
		happened = append(happened, events.TotalsChanged{Totals: events.Totals{Authorized: s.Amount, Captured: s.Amount}})
		if s.Generation == 0 {
			happened = append(happened, s.fulfilment())
		}
	}
	return s.add(happened...)
}

func (s *scripted) fulfilment() events.Event {
	return events.FulfilmentDecided{ID: events.NewFulfilmentID("test", s.OrderID), OrderID: s.OrderID, Operation: s.id, Money: s.Money()}
}

func (s *scripted) decline() *scripted {
	return s.add(s.classified(events.ClassFailed), s.changed(events.StateFailed, "card_declined", ""))
}

// lose leaves the operation unknown, with a key that may be sent for so much longer.
func (s *scripted) lose(keyLeft time.Duration) *scripted {
	now := s.log.now
	s.log.watch = &events.Watch{Account: s.Account, State: events.StateUnknown, Since: now, Due: now.Add(time.Minute), SendBefore: now.Add(keyLeft)}
	return s.add(s.classified(events.ClassAmbiguous), s.changed(events.StateUnknown, events.ReasonBudgetSpent, ""))
}

// supersede replaces the order's first payment.
func (s *scripted) supersede(account events.AccountName) *scripted {
	requested := paymentOf(s.OrderID, account)
	requested.Generation, requested.Supersedes = s.Generation+1, s.id
	next := s.log.request(requested)
	s.add(events.OperationSuperseded{By: next.id}, events.OperationLinked{Operation: next.id, Kind: next.Type, Version: 3})
	return next
}

func (s *scripted) refund(reference string, amount events.Amount) *scripted {
	return s.log.request(events.OperationRequested{Payment: s.id, Intent: events.Intent{
		OrderID: s.OrderID, Type: events.KindRefund, Reference: reference, Account: s.Account, Amount: amount, Currency: s.Currency,
	}})
}
