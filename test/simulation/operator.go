package simulation

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/providers/stripe"
)

// quietFor is how long after an operation's last request an operator trusts
// the provider's dashboard: slow methods and late effects have ended by then.
const quietFor = 4 * time.Hour

var operators = []ledger.Caller{{Actor: "first operator"}, {Actor: "second operator"}}

func (w *world) resend(op *operation) {
	if op.state != events.StateUnknown || w.calm || w.unaided {
		return
	}
	w.request(op.order, func(ctx context.Context, p *process) error {
		_, err := p.Resend(ctx, operators[0], op.id, "the outage is over")
		return err
	})
}

func (w *world) refresh(op *operation) {
	w.request(op.order, func(ctx context.Context, p *process) error {
		_, err := p.Query(ctx, shop, op.id)
		return err
	})
}

func (w *world) refreshOpen(op *operation) {
	if op.state.Open() || op.state == events.StateAuthorized || op.changesUnheard() {
		w.refresh(op)
	}
}

// vouch is an operator who finds that a review, whose end the ledger never heard of, accepted the payment.
func (w *world) vouch(op *operation) {
	if !op.inReview || op.rejectedInReview() || op.state != events.StateSucceeded || op.order.fulfilledBy != nil {
		return
	}
	w.request(op.order, func(ctx context.Context, p *process) error {
		_, err := p.Resolve(ctx, operators[0], aggregate.Resolve{Operation: op.id, Resolution: events.Resolution{Verdict: events.VerdictCharged}})
		return err
	})
}

func (w *world) resolveOpen(op *operation) {
	if op.state.Open() {
		w.resolve(op)
	}
}

// resolve is an honest operator, who declares what the provider's dashboard shows.
func (w *world) resolve(op *operation) {
	if !op.state.Open() || op.state == events.StatePending || w.now < op.sentAt+quietFor || (w.unaided && !w.calm) || w.awaitsShopper(op) {
		return
	}
	resolution := events.Resolution{Verdict: events.VerdictNotCharged, Reason: "looked it up", Evidence: "the dashboard"}
	if reference, done := (truth(effectsOf(op.order, w.sandbox.Effects()))).shows(op); done {
		resolution.Verdict, resolution.ProviderReference = events.VerdictCharged, reference
	}
	if w.losses != nil && w.losses.atOtherAccount[op.id] {
		// A verdict can name only a reference of the operation's own account.
		resolution.ProviderReference = ""
	}
	if op.lookedAt == 0 {
		op.lookedAt = w.now
	}
	w.request(op.order, func(ctx context.Context, p *process) error {
		for _, operator := range operators {
			// The first is refused if a crash hid that the proposal is already stored.
			if _, err := p.Resolve(ctx, operator, aggregate.Resolve{Operation: op.id, Resolution: resolution, Override: true}); err != nil && !refused(err) {
				return err
			}
		}
		return nil
	})
}

func (w *world) review(op *operation) {
	w.request(op.order, func(ctx context.Context, p *process) error {
		_, err := p.Resolve(ctx, operators[0], aggregate.Resolve{Operation: op.id, Resolution: events.Resolution{Verdict: events.VerdictReviewed, Reason: "seen"}})
		return err
	})
}

func (w *world) importReports() {
	w.importReport(stripeAccount, sandbox.StripeBalanceChanges, stripe.ReadReport)
	w.importReport(adyenAccount, sandbox.AdyenPaymentAccounting, adyen.ReadReport)
	w.coverCheckouts()
}

func (w *world) importReport(account events.AccountName, report sandbox.Report, read providers.ReportReader) {
	_, receipts := w.readReport(report, read)
	for _, receipt := range receipts {
		w.after(w.between(time.Millisecond, time.Minute), func() {
			w.request(w.orderOf(receipt.Operation), func(ctx context.Context, p *process) error { return p.MatchReport(ctx, account, receipt) })
		})
	}
}

func (w *world) readReport(report sandbox.Report, read providers.ReportReader) ([]events.ReportLine, []events.Receipt) {
	var file bytes.Buffer
	must(w.sandbox.WriteReport(&file, report, 0))
	var lines []events.ReportLine
	options := providers.ReportOptions{TimeZone: time.UTC, MerchantAccount: sandbox.DefaultAdyenMerchantAccount, DecimalMark: providers.DecimalPoint}
	summary, err := read(io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len())), options, func(line events.ReportLine) error {
		lines = append(lines, line)
		return nil
	})
	if err != nil && bytes.Count(file.Bytes(), []byte("\n")) > 1 {
		w.fail(nil, CheckNoPanic, "the report %s cannot be read: %v", report, err)
	}
	receipts, err := reports.Receipts(lines, summary.Basis)
	must(err)
	return lines, receipts
}
