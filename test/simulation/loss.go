package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

// One run in lossyEvery loses a part of its log, once or several times.
const lossyEvery = 4

// losses is what a run that loses records knows beyond its log.
type losses struct {
	// hasty operators resume before the evidence is in. Their shop then keeps to the account, and a payout to the destination, that it used before a loss.
	hasty bool
	// unnoticed takes rule 16 away: a loss only pauses the accounts.
	unnoticed bool
	// replaying is set while the checker forgets what the log has.
	replaying bool
	// asked holds every operation that any version of the log has had, as it was first requested.
	asked []asked
	// forgottenAt is when each operation was first lost.
	forgottenAt map[events.OperationID]instant
	// reversed are the operations that a log had as reversed before a loss. No report says why money went back.
	reversed map[events.OperationID]bool
	told     []told
	// altered are the orders of which an operation came back with another amount, method or capture mode.
	altered map[*order]bool
	// atOtherAccount are the operations that were tried at one account, and then found at another.
	atOtherAccount map[events.OperationID]bool
	// unnamedCapture are the payments whose forgotten capture was told of by Stripe's balance report, which has no id for it.
	unnamedCapture map[events.OperationID]bool
	// overtaken are the payments whose technical cancel a wrong clock sent before they had arrived, and that Adyen confirmed.
	overtaken map[events.OperationID]bool
	// turnedAway are the intents of the last round whose place another had taken, by being set aside.
	turnedAway []asked
}

type asked struct {
	id     events.OperationID
	order  *order
	intent events.Intent
}

// checksAfterLoss need no memory of the ledger's words, which a loss takes back. judgeLosses replaces the others.
var checksAfterLoss = []Check{CheckOneEffect, CheckWriteThenSend, CheckLookingIsFree, CheckAudit, CheckNoPanic, CheckForgotten}

func (w *world) drawLosses() {
	w.losses = &losses{
		hasty: w.chance(0.5), forgottenAt: map[events.OperationID]instant{}, reversed: map[events.OperationID]bool{}, altered: map[*order]bool{},
		atOtherAccount: map[events.OperationID]bool{}, unnamedCapture: map[events.OperationID]bool{}, overtaken: map[events.OperationID]bool{},
	}
	// A provider that goes back on its word excuses a second charge, and here there is to be no excuse.
	w.weather.upset, w.log.decodes = 0, w.chance(0.5)
	// A start looks at all that is kept, so at a higher rate no process would live to finish.
	w.weather.crash = min(w.weather.crash, 0.002)
	for range pick(w.dice, 1, 1, 2, 3) {
		w.after(day+time.Duration(w.Int64N(int64(tradingFor))), w.lose)
	}
}

// lose takes records out of the log, and starts the processes again.
func (w *world) lose() {
	old := w.log
	loss, kept := w.drawLoss()
	var alive []int
	for _, p := range w.processes {
		if !p.dead {
			p.dead, alive = true, append(alive, p.slot)
		}
	}
	before := w.operations
	w.rewind(old, kept)
	recoveries := w.recordLoss(loss)
	w.losses.told = append(w.losses.told, told{loss.From, w.log.last})
	for _, slot := range alive {
		w.boot(slot)
	}
	w.tally.Faults.Losses++
	for _, a := range w.losses.asked {
		if op := before[a.id]; op != nil && op.state == events.StateReversed {
			w.losses.reversed[a.id] = true
		}
		if before[a.id] == nil || w.operations[a.id] != nil {
			continue
		}
		w.tally.Forgotten++
		w.note(a.order, "the log loses the %s %.12s", a.intent.Type, a.id)
		if w.losses.forgottenAt[a.id] == 0 {
			w.losses.forgottenAt[a.id] = w.now
		}
		w.maybe(0.7, pick(w.dice, time.Minute, day, stormFor), func() { w.submit(a.order, a.intent) })
		w.maybe(0.1, day, func() { w.change(a.order, events.KindCancel) })
		w.maybe(0.1, day, func() { w.pay(a.order, a.intent.Supersedes) })
		if a.intent.Type == events.KindPayment && !w.losses.hasty {
			w.maybe(0.05, day, func() { w.payInTheOtherWay(a.order) })
		}
	}
	w.recover(recoveries)
}

// recordLoss is the first thing that a starting ledger does, and it serves nobody until that is done.
func (w *world) recordLoss(loss events.Loss) map[events.AccountName]ledger.Recovery {
	settings := ledger.Config{Namespace: namespace, Accounts: map[events.AccountName]ledger.Account{}, Log: steadyLog{w.log}, Clock: steadyLog{w.log}, Random: w.Uint64}
	for name := range w.releases[0] {
		settings.Accounts[name] = ledger.Account{}
	}
	starting, ctx := ledger.New(settings), context.Background()
	if !w.losses.unnoticed {
		must(starting.RecordLoss(ctx, loss))
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Accounts)) {
		must(starting.SetPaused(ctx, operators[0], name, true, "a loss"))
	}
	must(starting.LoadRecoveries(ctx))
	return starting.Recoveries()
}

// steadyLog is the log, and the time, with no fault and no wait.
type steadyLog struct{ *memoryLog }

func (l steadyLog) Append(_ context.Context, writes ...streams.Write) ([]streams.Sequence, error) {
	return l.store(writes)
}

func (l steadyLog) Load(_ context.Context, entity events.EntityID, after streams.Tip) (news []streams.Stored, _ error) {
	if h := l.histories[entity]; h != nil {
		news = slices.DeleteFunc(slices.Clone(h.records), func(s streams.Stored) bool { return s.Sequence <= after.Sequence })
	}
	return news, nil
}

func (l steadyLog) Latest(_ context.Context, entity events.EntityID) (streams.Stored, bool, error) {
	if h := l.histories[entity]; h != nil {
		return *h.last(), true, nil
	}
	return streams.Stored{}, false, nil
}

func (l steadyLog) Now() time.Time                           { return l.w.time() }
func (steadyLog) Sleep(context.Context, time.Duration) error { return nil }

// recover stands in for reports.Recoverer, and for the operators who resume. A later loss starts it all again.
func (w *world) recover(recoveries map[events.AccountName]ledger.Recovery) {
	log, left := w.log, len(recoveries)
	ask := func(work func(context.Context, *process) error, then func()) {
		w.request(nil, func(ctx context.Context, p *process) error {
			if log != w.log {
				return nil
			}
			if err := work(ctx, p); err != nil {
				return fmt.Errorf("%w: %w", streams.ErrUnavailable, err)
			}
			w.after(0, then)
			return nil
		})
	}
	resume := func() {
		for _, account := range accountNames {
			w.after(w.between(time.Second, longestFreeze), func() {
				ask(func(ctx context.Context, p *process) error {
					return p.SetPaused(ctx, operators[0], account, false, "go on")
				}, func() {})
			})
		}
	}
	if w.losses.hasty || left == 0 {
		resume()
	}
	if left == 0 {
		return
	}
	end := func(account events.AccountName) func() {
		return func() {
			ask(func(ctx context.Context, p *process) error {
				return p.EndRecovery(ctx, account, recoveries[account].Loss)
			}, func() {
				if left--; left == 0 {
					resume()
				}
			})
		}
	}
	gather := func(ctx context.Context, p *process) error {
		return p.Gather(ctx, stripeAccount, recoveries[stripeAccount].Loss, w.watched(stripeAccount))
	}
	ask(gather, func() { w.after(2*maxLateness, func() { ask(gather, end(stripeAccount)) }) })
	w.after(w.between(2*time.Hour, longestFreeze), func() {
		receipts, next := w.adyenEvidence(), func() {}
		next = func() {
			if len(receipts) == 0 {
				end(adyenAccount)()
				return
			}
			receipt := receipts[0]
			receipts = receipts[1:]
			ask(func(ctx context.Context, p *process) error { return p.MatchReport(ctx, adyenAccount, receipt) }, next)
		}
		next()
	})
}

// adyenEvidence is the accounting report. A payment that it lists with no outcome counts as being processed, where the ledger has no better word.
func (w *world) adyenEvidence() []events.Receipt {
	lines, receipts := w.readReport(sandbox.AdyenPaymentAccounting, adyen.ReadReport)
	for _, line := range lines {
		stated := slices.ContainsFunc(receipts, func(r events.Receipt) bool { return r.Payment == line.Payment })
		if op := w.operations[line.Operation]; line.Type == events.LineAttempt && !stated && (op == nil || op.state == events.StatePending || op.state == events.StateUnknown) {
			receipts = append(receipts, events.Receipt{
				ID: events.ReceiptID(line.ID), Name: line.Name, Operation: line.Operation, Payment: line.Payment,
				Findings: []events.Finding{{Kind: events.KindPayment, Status: events.StatusProcessing, Operation: line.Operation, Reference: line.Payment}},
			})
		}
	}
	return receipts
}

func (w *world) watched(account events.AccountName) (ids []events.OperationID) {
	for _, history := range w.log.entities {
		if record := &history.last().Record; record.Entity.Kind() == events.EntityOperation && record.Watch != nil && record.Watch.Account == account {
			ids = append(ids, events.OperationID(record.Entity))
		}
	}
	return ids
}

// asSubmitted returns how the shop submits an intent now: in a run with losses, some are published.
func (w *world) asSubmitted(o *order, intent events.Intent) (ledger.Caller, events.Intent) {
	if w.losses == nil {
		return shop, intent
	}
	for _, a := range w.losses.asked {
		sameIdentity := a.order == o && a.intent.Type == intent.Type && a.intent.Reference == intent.Reference && a.intent.Supersedes == intent.Supersedes
		if w.losses.hasty && sameIdentity && (w.losses.accountOf(a.intent) != w.losses.accountOf(intent) ||
			intent.Type == events.KindPayout && a.intent.Destination != intent.Destination) {
			intent = a.intent
		}
	}
	return ledger.Caller{Actor: shop.Actor, Background: w.chance(0.3)}, intent
}

// accountOf returns the account that an intent names, itself or by the part that it acts on.
func (l *losses) accountOf(intent events.Intent) events.AccountName {
	if i := slices.IndexFunc(l.asked, func(a asked) bool { return a.id == intent.PaymentID }); i >= 0 && intent.Type.ChangesPayment() {
		return l.asked[i].intent.Account
	} else if intent.Type == events.KindPayment {
		return intent.Account
	}
	return ""
}

// observeLosses notes what only a run with losses writes.
func (w *world) observeLosses(op *operation, event events.Event) {
	switch event := event.(type) {
	case events.OperationRequested:
		if i := slices.IndexFunc(w.losses.asked, func(a asked) bool { return a.id == op.id }); i >= 0 {
			if first := w.losses.asked[i].intent; first.Amount != event.Amount || first.PaymentMethod != event.PaymentMethod || first.Capture != event.Capture {
				w.losses.altered[op.order] = true
			}
		} else {
			intent := w.dataKeys.inClear(event.Intent)
			if intent.Type.ChangesPayment() {
				intent.Account = ""
			}
			w.losses.asked = append(w.losses.asked, asked{op.id, op.order, intent})
		}
		if event.Wait != nil {
			w.tally.Waits++
		}
	case events.DiscrepancyRaised:
		unnamed := w.losses.unnamedCapture[op.id] && strings.Contains(event.Detail, "captured")
		if event.Kind == events.DiscrepancyOutside && !unnamed && !w.mayLookOutside(op) && !w.ranOnTwoPayments(op.order) {
			w.fail(op.order, CheckForgotten, "%s is flagged: %s", op, event.Detail)
		}
	case events.ReportMatched:
		if event.Account == stripeAccount && strings.HasPrefix(event.Name, "charge") && w.forgotCapture(op.order) {
			w.losses.unnamedCapture[op.payment.id] = true
		}
	case events.SendingBarred:
		w.losses.atOtherAccount[op.id] = event.Reason == events.ReasonOtherAccount
	case events.AccountFound:
		op.intent.Account = event.Account
	case events.PaymentFound:
		op.intent.Account, op.payment = event.Account, w.operations[event.Payment]
	case events.WaitEnded:
		if op.intent.Account = event.Account; event.Payment != "" {
			op.payment = w.operations[event.Payment]
		}
	default:
	}
}

func (w *world) forgotCapture(o *order) bool {
	return slices.ContainsFunc(w.losses.asked, func(a asked) bool {
		return a.order == o && a.intent.Type == events.KindCapture && w.losses.forgottenAt[a.id] > 0
	})
}

// ranOnTwoPayments reports whether a capture or refund has an effect that its operation cannot account for. judgeLosses says if it may.
func (w *world) ranOnTwoPayments(o *order) bool {
	all := truth(w.sandbox.Effects())
	return slices.ContainsFunc(o.operations, func(op *operation) bool {
		return op.intent.Type.ChangesPayment() && len(all.by(op).ofKind(moving...)) > 1
	})
}

// mayLookOutside reports whether a payment can have a capture or refund that carries no id of the ledger's:
// its review or its method made one, or Adyen withholds the ids. Nobody else moves money in a run with losses.
func (w *world) mayLookOutside(payment *operation) bool {
	anonymous := payment.intent.Account == adyenAccount && slices.Contains([]string{"payment", "none"}, w.behavior.AdyenMerchantReference)
	return anonymous || w.losses.altered[payment.order] || slices.ContainsFunc([]string{"review", "fraud", "ideal"}, func(word string) bool {
		return strings.Contains(payment.intent.PaymentMethod, word)
	})
}

// submitAllAgain is a shop that, long after, sends everything that it ever sent, in any order.
func (w *world) submitAllAgain() {
	for _, a := range w.losses.asked {
		if w.operations[a.id] == nil {
			w.after(w.between(time.Millisecond, time.Hour), func() { w.send(a.order, a.intent) })
		}
	}
	w.pass(day)
	// The intent that was in the way may have been refused since.
	for _, a := range w.losses.turnedAway {
		w.send(a.order, a.intent)
	}
	w.pass(day)
}

func (w *world) noteRefusal(o *order, intent events.Intent, err error) {
	if w.losses != nil && w.calm && refused(err) && strings.Contains(err.Error(), "already waiting") {
		w.losses.turnedAway = append(w.losses.turnedAway, asked{order: o, intent: intent})
	}
}

// resolveChains gives a verdict on each operation that only an earlier verdict let go ahead.
func (w *world) resolveChains() {
	for range maxOperations / 2 {
		for _, o := range w.orders {
			for _, op := range o.operations {
				w.resolveOpen(op)
			}
		}
		w.pass(2 * quietFor)
	}
}

// judgeLosses counts at the providers, which have forgotten nothing.
func (w *world) judgeLosses() {
	all := truth(w.sandbox.Effects())
	stands := map[events.OperationID]truth{}
	for _, a := range w.losses.asked {
		op := &operation{id: a.id, intent: a.intent}
		op.payment, stands[a.id] = op, nil
		if own := all.by(op).ofKind(moving...); len(own) > 1 && (a.intent.Type == events.KindPayment || own.shareAPayment() || !w.paidTooSoon(all, a.order)) {
			w.fail(a.order, CheckOneEffect, "%s took effect %d times", op, len(own))
		} else if len(own) > 0 {
			stands[a.id] = all.stands(op)
		}
		if w.tracing(a.order) {
			for _, e := range all.by(op) {
				w.note(a.order, "in truth: %s of %d by %.12s as %s at %s, stands: %t", e.Kind, e.Amount, e.OperationID, e.Reference, e.Time.Sub(epoch), e.Stands)
			}
		}
	}
	for i, a := range w.losses.asked {
		w.judgeMet(a, stands[a.id])
		if a.intent.OrderAmount > 0 && !w.losses.hasty {
			w.judgeOverpaid(a.order)
		}
		for _, earlier := range w.losses.asked[:i] {
			sameChain := earlier.order == a.order && earlier.intent.Type == a.intent.Type && earlier.intent.Reference == a.intent.Reference
			wentBack := w.losses.reversed[earlier.id] || (w.operations[earlier.id] != nil && w.operations[earlier.id].state == events.StateReversed)
			flagged := w.losses.overtaken[earlier.id] && slices.Contains(a.order.discrepancies, events.DiscrepancyDuplicateCharge)
			if sameChain && !wentBack && !flagged && len(stands[a.id]) > 0 && len(stands[earlier.id]) > 0 && !w.resumedTooSoon(all, earlier, a) {
				w.fail(a.order, CheckForgotten, "the %s was made by %.12s and by its successor %.12s", a.intent.Type, earlier.id, a.id)
			}
		}
	}
}

// judgeOverpaid checks that an order's parts, forgotten or not, never have more than its amount.
func (w *world) judgeOverpaid(o *order) {
	kept := byPart{}
	for _, a := range w.losses.asked {
		if a.order == o && a.intent.Type == events.KindPayment {
			position := w.sandbox.Position(string(a.id))
			kept.note(&operation{intent: a.intent}, events.Amount(position.Captured+position.Held-position.Refunded-position.Disputed))
		}
	}
	if kept.sum() > o.amount {
		w.fail(o, CheckForgotten, "the parts have %d, of an order of %d", kept.sum(), o.amount)
	}
}

// shareAPayment reports whether two of the effects are on one payment.
func (t truth) shareAPayment() bool {
	payments := map[string]bool{}
	for i := range t {
		payments[t[i].PaymentReference] = true
	}
	return len(payments) < len(t)
}

// paidTooSoon reports whether an early resume paid an order a second time. What follows that payment, such as its refund, is then done again too.
func (w *world) paidTooSoon(all truth, o *order) bool {
	for i, a := range w.losses.asked {
		for _, earlier := range w.losses.asked[:i] {
			if a.order == o && a.intent.Supersedes == earlier.id && a.intent.Type == events.KindPayment && w.resumedTooSoon(all, earlier, a) &&
				len(all.by(&operation{id: earlier.id}).ofKind(moving...)) > 0 {
				return true
			}
		}
	}
	return false
}

// resumedTooSoon is the one second effect that is allowed, and docs/recovery.md states it: a resume before
// the evidence sent an operation that had never reached the provider, and whose successor was forgotten.
func (w *world) resumedTooSoon(all truth, earlier, successor asked) bool {
	lostAt := w.losses.forgottenAt[successor.id]
	return w.losses.hasty && lostAt > 0 && len(all.by(&operation{id: earlier.id}).until(lostAt)) == 0
}

// judgeMet checks that an operation that was submitted again has met its own effect, or the lack of one.
func (w *world) judgeMet(a asked, stands truth) {
	op := w.operations[a.id]
	switch {
	case op == nil && len(stands) > 0:
		w.fail(a.order, CheckForgotten, "the %s %.12s took effect, and cannot be submitted again", a.intent.Type, a.id)
	case op == nil:
	case op.state.Open():
		w.fail(a.order, CheckForgotten, "%s is still %s", op, op.state)
	case op.state == events.StateReversed:
		// Its effect came back by a dispute.
	case op.intent.Type != events.KindCancel && op.ended() == (len(stands) > 0):
		w.fail(a.order, CheckForgotten, "%s is %s, and its effect stands: %t", op, op.state, len(stands) > 0)
	case op.intent.Type == events.KindPayment && op.state == events.StateSucceeded && a.order.fulfilledBy == nil && !op.flagged && op.intent.OrderAmount == 0 && op.totals.Refunded == 0:
		w.fail(a.order, CheckForgotten, "the order is paid and was never fulfilled")
	}
}

// paused reports whether the log has an account paused.
func (p *process) paused(account events.AccountName) bool {
	return p.Watches(ledger.AccountID(account))
}

// setsAside reports whether an operation that was never tried can wait for a resume without being read.
func (p *process) setsAside(entity events.EntityID) bool {
	if p.w.losses == nil {
		return false
	}
	watch := p.w.log.histories[entity].last().Record.Watch
	untried := watch != nil && watch.State == events.StatePending && watch.SendBefore.IsZero() && watch.Deadline.IsZero() && !watch.InFlight
	return untried && p.paused(watch.Account) && !p.recovered(watch)
}

// parks reports whether a job whose work is still due must wait for a resume.
func (p *process) parks(entity events.EntityID, next time.Time) bool {
	if p.w.losses == nil || entity.Kind() != events.EntityOperation || next.IsZero() || next.After(p.Now()) {
		return false
	}
	watch := p.w.log.histories[entity].last().Record.Watch
	return watch != nil && p.paused(watch.Account)
}

// recovered reports whether a Watch is that of an operation whose doubt is ready to be lifted.
func (p *process) recovered(watch *events.Watch) bool {
	return watch != nil && watch.Doubted && !watch.InFlight && !p.Recovery(watch.Account).UnderWay()
}

// followLosses is the engine's part in a recovery: it wakes what is in doubt when that ends, and what is due on a resume.
func (p *process) followLosses(stored *streams.Stored) {
	record := &stored.Record
	switch kind := record.Entity.Kind(); {
	case p.recovered(record.Watch):
		p.hasten(record.Entity, timer{p.Now(), stored.Sequence})
	case kind == events.EntityRecovery, kind == events.EntityAccount && record.Watch == nil:
		p.FollowRecovery(*record, stored.Sequence)
		p.wakeAll()
	}
	for _, event := range record.Events {
		if requested, ok := event.(events.OperationRequested); ok && p.Watches(ledger.EarlyID(requested.OrderID)) {
			p.hasten(ledger.EarlyID(requested.OrderID), timer{at: p.Now()})
		}
	}
}

func (p *process) wakeAll() {
	for _, history := range p.w.log.entities {
		if last := history.last(); p.recovered(last.Record.Watch) {
			p.hasten(last.Record.Entity, timer{p.Now(), last.Sequence})
		} else if watch := last.Record.Watch; watch != nil && !watch.Due.IsZero() {
			p.hasten(last.Record.Entity, timer{watch.Due, last.Sequence})
		}
	}
}

func (p *process) loadRecoveries() {
	for _, account := range accountNames {
		if history := p.w.log.histories[ledger.RecoveryID(account)]; history != nil {
			p.FollowRecovery(history.last().Record, history.last().Sequence)
		}
	}
	p.wakeAll()
}
