package reports

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
)

const (
	// maxOmitted is how many missing operations a refusal names.
	maxOmitted = 1000
	// maxUnlisted bounds the operations that are followed at once for want of a line.
	maxUnlisted = 200_000
)

// contradiction returns the refusal of a claim that the ledger's own records disprove: they hold
// operations that it would make due and that no line lists, or more lines than its files have.
func (s *Service) contradiction(ctx context.Context, c claim, added events.CoverageRecorded) (*events.CoverageRefused, error) {
	periods, err := s.coverage(ctx, c.Account)
	joined, merged := join(periods, added)
	if err != nil || joined == nil {
		return nil, err
	}
	account := s.config.Accounts[c.Account]
	due := period{merged.From.Add(account.skew()), merged.DueBefore}
	for _, known := range periods {
		if known.Basis == merged.Basis && known.From.Equal(merged.From) {
			due.from = later(due.from, known.DueBefore)
		}
	}
	listed := newListing(c.Account, c.Basis, period{added.From.Add(account.skew()), added.DueBefore})
	if err := s.readSince(ctx, earlier(due.from, c.From), listed.read); err != nil {
		return nil, err
	}
	if len(c.Files) > 0 && c.Origin == events.OriginStated && len(listed.inPeriod) > c.lines {
		reason := fmt.Sprintf("the files have %d lines, and other reports have listed %d in that period", c.lines, len(listed.inPeriod))
		return &events.CoverageRefused{CoverageClaim: c.CoverageClaim, Reason: reason}, nil
	}
	omitted, err := s.omitted(ctx, added, due, listed)
	if err != nil || len(omitted) == 0 {
		return nil, err
	}
	count := fmt.Sprint(len(omitted))
	if len(omitted) == maxOmitted {
		count += " or more"
	}
	reason := fmt.Sprintf("the reports lack %s of the operations that the ledger knows to have succeeded, such as %s", count, omitted[0])
	return &events.CoverageRefused{CoverageClaim: c.CoverageClaim, Reason: reason, Omitted: omitted}, nil
}

// listing is what an account's stored lines name. It keeps hashes, since a month can have millions.
type listing struct {
	account events.AccountName
	basis   events.Basis
	period  period
	seed    maphash.Seed
	// names are operations' ids and provider references. inPeriod are the basis's lines of payments in the period.
	names, inPeriod map[uint64]struct{}
}

func newListing(account events.AccountName, basis events.Basis, p period) *listing {
	return &listing{account: account, basis: basis, period: p, seed: maphash.MakeSeed(), names: map[uint64]struct{}{}, inPeriod: map[uint64]struct{}{}}
}

func (l *listing) read(record *events.Record) {
	for _, chunk := range eventsOf[events.LinesRecorded](*record) {
		for _, line := range chunk.Lines {
			if chunk.Account != l.account || !line.Type.OfPayment() || line.Unnamed {
				continue
			}
			for _, name := range []string{string(line.Operation), string(line.Payment), string(line.Reference)} {
				l.names[maphash.String(l.seed, name)] = struct{}{}
			}
			if chunk.Basis == l.basis && l.period.holds(line.At) {
				l.inPeriod[maphash.String(l.seed, string(line.ID))] = struct{}{}
			}
		}
	}
}

func (l *listing) has(name string) bool {
	_, named := l.names[maphash.String(l.seed, name)]
	return named && name != ""
}

// unlisted follows the operations of a period that no line names.
type unlisted struct {
	*listing
	due        period
	except     []events.Method
	operations map[events.OperationID]*followed
}

type followed struct {
	reconcile.Operation
	// sent is false for one that only met the effect that it had before a loss. Its line is in an earlier period.
	sent bool
}

func (u *unlisted) read(record *events.Record) {
	id := events.OperationID(record.Entity)
	for _, event := range record.Events {
		e, requested := event.(events.OperationRequested)
		// A file need not list money out, nor say whose it is.
		if requested && !e.Type.IsMoneyOut() && e.Account == u.account && u.due.holds(record.Time) && !u.has(string(id)) && len(u.operations) < maxUnlisted {
			u.operations[id] = &followed{Operation: reconcile.Operation{
				ID: id, Payment: e.Payment, Kind: e.Type, Account: e.Account, Money: e.Money(), Capture: e.Capture, CreatedAt: record.Time,
			}}
		}
		if op := u.operations[id]; op != nil && !u.follow(op, event, record.Time) {
			delete(u.operations, id)
		}
	}
}

// follow applies an event, and reports whether the operation can still be one that the reports should list.
func (u *unlisted) follow(op *followed, event events.Event, at time.Time) bool {
	switch e := event.(type) {
	case events.PaymentAdopted:
		// Its line is in the reports of the day on which it was paid.
		return false
	case events.DoubtRaised:
		// It may have run before the period, or at another account.
		return false
	case events.AccountFound:
		return e.Account == u.account
	case events.PaymentFound:
		op.Payment = e.Payment
		return e.Account == u.account
	case events.WaitEnded:
		op.Payment = e.Payment
		return e.Account == u.account
	case events.AttemptStarted:
		op.sent = true
		return true
	case events.AttemptClassified:
		return !slices.Contains(u.except, e.Method)
	case events.ReferenceLearned:
		op.ProviderReference = e.Reference
		return !u.has(string(e.Reference))
	case events.StateChanged:
		op.State, op.Reason, op.Since = e.To, e.Reason, at
		return !e.To.Void()
	default:
		return true
	}
}

// omitted returns the operations that have fallen due and have no line, less those whose break a person has explained.
func (s *Service) omitted(ctx context.Context, added events.CoverageRecorded, due period, listed *listing) (omitted []events.OperationID, err error) {
	if !due.from.Before(due.to) {
		return nil, nil
	}
	u := unlisted{listing: listed, due: due, except: added.Except, operations: map[events.OperationID]*followed{}}
	if err := s.readSince(ctx, due.from, u.read); err != nil {
		return nil, err
	}
	for _, op := range slices.SortedFunc(maps.Values(u.operations), func(a, b *followed) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	}) {
		// A capture that has no provider reference is listed under its payment's.
		if !op.sent || !op.Moves() || !op.Since.Before(due.to) || op.Kind == events.KindCapture && (op.ProviderReference == "" || listed.has(string(op.Payment))) {
			continue
		}
		excused, err := s.excused(ctx, &op.Operation, added.Except)
		if err != nil {
			return nil, err
		}
		if !excused {
			omitted = append(omitted, op.ID)
		}
		if len(omitted) == maxOmitted {
			break
		}
	}
	return omitted, nil
}

func (s *Service) excused(ctx context.Context, op *reconcile.Operation, except []events.Method) (bool, error) {
	if op.Payment != "" && len(except) > 0 {
		if method, err := s.methodOf(ctx, op.Payment); err != nil || slices.Contains(except, method) {
			return true, err
		}
	}
	_, explained, err := s.config.Log.Latest(ctx, reconcile.Missing(op).ID.Entity())
	return explained, err
}
