package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// Adoption asks for an existing payment to become an order's own.
type Adoption struct {
	OrderID           events.OrderID
	Account           events.AccountName
	ProviderReference events.Reference
	// Reference and OrderAmount make it one part of its order.
	Reference   string
	OrderAmount events.Amount
	// The figures are a statement where the provider cannot be asked. Elsewhere Money, if given, is checked.
	events.Money
	Uncaptured events.Amount
	Refunded   events.Amount
	PaidAt     time.Time
	// DryRun makes every check and records nothing.
	DryRun bool
}

// Adopted is an adopted payment.
type Adopted struct {
	View
	// Repeat means that the order had adopted it already.
	Repeat bool
}

// ErrNotRead marks a payment that its provider did not show. Asking again may work.
var ErrNotRead = errors.New("the payment could not be read from its provider")

func refuseAdoption(code aggregate.Code, field, format string, arguments ...any) error {
	return &aggregate.RefusalError{Code: code, Field: field, Message: fmt.Sprintf(format, arguments...)}
}

// Adopt makes an existing payment an order's own. It sends nothing that moves money.
func (l *Ledger) Adopt(ctx context.Context, caller Caller, a Adoption) (Adopted, error) {
	account, err := l.account(a.Account)
	if err != nil {
		return Adopted{}, err
	}
	root := aggregate.RootID(l.config.Namespace, a.OrderID)
	known, err := l.refresh(ctx, l.cached(root))
	if err != nil {
		return Adopted{}, err
	}
	intent := events.Intent{OrderID: a.OrderID, Type: events.KindPayment, Reference: a.Reference, OrderAmount: a.OrderAmount, Account: a.Account}
	intent = known.order.AfterWithdrawals(intent)
	command := aggregate.Adopt{Intent: intent, Adopted: events.PaymentAdopted{Reference: a.ProviderReference}}
	// A repeat costs the provider nothing, so a long list can be run again.
	if op := known.order.Match(intent); op == nil || op.Adoption != nil && (op.Adoption.Stated || op.Adoption.Reference != a.ProviderReference) {
		if command, err = l.describe(ctx, account, a, intent); err != nil {
			return Adopted{}, err
		}
	}
	s := &adoptionSubject{orderSubject: orderSubject{ledger: l, caller: caller, root: root, snapshot: known}, command: command, dryRun: a.DryRun}
	s.commands = func(d *aggregate.Decision) error { return s.adopt(ctx, d) }
	if err := l.write(ctx, root.Entity(), caller, s, false); err != nil {
		return Adopted{}, err
	}
	if s.recalled {
		// The order has only been brought up to date after a loss, so the caller tries again.
		return Adopted{}, errContended
	}
	order := s.decision.Order()
	return Adopted{View{Order: order, Operation: order.Match(s.command.Intent), Sequence: s.snapshot.tip.Sequence}, s.repeat}, nil
}

// describe has the provider show the payment or, if it cannot be asked, takes the caller's word.
func (l *Ledger) describe(ctx context.Context, account Account, a Adoption, intent events.Intent) (aggregate.Adopt, error) {
	found, err := account.Provider.Existing(ctx, account.Reads, a.ProviderReference)
	if _, refused := errors.AsType[*providers.FieldError](err); err != nil && !refused {
		err = fmt.Errorf("%w: %w", ErrNotRead, err)
	}
	switch {
	case err != nil:
		return aggregate.Adopt{}, asRefusal(err)
	case len(found.Findings) == 0:
		// A provider's export lists the ledger's own payments too, with their operation ids as the merchant's reference.
		if err := l.refuseOwn(ctx, events.OperationID(a.OrderID), found.Reference); err != nil {
			return aggregate.Adopt{}, err
		}
		// Otherwise only the index knows whose the payment is.
		if err := l.awaitIndex(ctx); err != nil {
			return aggregate.Adopt{}, err
		}
		return l.stated(a, intent, found.Reference)
	case a.Currency != "" && a.Currency != found.Currency, a.Amount != 0 && a.Amount != found.Amount && a.Amount != found.Captured:
		return aggregate.Adopt{}, refuseAdoption(aggregate.CodeInvalidRequest, "amount", "the provider shows %s as a payment of %s", found.Reference, found.Money)
	}
	// The index of references lags, and a payment of our own says so itself.
	if err := l.refuseOwn(ctx, found.Operation, found.Reference); err != nil {
		return aggregate.Adopt{}, err
	}
	intent.Amount, intent.Currency, intent.Capture, intent.Customer = found.Amount, found.Currency, found.Capture, found.Customer
	return aggregate.Adopt{Intent: intent, Adopted: events.PaymentAdopted{
		Reference: found.Reference, PaidAt: found.PaidAt, Captured: found.Captured, Findings: found.Findings,
	}}, nil
}

func (l *Ledger) awaitIndex(ctx context.Context) error {
	if l.config.AwaitIndex == nil {
		return nil
	}
	if err := l.config.AwaitIndex(ctx); err != nil {
		return fmt.Errorf("the index of provider references is behind the log: %w: %w", streams.ErrUnavailable, err)
	}
	return nil
}

// refuseOwn refuses a payment that is labelled with the id of one of the ledger's operations.
func (l *Ledger) refuseOwn(ctx context.Context, label events.OperationID, reference events.Reference) error {
	if !label.Valid() {
		return nil
	}
	_, made, err := l.config.Log.Latest(ctx, label.Entity())
	if err == nil && made {
		err = refuseAdoption(aggregate.CodeInvalidState, "provider_reference", "the ledger made %s itself, as %s", reference, label)
	}
	return err
}

func (l *Ledger) stated(a Adoption, intent events.Intent, reference events.Reference) (aggregate.Adopt, error) {
	adopted := events.PaymentAdopted{Reference: reference, PaidAt: a.PaidAt.UTC(), Stated: true, Captured: a.Amount - a.Uncaptured, Refunded: a.Refunded}
	var err error
	switch {
	case a.Amount == 0 || a.Currency == "":
		err = refuseAdoption(aggregate.CodeInvalidRequest, "amount", "the account's provider cannot be asked about a payment: state its amount and currency, and what was refunded")
	case adopted.Refunded > adopted.Captured:
		err = refuseAdoption(aggregate.CodeAmountExceeded, "refunded", "more is refunded than was captured")
	case a.PaidAt.After(l.now()):
		err = refuseAdoption(aggregate.CodeInvalidRequest, "paid_at", "paid_at is still to come")
	}
	intent.Amount, intent.Currency, intent.Capture = a.Amount, a.Currency, events.CaptureAutomatic
	if adopted.Captured < a.Amount {
		intent.Capture = events.CaptureManual
	}
	adopted.Findings = aggregate.StatedFindings(intent, adopted)
	return aggregate.Adopt{Intent: intent, Adopted: adopted}, err
}

// adoptionSubject is an order, together with the claim on the provider's payment.
// Both are guarded in one append, so two orders can never adopt one payment.
type adoptionSubject struct {
	orderSubject
	command        aggregate.Adopt
	dryRun, repeat bool
	claims         []streams.Stored
}

func (s *adoptionSubject) claimID() events.EntityID {
	return events.AdoptionID(s.command.Intent.Account, s.command.Adopted.Reference)
}

// read takes the claim first. The other way round, a repeat could see its own claim without its order.
func (s *adoptionSubject) read(ctx context.Context) (err error) {
	if s.claims, err = s.ledger.config.Log.Load(ctx, s.claimID(), streams.Tip{}); err != nil {
		return err
	}
	return s.orderSubject.read(ctx)
}

func (s *adoptionSubject) adopt(ctx context.Context, d *aggregate.Decision) error {
	s.command.Intent = d.Order().AfterWithdrawals(s.command.Intent)
	if s.repeat = d.Order().Match(s.command.Intent) != nil; !s.repeat {
		if err := s.refuseTaken(ctx); err != nil {
			return err
		}
	}
	return d.Decide(s.command)
}

// refuseTaken refuses a payment that another operation has. A withdrawal is final, so reading one needs no guard.
func (s *adoptionSubject) refuseTaken(ctx context.Context) error {
	reference := s.command.Adopted.Reference
	if len(s.claims) > 0 {
		claim, _ := s.claims[len(s.claims)-1].Record.Events[0].(events.PaymentClaimed)
		if free, err := s.ledger.withdrawn(ctx, claim.Operation); !free {
			return cmp.Or(err, refuseAdoption(aggregate.CodeInvalidState, "provider_reference",
				"the order %q has already adopted %s, as %s", claim.OrderID, reference, claim.Operation))
		}
	}
	if owner, err := s.ledger.config.Index.Lookup(ctx, s.command.Intent.Account, reference); err != nil {
		return err
	} else if owner != "" {
		if free, err := s.ledger.withdrawn(ctx, owner); !free {
			return cmp.Or(err, refuseAdoption(aggregate.CodeInvalidState, "provider_reference", "%s is the payment of %s, which is another order's", reference, owner))
		}
	}
	return nil
}

func (s *adoptionSubject) decide(ctx context.Context) ([]events.Record, error) {
	records, err := s.orderSubject.decide(ctx)
	if s.recalled {
		return records, err
	}
	if err != nil || len(records) == 0 || s.dryRun {
		return nil, err
	}
	intent := s.command.Intent
	claim := events.Record{Entity: s.claimID(), Time: records[0].Time, Actor: s.caller.Actor, Trace: s.caller.Trace, Events: []events.Event{events.PaymentClaimed{
		Account: intent.Account, Reference: s.command.Adopted.Reference, OrderID: intent.OrderID, Operation: s.decision.Order().Match(intent).ID,
	}}}
	return append([]events.Record{claim}, records...), nil
}

func (s *adoptionSubject) tip(entity events.EntityID) streams.Tip {
	switch {
	case entity != s.claimID():
		return s.orderSubject.tip(entity)
	case len(s.claims) == 0:
		return streams.Tip{}
	default:
		return s.claims[len(s.claims)-1].Tip()
	}
}

// stored leaves the claim out of the commit, since those who are told of one expect only the order's records.
func (s *adoptionSubject) stored(commit *Commit) {
	if !s.recalled {
		commit.Writes, commit.Sequences = commit.Writes[1:], commit.Sequences[1:]
	}
	s.orderSubject.stored(commit)
}
