package reports

import (
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const (
	// bookingDelay is how long after taking effect money may appear in a balance or a list of attempts.
	bookingDelay = time.Hour
	// clockSkew is how far the provider's clock may be behind ours.
	clockSkew = 5 * time.Minute
)

// margin is how long evidence of a basis may lag. A short settle margin, as in a test, shortens every allowance.
func (a Account) margin(basis events.Basis) time.Duration {
	if basis == events.BasisSettlement {
		return a.SettleMargin
	}
	return min(bookingDelay, a.SettleMargin)
}

func (a Account) skew() time.Duration { return min(clockSkew, a.SettleMargin) }

// except returns the payment methods that reports of a basis may leave out.
func (a Account) except(basis events.Basis) []events.Method {
	if basis == events.BasisSettlement {
		return a.SettledElsewhere
	}
	return nil
}

// lists reports whether reports of a basis are sure to list a payment method. One that is not known could be any.
func (a Account) lists(basis events.Basis, method events.Method) bool {
	except := a.except(basis)
	return len(except) == 0 || method != "" && !slices.Contains(except, method)
}

func (a Account) zoneName() string {
	if a.TimeZone == nil {
		return ""
	}
	return a.TimeZone.String()
}

// coverageEntity names an account's coverage. Each of its records restates all the periods, so only the last is ever read.
func coverageEntity(account events.AccountName) events.EntityID {
	return reportEntity(account, "coverage", "")
}

func (s *Service) coverage(ctx context.Context, account events.AccountName) ([]events.CoverageRecorded, error) {
	last, _, err := s.config.Log.Latest(ctx, coverageEntity(account))
	return eventsOf[events.CoverageRecorded](last.Record), err
}

// Covers reports whether a payment of any method whose attempts lie between from and to would by now have
// shown up, had it taken effect. With holds it might be only an authorisation, which no list of money shows.
func (s *Service) Covers(ctx context.Context, name events.AccountName, from, to time.Time, holds bool) (bool, error) {
	return s.covers(ctx, name, period{from, to}, holds, "")
}

// CoversOperation reports whether an operation would by now have shown up, had it taken effect.
func (s *Service) CoversOperation(ctx context.Context, view ledger.View) (bool, error) {
	op := view.Operation
	// A file may lack payouts and not say whose a transfer is, and a connected account's balance is never read.
	if op.Type.IsMoneyOut() {
		return false, nil
	}
	method, err := s.methodOf(ctx, view.Order.SubjectOf(op).ID)
	if err != nil {
		return false, err
	}
	from, to := op.Window()
	return s.covers(ctx, op.Account, period{from, to}, op.Capture == events.CaptureManual, method)
}

func (s *Service) covers(ctx context.Context, name events.AccountName, attempts period, holds bool, method events.Method) (bool, error) {
	account, known := s.config.Accounts[name]
	if !known {
		return false, nil
	}
	periods, err := s.coverage(ctx, name)
	return slices.ContainsFunc(periods, func(known events.CoverageRecorded) bool {
		return (!holds || known.Basis == events.BasisAttempts) && account.lists(known.Basis, method) &&
			!known.From.After(attempts.from.Add(-account.skew())) && attempts.to.Add(account.margin(known.Basis)).Before(known.To)
	}), err
}

// methodOf returns a payment's method, if one of its attempts named it.
func (s *Service) methodOf(ctx context.Context, payment events.OperationID) (method events.Method, err error) {
	history, err := s.config.Log.Load(ctx, payment.Entity(), streams.Tip{})
	for _, stored := range history {
		for _, attempt := range eventsOf[events.AttemptClassified](stored.Record) {
			if attempt.Method != "" {
				method = attempt.Method
			}
		}
	}
	return method, err
}

// claim is somebody's word that reports, whose lines are all stored, list a period in full.
type claim struct {
	events.CoverageClaim
	actor events.Actor
	// lines is how many the claim's files have.
	lines int
}

// cover grants a claim, or else records and returns its refusal.
func (s *Service) cover(ctx context.Context, c claim) (*events.CoverageRefused, error) {
	account := s.config.Accounts[c.Account]
	// Reports tell time in whole seconds, so a part of one proves nothing.
	c.From, c.To, c.TimeZone = c.From.Add(time.Second-1).Truncate(time.Second).UTC(), c.To.Truncate(time.Second).UTC(), account.zoneName()
	if !c.From.Before(c.To) {
		return nil, nil
	}
	added := events.CoverageRecorded{
		Account: c.Account, Basis: c.Basis, From: c.From, To: c.To, DueBefore: c.To.Add(-account.margin(c.Basis)), Except: account.except(c.Basis),
	}
	// A pull reads the provider's own list to its end, so what that lacks is a break and no sign of a cut file.
	if c.Origin != events.OriginPulled {
		refused, err := s.contradiction(ctx, c, added)
		if err != nil {
			return nil, err
		}
		if refused != nil {
			return refused, s.noteRefusal(ctx, c.actor, *refused)
		}
	}
	_, err := s.update(ctx, coverageEntity(c.Account), c.actor, func(last events.Record) []events.Event {
		joined, _ := join(eventsOf[events.CoverageRecorded](last), added)
		if joined == nil {
			return nil
		}
		return restating(events.CoverageGranted{CoverageClaim: c.CoverageClaim}, joined)
	})
	return nil, err
}

func (s *Service) noteRefusal(ctx context.Context, actor events.Actor, refused events.CoverageRefused) error {
	_, err := s.update(ctx, coverageEntity(refused.Account), actor, func(last events.Record) []events.Event {
		if before := eventsOf[events.CoverageRefused](last); len(before) == 1 && before[0].Basis == refused.Basis &&
			before[0].From.Equal(refused.From) && before[0].To.Equal(refused.To) && slices.Equal(before[0].Omitted, refused.Omitted) {
			return nil
		}
		return restating(refused, eventsOf[events.CoverageRecorded](last))
	})
	return err
}

func restating(cause events.Event, periods []events.CoverageRecorded) []events.Event {
	happened := []events.Event{cause}
	for _, known := range periods {
		happened = append(happened, known)
	}
	return happened
}

// maxVerdictsNamed bounds the reply to a withdrawal.
const maxVerdictsNamed = 1000

// withdraw takes a period back, and returns the operations that may have been declared not charged on its word.
func (s *Service) withdraw(ctx context.Context, actor events.Actor, withdrawn events.CoverageWithdrawn) (verdicts []events.OperationID, err error) {
	var uncovered bool
	_, err = s.update(ctx, coverageEntity(withdrawn.Account), actor, func(last events.Record) []events.Event {
		periods, repeat := eventsOf[events.CoverageRecorded](last), slices.Contains(eventsOf[events.CoverageWithdrawn](last), withdrawn)
		uncovered = !repeat && !slices.ContainsFunc(periods, func(known events.CoverageRecorded) bool {
			return (withdrawn.Basis == "" || known.Basis == withdrawn.Basis) && known.From.Before(withdrawn.To) && known.To.After(withdrawn.From)
		})
		if repeat || uncovered {
			return nil
		}
		return restating(withdrawn, without(periods, withdrawn))
	})
	if err != nil {
		return nil, err
	}
	if uncovered {
		// A mistyped date or account would otherwise look like success, while the wrong period still counts as proof.
		return nil, invalid("from", "no part of that period is covered on account %s, so nothing was withdrawn: `projector report` lists what is", withdrawn.Account)
	}
	account := s.config.Accounts[withdrawn.Account]
	var rested []events.OperationID
	err = s.readSince(ctx, withdrawn.From, func(record *events.Record) {
		byVerdict := slices.ContainsFunc(eventsOf[events.OperationResolved](*record), func(verdict events.OperationResolved) bool { return verdict.Covered })
		if byVerdict || len(eventsOf[events.CheckoutCovered](*record)) > 0 {
			rested = append(rested, events.OperationID(record.Entity))
		}
	})
	for _, id := range rested {
		view, err := s.config.Ledger.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		from, to := view.Operation.Window()
		if view.Operation.Account == withdrawn.Account && len(verdicts) < maxVerdictsNamed &&
			from.Add(-account.skew()).Before(withdrawn.To) && to.Add(account.SettleMargin).After(withdrawn.From) {
			verdicts = append(verdicts, id)
		}
	}
	return verdicts, err
}

// stateStart records when the ledger took an account over.
func (s *Service) stateStart(ctx context.Context, actor events.Actor, start events.StartStated) error {
	_, err := s.update(ctx, reportEntity(start.Account, "start", ""), actor, func(last events.Record) []events.Event {
		if before := eventsOf[events.StartStated](last); len(before) == 1 && before[0].At.Equal(start.At) {
			return nil
		}
		return []events.Event{start}
	})
	return err
}
