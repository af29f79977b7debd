package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// SalvageRequest asks to bring a quarantined order back without a copy of its records.
type SalvageRequest struct {
	OrderID events.OrderID
	// Intents are those whose requests cannot be read.
	Intents          []events.Intent
	Reason, Evidence string
}

// remains is what can still be read of an order.
type remains struct {
	root       events.OperationID
	order      events.OrderID
	requests   map[events.OperationID]events.OperationRequested
	findings   map[events.OperationID][]events.Finding
	fulfilment *events.FulfilmentDecided
	// known holds every operation that any record names, with its type.
	known map[events.OperationID]events.Kind
	// heard is the evidence that was kept apart from the order, since it also names something that the log lacked.
	heard      []evidence
	references map[events.Reference]bool
	// garbled holds the unreadable messages whose subject still says whose they are.
	garbled map[events.EntityID][]streams.Sequence
}

func (s *remains) visit(stored streams.Stored) error {
	if stored.Record.Entity.Kind() == events.EntityUnmatched {
		all, _ := keptIn([]streams.Stored{stored})
		s.heard = append(s.heard, slices.DeleteFunc(all, func(e evidence) bool { return !s.concerns(e) })...)
	}
	id := events.OperationID(stored.Record.Entity)
	if !id.Valid() || id.Entity().Shard() != s.root.Entity().Shard() {
		return nil
	}
	if stored.Damage != nil {
		s.garbled[id.Entity()] = append(s.garbled[id.Entity()], stored.Sequence)
		// A record that only lacks the rest of its decision still says what was asked for.
		record, err := events.Decode(stored.Data)
		if err != nil || record.Entity != id.Entity() {
			return nil //nolint:nilerr // Damage is what a salvage reads past.
		}
		stored.Record = record
	}
	for _, event := range stored.Record.Events {
		if requested, ok := event.(events.OperationRequested); ok && requested.OrderID == s.order {
			s.known[id], s.requests[id] = requested.Type, requested
		}
		if _, ours := s.known[id]; !ours && id != s.root {
			return nil
		}
		switch event := event.(type) {
		case events.OperationLinked:
			s.known[event.Operation] = event.Kind
		case events.StateChanged:
			s.known[id] = event.Kind
		case events.ReferenceLearned:
			s.references[event.Reference] = true
		case events.FulfilmentDecided:
			s.fulfilment = &event
		case events.WaitEnded:
			s.amend(id, func(r *events.OperationRequested) {
				r.Payment, r.Account, r.Amount, r.Currency, r.OfRest = event.Payment, event.Account, event.Amount, event.Currency, event.OfRest
				r.DrawnOn = event.DrawnOn
			})
		case events.PaymentFound:
			s.amend(id, func(r *events.OperationRequested) { r.Payment, r.Account = event.Payment, event.Account })
		case events.AccountFound:
			s.amend(id, func(r *events.OperationRequested) { r.Account = event.Account })
		default:
			s.findings[id] = append(s.findings[id], events.FindingsOf(event)...)
		}
	}
	return nil
}

func (s *remains) concerns(e evidence) bool {
	return s.references[e.receipt.Payment] || slices.ContainsFunc(e.operations(), func(id events.OperationID) bool { return s.known[id] != "" })
}

func (s *remains) amend(id events.OperationID, edit func(*events.OperationRequested)) {
	if request, read := s.requests[id]; read {
		edit(&request)
		s.requests[id] = request
	}
}

func refuseSalvage(code aggregate.Code, field, format string, args ...any) error {
	return &aggregate.RefusalError{Code: code, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Salvage proposes to replace a quarantined order's history or, if another person has proposed the
// same, replaces it. It returns the first person while the second is awaited. It reads the whole log.
func (l *Ledger) Salvage(ctx context.Context, log WholeLog, caller Caller, r SalvageRequest) (awaiting events.Actor, err error) {
	root := aggregate.RootID(l.config.Namespace, r.OrderID)
	if _, err := l.refresh(ctx, emptySnapshot(root)); err == nil {
		return "", refuseSalvage(aggregate.CodeInvalidState, "order_id", "the order is not quarantined")
	} else if !Quarantined(err) {
		return "", err
	}
	s := &remains{
		root: root, order: r.OrderID, requests: map[events.OperationID]events.OperationRequested{},
		findings: map[events.OperationID][]events.Finding{}, known: map[events.OperationID]events.Kind{},
		garbled: map[events.EntityID][]streams.Sequence{}, references: map[events.Reference]bool{},
	}
	if err := recordsOf(ctx, log)(s.visit); err != nil {
		return "", err
	}
	command, digest, err := l.plan(ctx, s, r)
	if err != nil {
		return "", err
	}
	// Deciding once ahead refuses a bad plan before anybody is asked to approve it.
	if _, err := l.salvagedRecords(caller, command); err != nil {
		return "", err
	}
	proposal := events.SalvageProposed{OrderID: r.OrderID, Digest: digest, Reason: r.Reason, Evidence: r.Evidence}
	last, err := l.noteOnLast(ctx, mendingID(string(root)+" salvaged"), caller, func(last events.Record) (events.Record, error) {
		switch earlier, _ := firstEvent[events.SalvageProposed](last); {
		case earlier.Digest != digest:
			return events.Record{Events: []events.Event{proposal}}, nil
		case last.Actor == caller.Actor:
			return events.Record{}, refuseSalvage(aggregate.CodeForbidden, "", "%s proposed this, so another operator must approve it", last.Actor)
		default:
			return events.Record{Events: []events.Event{events.OrderSalvaged{ProposedBy: last.Actor, Reason: r.Reason, Evidence: r.Evidence}}}, nil
		}
	})
	var approved bool
	if command.Grounds, approved = firstEvent[events.OrderSalvaged](last); err != nil || !approved {
		return last.Actor, err
	}
	if err := l.replace(ctx, log, caller, command, s); err != nil {
		return "", err
	}
	return "", errors.Join(l.retell(ctx, s), l.askAgain(ctx, s))
}

// replace stores an order's new histories.
func (l *Ledger) replace(ctx context.Context, log WholeLog, caller Caller, command aggregate.Salvage, s *remains) error {
	writes, err := l.salvagedRecords(caller, command)
	if err != nil {
		return err
	}
	var damage []streams.Sequence
	for _, write := range writes {
		damage = append(damage, s.garbled[write.Record.Entity]...)
	}
	return l.reinstateMending(ctx, log, caller, writes, damage)
}

// plan joins the requests that can be read with the intents that were given, and digests the latter.
func (l *Ledger) plan(ctx context.Context, s *remains, r SalvageRequest) (aggregate.Salvage, events.Hash, error) {
	given := []byte(r.OrderID)
	for _, intent := range r.Intents {
		intent.OrderID = r.OrderID
		generation, placed := l.generationOf(intent)
		id := l.idOf(intent, generation)
		if _, read := s.requests[id]; read || !placed {
			return aggregate.Salvage{}, "", refuseSalvage(aggregate.CodeInvalidRequest, "intents", "the %s is not one whose request is missing", intent.Type)
		}
		// As in a submission, what acts on a payment or a transfer may leave the account out.
		inherits := intent.Account == "" && (intent.Type.ChangesPayment() || intent.Transfer != "")
		if _, err := l.account(intent.Account); err != nil && !inherits {
			return aggregate.Salvage{}, "", err
		}
		s.requests[id] = events.OperationRequested{Intent: intent, Generation: generation}
		given = fmt.Append(given, id, intent.Fingerprint())
	}
	for _, id := range slices.Sorted(maps.Keys(s.known)) {
		if _, read := s.requests[id]; !read {
			return aggregate.Salvage{}, "", refuseSalvage(aggregate.CodeInvalidRequest, "intents", "the request of the %s %s cannot be read: give its intent (--intent)", s.known[id], id)
		}
	}
	if len(s.requests) == 0 {
		return aggregate.Salvage{}, "", refuseSalvage(aggregate.CodeInvalidRequest, "intents", "nothing of the order can be read: give its payment's intent (--intent)")
	}
	command := aggregate.Salvage{Fulfilment: s.fulfilment}
	for _, id := range slices.Sorted(maps.Keys(s.requests)) {
		request := s.requests[id]
		// One of format 1 has its personal data in clear.
		if err := l.encrypt(ctx, r.OrderID, &request.Intent); err != nil {
			return command, "", err
		}
		command.Requests = append(command.Requests, request)
	}
	rank := func(r events.OperationRequested) int {
		if r.Type == events.KindPayment && r.Reference == "" && r.Generation == 0 {
			return -1
		}
		if r.Type == events.KindPayment {
			return r.Generation
		}
		if r.Type == events.KindTransferReversal {
			return 2*(maxGeneration+1) + r.Generation
		}
		return maxGeneration + 1 + r.Generation
	}
	slices.SortStableFunc(command.Requests, func(a, b events.OperationRequested) int { return cmp.Compare(rank(a), rank(b)) })
	return command, events.Sum(given), nil
}

// salvagedRecords returns the records that take the place of an order's.
func (l *Ledger) salvagedRecords(caller Caller, command aggregate.Salvage) ([]streams.Write, error) {
	d := aggregate.NewDecision(&aggregate.Order{}, aggregate.Env{Namespace: l.config.Namespace, Now: l.now(), Actor: caller.Actor, Trace: caller.Trace, Policy: l.policies()})
	if err := d.Decide(command); err != nil {
		return nil, err
	}
	var writes []streams.Write
	for _, record := range d.Records() {
		record.ID = l.newRecordID()
		write, err := streams.Tip{}.Next(record)
		if err != nil {
			return nil, err
		}
		writes = append(writes, write)
	}
	return writes, nil
}

// retell gives a salvaged order the providers' words that its old records still had, and those that were kept for it.
func (l *Ledger) retell(ctx context.Context, s *remains) error {
	for _, id := range slices.Sorted(maps.Keys(s.requests)) {
		view, err := l.Get(ctx, id)
		if err == nil && len(s.findings[id]) > 0 {
			receipt := events.Receipt{ID: events.ReceiptID("salvaged:" + id), Name: "from the damaged history", Operation: id, Findings: s.findings[id]}
			view, err = l.change(ctx, id, itself, aggregate.MatchReport{Account: view.Operation.Account, Receipt: receipt})
		}
		if err == nil {
			err = l.deliverKept(ctx, view)
		}
		if err != nil {
			return fmt.Errorf("the order is salvaged, but %s lacks its old evidence: %w", id, err)
		}
	}
	for _, e := range s.heard {
		// The index may not have the new history's references yet.
		if _, err := l.change(ctx, s.anyOperation(), e.caller(), e.command()); err != nil && !notFound(err) {
			return fmt.Errorf("the order is salvaged, but lacks the evidence that was kept: %w", err)
		}
	}
	return nil
}

func (s *remains) anyOperation() events.OperationID {
	return slices.Min(slices.Collect(maps.Keys(s.requests)))
}

// askAgain queries each operation of a salvaged order, since the damage may have hidden any news of it.
func (l *Ledger) askAgain(ctx context.Context, s *remains) error {
	for _, id := range slices.Sorted(maps.Keys(s.requests)) {
		view, err := l.Query(ctx, itself, id)
		if err != nil && !isRefusal(err) {
			return fmt.Errorf("the order is salvaged, but the provider was not asked about %s: %w", id, err)
		}
		if err == nil && view.Operation.LastQuery == events.QueryFailed {
			// The timers ask again, and nobody need wait for each operation's timeout.
			return nil
		}
	}
	return nil
}

// unconfirmedError keeps a salvaged order quarantined for new money. Unlike a refusal, it leaves a published intent in the queue.
type unconfirmedError struct{ operation events.OperationID }

func (unconfirmedError) Unwrap() error { return streams.ErrDamaged }

func (e unconfirmedError) Error() string {
	return fmt.Sprintf("its order was salvaged, so the totals of %[1]s may lack what the damaged record held. The provider's answer to a query ends this. "+
		"Where none comes, compare them with the provider's pages, import any report that they lack, and run: ledger resolve %[1]s --outcome reviewed --reason TEXT", e.operation)
}
