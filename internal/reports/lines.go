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
func (e *Evidence) record(ctx context.Context, actor events.Actor, chunk events.LinesRecorded) (fresh bool, err error) {
	content, err := json.Marshal(chunk)
	if err != nil || len(chunk.Lines) == 0 {
		return false, err
	}
	entity := reportEntity(chunk.Account, "lines", string(events.Sum(content)))
	_, stored, err := e.config.Log.Latest(ctx, entity)
	if err != nil {
		return false, err
	}
	if err := e.match(ctx, chunk, stored); err != nil || stored {
		return false, err
	}
	_, err = e.update(ctx, entity, actor, func(last events.Record) []events.Event {
		if fresh = len(last.Events) == 0; !fresh {
			return nil
		}
		return []events.Event{chunk}
	})
	return fresh && err == nil, err
}

// match shows every order its lines, since a finished one can still learn of
// a duplicate or a reversal. On a repeat only those that need attention can.
func (e *Evidence) match(ctx context.Context, chunk events.LinesRecorded, repeat bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(matchers)
	for _, lines := range byPayment(chunk.Lines) {
		if repeat && !slices.ContainsFunc(lines, func(line events.ReportLine) bool { return e.config.Ledger.NeedsAttention(line.Operation) }) {
			continue
		}
		group.Go(func() error { return e.matchPayment(ctx, chunk, lines) })
	}
	return group.Wait()
}

// byPayment keeps a payment's lines together, so that its order weighs a charge and its undoing at once.
func byPayment(lines []events.ReportLine) [][]events.ReportLine {
	var groups [][]events.ReportLine
	positions := map[string]int{}
	for _, line := range lines {
		key := cmp.Or(string(line.Payment), string(line.Operation))
		if key == "" {
			continue
		}
		if _, seen := positions[key]; !seen {
			positions[key], groups = len(groups), append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], line)
	}
	return groups
}

// Receipts returns what a report's lines tell each payment's order.
func Receipts(lines []events.ReportLine, basis events.Basis) ([]events.Receipt, error) {
	var receipts []events.Receipt
	for _, group := range byPayment(lines) {
		if receipt := receiptOf(group, basis); len(receipt.Findings) > 0 {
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
	for _, line := range lines {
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

func (e *Evidence) matchPayment(ctx context.Context, chunk events.LinesRecorded, lines []events.ReportLine) error {
	receipt := receiptOf(lines, chunk.Basis)
	if len(receipt.Findings) == 0 && slices.ContainsFunc(lines, func(line events.ReportLine) bool { return line.Type == events.LineAttempt }) {
		// A payment that reached the provider and has no outcome yet must not be declared "not charged".
		last, _, err := e.latestOf(ctx, receipt.Operation)
		damaged := errors.Is(err, streams.ErrDamaged)
		if err != nil && !damaged {
			return err
		}
		if watch := last.Record.Watch; damaged || watch != nil && (watch.State == events.StateUnknown || watch.State == events.StatePending) {
			receipt.Findings = []events.Finding{{
				Kind: events.KindPayment, Status: events.StatusProcessing, Operation: receipt.Operation, Reference: receipt.Payment,
			}}
		}
	}
	if err := identify(&receipt, lines[0]); err != nil || len(receipt.Findings) == 0 {
		return err
	}
	return e.config.Ledger.MatchReport(ctx, chunk.Account, receipt)
}

func (e *Evidence) latestOf(ctx context.Context, operation events.OperationID) (streams.Stored, bool, error) {
	if operation == "" {
		return streams.Stored{}, false, nil
	}
	return e.config.Log.Latest(ctx, operation.Entity())
}
