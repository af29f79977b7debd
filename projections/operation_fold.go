package projections

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

var operationsView = view{
	tables:  []*table{operationsTable, duplicatesTable, objectsTable, hoursTable, countsPerMinute, countsPerHour, countsTotal, attemptsPerMinute, attemptsPerHour, sellersTable},
	derived: []derived{orders},
	fold:    foldOperations,
}

// DuplicateReference is a provider's further id for an operation that should have one.
type DuplicateReference struct {
	Operation events.OperationID `db:"operation_id"`
	Reference events.Reference   `db:"provider_reference"`
	Account   events.AccountName
}

var duplicatesTable = &table{
	name:    "duplicate_references",
	columns: columnsOf[DuplicateReference](),
	key:     []string{"operation_id", "provider_reference"},
	indexes: []index{{name: "reference", on: "(provider_reference)"}},
}

// operationBatch holds the rows that a batch touches, so that each is written once.
type operationBatch struct {
	byID       map[events.OperationID]*Operation
	rows       []*Operation
	duplicates []*DuplicateReference
	objects    []*providerObject
	attempts   attemptCounts
	// fulfilments are those of orders whose root is no operation, by the part that completed each.
	fulfilments []*streams.Stored
	// reinstated are the rows whose histories began anew. retold is set while such a history is folded.
	reinstated []streams.Sequence
	retold     bool
}

func foldOperations(ctx context.Context, db session, batch []streams.Stored) error {
	known, err := listIn[Operation](ctx, db, operationsTable.selectAll()+"WHERE id IN", continuedOperations(batch))
	if err != nil {
		return err
	}
	touched := operationBatch{byID: make(map[events.OperationID]*Operation, len(batch)/2), attempts: attemptCounts{}}
	changes, sellers := counts{}, sellerChanges{}
	for i := range known {
		touched.add(&known[i])
		changes.add(&known[i], -1)
		sellers.add(&known[i], -1)
	}
	for i := range batch {
		if batch[i].Record.Entity.Kind() == events.EntityOperation {
			touched.fold(&batch[i])
		}
	}
	touched.fulfilParts()
	for _, operation := range touched.rows {
		changes.add(operation, 1)
		sellers.add(operation, 1)
	}
	for _, sequence := range touched.reinstated { // Replacing would leave the key that the damage had hidden empty.
		if err := db.exec(ctx, "DELETE FROM operations WHERE sequence = ?", sequence); err != nil {
			return err
		}
	}
	if err := insert(ctx, db, operationsTable, operationsTable.replacing(), touched.rows); err != nil {
		return err
	}
	if err := insert(ctx, db, duplicatesTable, duplicatesTable.keeping(), touched.duplicates); err != nil {
		return err
	}
	if err := insert(ctx, db, objectsTable, objectsTable.keeping(), touched.objects); err != nil {
		return err
	}
	if err := saveHours(ctx, db, touched.rows[len(known):]); err != nil {
		return err
	}
	if err := touched.attempts.save(ctx, db); err != nil {
		return err
	}
	if err := sellers.save(ctx, db); err != nil {
		return err
	}
	return changes.save(ctx, db)
}

// continuedOperations lists those whose history began before the batch, and those that its events refer to.
func continuedOperations(batch []streams.Stored) []events.EntityID {
	var continued []events.EntityID
	seen := make(map[events.EntityID]bool, len(batch)/2)
	for i := range batch {
		record := &batch[i].Record
		if record.Entity.Kind() == events.EntityOperation && !seen[record.Entity] {
			seen[record.Entity] = true
			if record.Version != 1 || batch[i].Damage != nil || batch[i].Reinstated {
				continued = append(continued, record.Entity)
			}
		}
	}
	for i := range batch {
		for _, event := range batch[i].Record.Events {
			if other := referredTo(event).Entity(); other != "" && !seen[other] {
				seen[other] = true
				continued = append(continued, other)
			}
		}
	}
	return continued
}

func referredTo(event events.Event) events.OperationID {
	switch e := event.(type) {
	case events.FulfilmentDecided:
		return e.Operation
	case events.OperationRequested:
		return e.Transfer
	default:
		return ""
	}
}

func (b *operationBatch) add(operation *Operation) {
	b.byID[operation.ID] = operation
	b.rows = append(b.rows, operation)
}

func (b *operationBatch) fold(stored *streams.Stored) {
	record := &stored.Record
	id := events.OperationID(record.Entity)
	operation := b.byID[id]
	if stored.Damage != nil {
		if operation != nil {
			operation.Damaged = true
		}
		return
	}
	if operation == nil && !slices.ContainsFunc(record.Events, describesOperation) {
		b.fulfilments = append(b.fulfilments, stored)
		return
	}
	if operation == nil {
		operation = &Operation{Sequence: stored.Sequence, ID: id, CreatedAt: record.Time, State: events.StatePending, StateSince: record.Time}
		if _, requested := record.Events[0].(events.OperationRequested); requested {
			// Any earlier events are those of the order's guard, whose place a plain payment has taken.
			operation.Version = record.Version - 1
		}
		b.add(operation)
	}
	if b.retold = stored.Reinstated; b.retold && record.Version == 1 {
		*operation = Operation{Sequence: operation.Sequence, ID: id, CreatedAt: operation.CreatedAt, State: events.StatePending, StateSince: record.Time}
		b.reinstated = append(b.reinstated, operation.Sequence)
	}
	operation.Damaged = operation.Damaged || record.Version != operation.Version+1
	operation.Version = record.LastVersion()
	for _, event := range record.Events {
		switch event.(type) {
		case events.OperationLinked, events.OrderChanged: // These are about the order.
		default:
			operation.UpdatedAt, operation.Milestones = record.Time, operation.Milestones.with(record, event)
			operation.judge(record, event)
			operation.noteCheckout(event)
			b.evolve(operation, event)
		}
	}
	if record.Revision == 1 && operation.Type == events.KindPayment { // Its totals did not tell what is held.
		operation.Held, operation.Released = 0, 0
		operation.Totals = operation.In(operation.State)
	}
	b.objects = append(b.objects, objectsIn(record, operation)...)
	var watch events.Watch
	if record.Watch != nil {
		watch = *record.Watch
	}
	operation.DueAt, operation.SendBefore, operation.HoldExpiresAt = watch.Due, watch.SendBefore, watch.HoldExpiresAt
	operation.Waiting = watch.Held || watch.Doubted
}

func describesOperation(event events.Event) bool {
	switch event.(type) {
	case events.OperationRequested, events.StateChanged:
		return true
	default:
		return false
	}
}

// fulfilParts comes last, since a root's record precedes that of the part in the same decision.
func (b *operationBatch) fulfilParts() {
	for _, stored := range b.fulfilments {
		for _, event := range stored.Record.Events {
			if e, ok := event.(events.FulfilmentDecided); ok && b.byID[e.Operation] != nil {
				part := b.byID[e.Operation]
				part.FulfilmentID, part.FulfilledBy, part.FulfilledAt = e.ID, e.Operation, stored.Record.Time
			}
		}
	}
}

func (o *Operation) noteCheckout(event events.Event) {
	for _, f := range events.FindingsOf(event) {
		if f.Checkout.ID != "" && f.Operation == o.ID {
			o.Checkout, o.CheckoutExpiresAt = bounded(f.Checkout.ID), f.Checkout.ExpiresAt
		}
	}
}

// judge follows people's verdicts. A proposal lapses when the ledger's own does.
func (o *Operation) judge(record *events.Record, event events.Event) {
	switch e := event.(type) {
	case events.ResolutionProposed:
		o.Proposal, o.ProposalReason, o.ProposedBy, o.ProposedAt = e.Verdict, e.Reason, record.Actor, record.Time
	case events.OperationResolved:
		if e.Verdict != events.VerdictReviewed {
			o.withdraw()
			o.Verdict, o.VerdictBy, o.ProposedBy = e.Verdict, record.Actor, e.ProposedBy
		}
	case events.StateChanged, events.ResendRequested:
		o.withdraw()
	default:
	}
}

func (o *Operation) withdraw() {
	if o.Proposal != "" {
		o.Proposal, o.ProposalReason, o.ProposedBy, o.ProposedAt = "", "", "", time.Time{}
	}
}

func (b *operationBatch) evolve(o *Operation, event events.Event) {
	switch e := event.(type) {
	case events.OperationRequested:
		o.OrderID, o.Type, o.Reference, o.Account, o.Money = e.OrderID, e.Type, e.Reference, e.Account, e.Money()
		o.Key, o.Fingerprint, o.Capture, o.Flow = e.Key, e.Fingerprint, e.Capture, e.Flow
		o.Customer, o.Destination, o.OrderAmount = e.Customer, e.Destination, e.OrderAmount
		o.Payment, o.Generation, o.Supersedes = e.Payment, e.Generation, e.Supersedes
		o.DrawnOn, o.Transfer = e.DrawnOn, e.Transfer
		if transfer := b.byID[e.Transfer]; transfer != nil {
			o.Destination = transfer.Destination
		}
	case events.WaitEnded:
		o.Payment, o.DrawnOn, o.Account, o.Money = e.Payment, e.DrawnOn, e.Account, e.Money
	case events.MoneyOutChanged:
		o.MoneyOut = e.MoneyOut
	case events.StateChanged:
		if o.OrderID == "" { // The first record is damaged, and this one repeats its gist.
			o.OrderID, o.Type, o.Reference, o.Account, o.Money = e.OrderID, e.Kind, e.Reference, e.Account, e.Money
		}
		if e.To != o.State {
			o.StateSince = o.UpdatedAt
		}
		o.State, o.Reason, o.MayPayAgain = e.To, e.Reason, e.MayPayAgain
		b.learn(o, e.ProviderReference)
	case events.PaymentFound:
		o.Payment, o.Account = e.Payment, e.Account
	case events.AccountFound:
		o.Account = e.Account
	case events.ReasonChanged:
		o.Reason = e.Reason
	case events.ReferenceLearned:
		b.learn(o, e.Reference)
	case events.PaymentAdopted:
		o.Adopted, o.PaidAt = true, e.PaidAt
	case events.AdoptionWithdrawn:
		o.ProviderReference = ""
	case events.AttemptStarted:
		o.Attempts++
		if !e.KeyExpiresAt.IsZero() {
			o.KeyExpiresAt = e.KeyExpiresAt
		}
	case events.AttemptClassified:
		o.LastClass, o.LastRule, o.Method = e.Class, e.Rule, cmp.Or(e.Method, o.Method)
		if !b.retold {
			b.attempts.count(o, e)
		}
	case events.TotalsChanged:
		o.Totals = e.Totals
	case events.OperationResolved:
		if e.ProviderReference != "" && e.ProviderReference != o.ProviderReference { // A person has corrected it.
			o.ProviderReference, e.ProviderReference = e.ProviderReference, o.ProviderReference
			b.learn(o, e.ProviderReference)
		}
	case events.OperationSuperseded:
		o.SupersededBy = e.By
	case events.FulfilmentDecided:
		o.FulfilmentID, o.FulfilledBy, o.FulfilledAt = e.ID, e.Operation, o.UpdatedAt
	default:
	}
}

func (b *operationBatch) learn(o *Operation, reference events.Reference) {
	switch {
	case o.ProviderReference == "":
		o.ProviderReference = reference
	case reference != "" && storable(string(reference)) != storable(string(o.ProviderReference)):
		b.duplicates = append(b.duplicates, &DuplicateReference{o.ID, reference, o.Account})
	}
}
