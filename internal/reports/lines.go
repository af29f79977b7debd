package reports

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	// chunkLines keeps the longest lines inside one NATS message.
	chunkLines = 200
	// matchers is how many orders a chunk loads at once, which leaves payments their share.
	matchers = 8
)

// record stores lines under their digest, so that a repeat adds nothing. They
// are matched first: that they are stored then proves that they were.
func (s *Service) record(ctx context.Context, actor events.Actor, chunk events.LinesRecorded) (fresh bool, err error) {
	content, err := json.Marshal(chunk)
	if err != nil || len(chunk.Lines) == 0 {
		return false, err
	}
	entity := reportEntity(chunk.Account, "lines", string(events.Sum(content)))
	_, stored, err := s.config.Log.Latest(ctx, entity)
	if err != nil {
		return false, err
	}
	if err := s.match(ctx, chunk, stored); err != nil || stored {
		return false, err
	}
	_, err = s.update(ctx, entity, actor, func(last events.Record) []events.Event {
		if fresh = len(last.Events) == 0; !fresh {
			return nil
		}
		return []events.Event{chunk}
	})
	return fresh && err == nil, err
}

// match shows every order its lines, since a finished one can still learn of
// a duplicate or a reversal. On a repeat only those can that need attention,
// or that have since adopted the payment.
func (s *Service) match(ctx context.Context, chunk events.LinesRecorded, repeat bool) error {
	// A line finds its order through the follower's index, and is not matched again.
	if err := s.config.Ledger.AwaitFollower(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(matchers)
	mayBeNews := func(line events.ReportLine) bool {
		return line.Operation == "" || s.config.Ledger.NeedsAttention(line.Operation)
	}
	for _, lines := range byPayment(chunk.Lines) {
		if paymentKey(lines[0]) == "" || repeat && !slices.ContainsFunc(lines, mayBeNews) {
			continue
		}
		group.Go(func() error { return s.matchPayment(ctx, chunk, lines) })
	}
	return group.Wait()
}

// Receipts returns what a report's lines tell each payment's order.
func Receipts(lines []events.ReportLine, basis events.Basis) ([]events.Receipt, error) {
	var receipts []events.Receipt
	for _, group := range byPayment(lines) {
		if receipt := receiptOf(group, basis); len(receipt.Findings) > 0 && paymentKey(group[0]) != "" {
			if err := identify(&receipt, group[0]); err != nil {
				return nil, err
			}
			receipts = append(receipts, receipt)
		}
	}
	return receipts, nil
}

func receiptOf(lines []events.ReportLine, basis events.Basis) events.Receipt {
	receipt := events.Receipt{Payment: lines[0].Payment}
	var names []string
	for _, line := range inRowOrder(lines) {
		receipt.Operation = cmp.Or(receipt.Operation, line.Operation)
		receipt.Findings = append(receipt.Findings, findings(line, basis)...)
		if !slices.Contains(names, line.Name) {
			names = append(names, line.Name)
		}
	}
	receipt.Name = strings.Join(names, ", ")
	return receipt
}

func identify(receipt *events.Receipt, first events.ReportLine) error {
	content, err := json.Marshal(receipt.Findings)
	receipt.ID = events.ReceiptID(string(first.ID) + ":" + string(events.Sum(content)[:12]))
	return err
}

func (s *Service) matchPayment(ctx context.Context, chunk events.LinesRecorded, lines []events.ReportLine) error {
	receipt := receiptOf(lines, chunk.Basis)
	for _, line := range lines {
		// A line that names an operation and states no outcome must still keep it from being declared "not charged".
		stated := slices.ContainsFunc(receipt.Findings, func(f events.Finding) bool { return f.Operation == line.Operation })
		if line.Operation == "" || stated || line.Type.OfMoneyOut() {
			continue
		}
		inDoubt, err := s.inDoubt(ctx, line)
		switch {
		case err != nil:
			return err
		case !inDoubt:
		case line.Type == events.LineAttempt:
			receipt.Findings = append(receipt.Findings, events.Finding{
				Kind: events.KindPayment, Status: events.StatusProcessing, Operation: line.Operation, Reference: line.Payment,
			})
		default:
			receipt.Findings = append(receipt.Findings, unrecognized(line))
		}
	}
	if err := identify(&receipt, lines[0]); err != nil || len(receipt.Findings) == 0 {
		return err
	}
	return s.config.Ledger.MatchReport(ctx, chunk.Account, receipt)
}

// inDoubt reports whether the ledger may not know that the provider has an operation.
func (s *Service) inDoubt(ctx context.Context, line events.ReportLine) (bool, error) {
	last, found, err := s.config.Log.Latest(ctx, line.Operation.Entity())
	// A payment that the log lacks may be one that it has lost.
	if errors.Is(err, streams.ErrDamaged) || (err == nil && !found && line.Type == events.LineAttempt) {
		return true, nil
	}
	watch := last.Record.Watch
	if watch != nil && !watch.CheckoutExpiresAt.IsZero() {
		// A shopper makes tries of which the ledger knows nothing.
		return line.Type == events.LineAttempt, err
	}
	return watch != nil && (watch.State == events.StateUnknown || watch.State == events.StatePending), err
}
