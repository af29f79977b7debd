package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// After a loss, an intent may come back before the payment or predecessor that it needs.
// Its order cannot record it then, so it is set aside, and taken up when the order grows.

const (
	// maxSetAside bounds an order's intents that are set aside, and maxGeneration the search for a predecessor's place.
	maxSetAside   = 250
	maxGeneration = 250
	// SetAsideSource is the source in the refusal of an intent that was set aside.
	SetAsideSource = "recovery"
)

// earlyError is a refusal that only says that the order lacks what the intent needs.
type earlyError struct{ error }

func (e earlyError) Unwrap() error { return e.error }

func markEarly(order *aggregate.Order, intent events.Intent, err error) error {
	if notFound(err) || (isRefusal(err) && intent.Supersedes != "" && order.Find(intent.Supersedes) == nil) {
		return earlyError{err}
	}
	return err
}

// EarlyID names an order's list of the intents that are set aside.
func EarlyID(order events.OrderID) events.EntityID {
	return events.NewEntityID(events.EntityEarly, "order", string(order))
}

func setAsideID(id events.OperationID) events.EntityID {
	return events.NewEntityID(events.EntityEarly, "intent", string(id))
}

// mayWait returns the id of a refused intent's operation, if what it needs may be among what the log has lost.
// One that the evidence contradicts is refused for that, or it would keep the place of the intent that did run.
func (l *Ledger) mayWait(ctx context.Context, intent events.Intent, refusal error) (events.OperationID, error) {
	if _, early := errors.AsType[earlyError](refusal); !early || !l.HadLoss() {
		return "", nil
	}
	generation, placed := l.generationOf(intent)
	if !placed {
		return "", nil
	}
	kept, err := l.keptFor(ctx, l.idOf(intent, generation), intent, generation, true)
	if err := cmp.Or(err, kept.Contradicts(intent)); err != nil {
		return "", err
	}
	for _, recovery := range l.knownRecoveries() {
		if recovery.UnderWay() {
			return l.idOf(intent, generation), nil
		}
	}
	if len(kept.Evidence) == 0 && !kept.Superseded {
		return "", nil
	}
	return l.idOf(intent, generation), nil
}

// generationOf finds an intent's place in its supersede chain without its order, by the id that it names.
func (l *Ledger) generationOf(intent events.Intent) (int, bool) {
	for generation := 1; intent.Supersedes != "" && generation <= maxGeneration; generation++ {
		if l.idOf(intent, generation-1) == intent.Supersedes {
			return generation, true
		}
	}
	return 0, intent.Supersedes == ""
}

// setAside keeps a refused intent if it may wait, and otherwise returns the refusal.
func (l *Ledger) setAside(ctx context.Context, caller Caller, intent events.Intent, refusal error) (Submission, error) {
	id, err := l.mayWait(ctx, intent, refusal)
	if err != nil {
		return Submission{}, err
	} else if id == "" {
		return Submission{}, refusal
	}
	if err := l.encrypt(ctx, intent.OrderID, &intent); err != nil {
		return Submission{}, err
	}
	var repeat bool
	last, err := l.noteOnLast(ctx, setAsideID(id), caller, func(last events.Record) (events.Record, error) {
		var earlier events.IntentSetAside
		if earlier, repeat = firstEvent[events.IntentSetAside](last); !repeat {
			return events.Record{Events: []events.Event{events.IntentSetAside{Intent: intent}}}, nil
		}
		if field := earlier.ChangedField(intent); field != "" {
			return events.Record{}, &aggregate.RefusalError{Code: aggregate.CodeParametersChanged, Field: field, Message: "this intent is already waiting, with another " + field}
		}
		return events.Record{}, nil
	})
	if err != nil {
		return Submission{}, err
	}
	err = l.relist(ctx, EarlyID(intent.OrderID), func(ids []events.OperationID) ([]events.OperationID, error) {
		switch {
		case slices.Contains(ids, id):
			return ids, nil
		case len(ids) >= maxSetAside:
			return nil, refusal
		default:
			return append(ids, id), nil
		}
	})
	return Submission{View: setAsideView(id, []streams.Stored{{Record: last}}), Repeat: repeat}, err
}

func (l *Ledger) relist(ctx context.Context, list events.EntityID, edit func([]events.OperationID) ([]events.OperationID, error)) error {
	_, err := l.noteOnLast(ctx, list, itself, func(last events.Record) (events.Record, error) {
		listed, _ := firstEvent[events.SetAsideListed](last)
		ids, err := edit(slices.Clone(listed.Operations))
		if err != nil || slices.Equal(ids, listed.Operations) {
			return events.Record{}, err
		}
		record := events.Record{Events: []events.Event{events.SetAsideListed{Operations: ids}}}
		if len(ids) > 0 {
			record.Watch = &events.Watch{Since: l.now(), Doubted: true}
		}
		return record, nil
	})
	return err
}

func firstEvent[E events.Event](record events.Record) (event E, ok bool) {
	if len(record.Events) > 0 {
		event, ok = record.Events[0].(E)
	}
	return event, ok
}

// setAsideView shows an intent's history as an operation, in an order that has no root.
func setAsideView(id events.OperationID, history []streams.Stored) View {
	var op *aggregate.Operation
	for _, stored := range history {
		if aside, ok := firstEvent[events.IntentSetAside](stored.Record); ok {
			op = aggregate.SetAside(id, aside.Intent, stored.Record.Time)
		} else if refused, ok := firstEvent[events.IntentRefused](stored.Record); ok && op != nil {
			op.State, op.Reason, op.Refusal, op.UpdatedAt = events.StateRejected, events.Reason(refused.Code), refused.Message, stored.Record.Time
		}
	}
	return View{Order: &aggregate.Order{Waiting: []*aggregate.Operation{op}}, Operation: op}
}

// getSetAside answers for an operation that the log lacks, if its intent was set aside.
func (l *Ledger) getSetAside(ctx context.Context, id events.OperationID, absent error) (View, error) {
	if !notFound(absent) || !l.HadLoss() {
		return View{}, absent
	}
	history, err := l.config.Log.Load(ctx, setAsideID(id), streams.Tip{})
	if err != nil {
		return View{}, err
	}
	if view := setAsideView(id, history); view.Operation != nil {
		return view, nil
	}
	return View{}, absent
}

// TakeUp submits the intents of an order's list again, and refuses those for which nothing is left to wait for.
func (l *Ledger) TakeUp(ctx context.Context, list events.EntityID, seen streams.Sequence) error {
	last, _, err := l.config.Log.Latest(ctx, list)
	if err != nil {
		return err
	} else if last.Sequence < seen {
		return errStale
	}
	listed, _ := firstEvent[events.SetAsideListed](last.Record)
	left := slices.Clone(listed.Operations)
	// Each may be what another needs, so none is refused until a whole round has recorded nothing.
	for refusing := false; len(left) > 0; {
		before := len(left)
		for _, id := range slices.Clone(left) {
			done, err := l.takeUp(ctx, id, refusing)
			if err != nil {
				return err
			}
			if done {
				left = slices.DeleteFunc(left, func(other events.OperationID) bool { return other == id })
			}
		}
		if refusing {
			break
		}
		refusing = len(left) == before
	}
	return l.relist(ctx, list, func(ids []events.OperationID) ([]events.OperationID, error) {
		return slices.DeleteFunc(ids, func(id events.OperationID) bool {
			return slices.Contains(listed.Operations, id) && !slices.Contains(left, id)
		}), nil
	})
}

// takeUp reports whether an intent has been recorded, refused or lost.
func (l *Ledger) takeUp(ctx context.Context, id events.OperationID, refusing bool) (bool, error) {
	var last streams.Stored
	found, err := l.seek(ctx, func() (found bool, err error) {
		last, found, err = l.config.Log.Latest(ctx, setAsideID(id))
		return found, err
	})
	if err != nil || !found {
		// A further loss has taken the intent and left the list. It is submitted again like any other.
		return err == nil, err
	}
	aside, waits := firstEvent[events.IntentSetAside](last.Record)
	if !waits {
		return true, nil
	}
	caller := Caller{Actor: last.Record.Actor, Trace: last.Record.Trace, Background: true, PublishedAt: last.Record.Time}
	_, err = l.submit(ctx, caller, aside.Intent, later{})
	refusal, refused := errors.AsType[*aggregate.RefusalError](err)
	if !refused {
		return err == nil, err
	} else if !refusing {
		return false, nil
	}
	waiting, err := l.mayWait(ctx, aside.Intent, err)
	if contradicted, ok := errors.AsType[*aggregate.RefusalError](err); ok {
		refusal = contradicted
	} else if waiting != "" || err != nil {
		return false, err
	}
	field, message := withoutCallersNames(refusal)
	_, err = l.Update(ctx, setAsideID(id), itself, func(latest events.Record) []events.Event {
		if latest.ID != last.Record.ID {
			return nil
		}
		return []events.Event{events.IntentRefused{
			Source: SetAsideSource, MessageID: string(id), BodyDigest: aside.Fingerprint(), OrderID: aside.OrderID,
			Code: string(refusal.Code), Field: field, Message: message,
		}}
	})
	return err == nil, err
}

// later is a Pacer that leaves every attempt to the timers.
type later struct{}

func (later) Room(events.AccountName) error    { return nil }
func (later) MayStart(events.AccountName) bool { return false }
