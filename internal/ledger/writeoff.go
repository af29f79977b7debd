package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
	"github.com/opledger/opledger/streams"
)

// maxCarriedOver keeps a history that begins anew within one atomic batch.
const maxCarriedOver = 900

// WrittenOff says what a write-off did.
type WrittenOff struct {
	Histories []events.EntityID `json:"histories"`
	// Loss is set if a recovery has begun in place of what they lacked.
	Loss *events.Loss `json:"loss,omitempty"`
}

// WriteOff begins anew each damaged history that is no order's, without the records that it lacks. Where
// those may have told of money, it first records a loss, so that the providers are asked again (rule 16).
// config needs no Log, and of its Accounts only the names.
func WriteOff(ctx context.Context, log *streams.Log, config Config) (done WrittenOff, err error) {
	found := &wreck{accounts: map[events.AccountName]Account{}, missing: map[streams.Sequence]hole{}}
	maps.Copy(found.accounts, config.Accounts)
	if err := recordsOf(ctx, log)(found.visit); err != nil {
		return done, err
	}
	// The log's accounts count too, since the command's settings need not be the ledger's.
	config.Log, config.Accounts = log, found.accounts
	l := New(config)
	damaged, err := l.toWriteOff(ctx, log, found)
	if err != nil || len(damaged) == 0 {
		return done, err
	}
	readable, err := readableOf(recordsOf(ctx, log), damaged)
	if err != nil {
		return done, err
	}
	now := l.now()
	loss, owed := found.loss(damaged, now)
	for _, entity := range damaged {
		if owed && done.Loss == nil && !holdsALoss(entity) {
			if err := l.RecordLoss(ctx, loss); err != nil {
				return done, err
			}
			done.Loss = &loss
		}
		records, err := l.carriedOver(ctx, entity, readable[entity], loss)
		if err == nil {
			err = l.beginAnew(ctx, log, entity, now, records, found.garbled(entity))
		}
		if err != nil {
			return done, fmt.Errorf("write off %s: %w", entity, err)
		}
		done.Histories = append(done.Histories, entity)
	}
	if owed && done.Loss == nil {
		done.Loss, err = &loss, l.RecordLoss(ctx, loss)
	}
	return done, err
}

// holdsALoss reports whether a history must be whole before a loss can be recorded.
func holdsALoss(entity events.EntityID) bool {
	return entity.Kind() == events.EntityAccount || entity.Kind() == events.EntityRecovery
}

// wreck is what a reading of the whole log shows of its damage, its losses and its accounts.
type wreck struct {
	accounts map[events.AccountName]Account
	missing  map[streams.Sequence]hole
	// starts are those of the losses' windows.
	starts []time.Time
	latest time.Time
}

// hole is a record that cannot be read: whose it is, if that is known, and the time of the one before it.
type hole struct {
	entity events.EntityID
	after  time.Time
}

func (w *wreck) visit(stored streams.Stored) error {
	if stored.Damage != nil {
		w.missing[stored.Sequence] = hole{stored.Record.Entity, w.latest}
		return nil //nolint:nilerr // Damage is what it looks for.
	}
	if !stored.Reinstated {
		w.latest = stored.Record.Time
	}
	for _, event := range stored.Record.Events {
		switch event := event.(type) {
		case events.AccountPinned:
			w.accounts[event.Account] = Account{}
		case events.LossRecorded:
			w.accounts[event.Account], w.starts = Account{}, append(w.starts, event.From)
		case events.DamageMended:
			for _, at := range event.Sequences {
				delete(w.missing, streams.Sequence(at))
			}
		default:
		}
	}
	return nil
}

func (w *wreck) garbled(entity events.EntityID) []streams.Sequence {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.missing)), func(at streams.Sequence) bool { return w.missing[at].entity != entity })
}

// loss returns the window of which some damaged histories may have told, and whether any of them tells of money.
// Evidence may be of any earlier loss's window, and a recovery's hidden record may hold any window at all.
func (w *wreck) loss(damaged []events.EntityID, now time.Time) (loss events.Loss, owed bool) {
	starts := append(slices.Clone(w.starts), now)
	for _, hole := range w.missing {
		starts = append(starts, hole.after)
	}
	for _, entity := range damaged {
		kind := entity.Kind()
		if kind == events.EntityRecovery {
			starts = append(starts, time.Time{})
		}
		owed = owed || kind == events.EntityRecovery || kind == events.EntityUnmatched || kind == events.EntityEarly
	}
	return events.Loss{Cause: events.LossDamage, From: slices.MinFunc(starts, time.Time.Compare), To: now, Detail: "damaged records were written off"}, owed
}

// toWriteOff returns the damaged histories that may be written off, with those first that hold a loss.
func (l *Ledger) toWriteOff(ctx context.Context, log *streams.Log, found *wreck) ([]events.EntityID, error) {
	damage, err := log.SurveyDamage(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for damage: %w", err)
	}
	suspects := slices.Concat(damage.Quarantined, l.recoveryIDs(), []events.EntityID{dataKeysEntity})
	for _, hole := range found.missing {
		suspects = append(suspects, hole.entity)
	}
	slices.Sort(suspects)
	var first, rest []events.EntityID
	for _, entity := range slices.Compact(suspects) {
		if !entity.Valid() || !entity.Kind().MayBeWrittenOff() {
			continue
		}
		switch _, err := log.Load(ctx, entity, streams.Tip{}); {
		case err == nil:
		case !Quarantined(err):
			return nil, fmt.Errorf("load %s: %w", entity, err)
		case holdsALoss(entity):
			first = append(first, entity)
		default:
			rest = append(rest, entity)
		}
	}
	return append(first, rest...), nil
}

// readableOf returns the newest records that can still be read of some histories.
func readableOf(records Records, entities []events.EntityID) (map[events.EntityID][]events.Record, error) {
	readable := map[events.EntityID][]events.Record{}
	err := records(func(stored streams.Stored) error {
		if record := stored.Record; stored.Damage == nil && slices.Contains(entities, record.Entity) {
			kept := readable[record.Entity]
			if record.Version == 1 {
				kept = nil
			}
			readable[record.Entity] = append(kept[max(0, len(kept)+1-maxCarriedOver):], record)
		}
		return nil
	})
	return readable, err
}

// carriedOver returns the records with which a history goes on. Where its last one would be believed, it takes the safe side.
func (l *Ledger) carriedOver(ctx context.Context, entity events.EntityID, readable []events.Record, loss events.Loss) ([]events.Record, error) {
	if entity == dataKeysEntity {
		named, err := l.storedDataKeys(ctx)
		return []events.Record{{Time: loss.To, Actor: itself.Actor, Events: []events.Event{named}}}, err
	}
	if !holdsALoss(entity) {
		return readable, nil
	}
	for _, account := range l.accountNames() {
		switch entity {
		case AccountID(account):
			return []events.Record{PauseForDamage(account, loss.To)}, nil
		case RecoveryID(account):
			// The pause comes first, since nothing here is repeated once the history is whole.
			return []events.Record{{
				Time: loss.To, Actor: itself.Actor, Events: []events.Event{events.LossRecorded{Account: account, Loss: loss}},
				Watch: &events.Watch{Account: account, Since: loss.To},
			}}, l.SetPaused(ctx, itself, account, true, lossPause)
		}
	}
	return nil, errors.New("its account is not in these settings")
}

// PauseForDamage returns the record that takes the place of an account's damaged pauses, since the damage may hide one.
func PauseForDamage(account events.AccountName, now time.Time) events.Record {
	return events.Record{
		Entity: AccountID(account), Time: now, Actor: itself.Actor, Watch: &events.Watch{Account: account, Since: now},
		Events: []events.Event{events.AccountPaused{Account: account, Reason: "a damaged record may have paused it: check the disk, then resume"}},
	}
}

// storedDataKeys names the keys that the store has. It never stands for a new permanent key.
func (l *Ledger) storedDataKeys(ctx context.Context) (events.DataKeysChanged, error) {
	stored, err := l.config.Keys.All(ctx)
	if err != nil {
		return events.DataKeysChanged{}, err
	}
	ring := personal.Ring{}.With(personal.DecodeKeys(stored)...)
	if _, found := ring.Key(events.PermanentDataKey); !found {
		return events.DataKeysChanged{}, errors.New("the permanent data key is missing too; restore a backup into an empty store")
	}
	named := events.DataKeysChanged{Permanent: ring.Identity(), Oldest: ring.Newest().ID, Newest: ring.Newest().ID}
	for _, key := range ring.Keys() {
		if key.ID != events.PermanentDataKey {
			named.Oldest = min(named.Oldest, key.ID)
		}
	}
	return named, nil
}

// beginAnew replaces a history by a note of that and some records, and notes the damage that is known to be its own.
func (l *Ledger) beginAnew(ctx context.Context, log WholeLog, entity events.EntityID, now time.Time, records []events.Record, damage []streams.Sequence) error {
	note := events.Record{Time: now, Actor: itself.Actor, Events: []events.Event{events.HistoryWrittenOff{}}}
	var writes []streams.Write
	var tip streams.Tip
	for _, old := range append([]events.Record{note}, records...) {
		write, err := tip.Next(events.Record{ID: l.newRecordID(), Entity: entity, Time: old.Time, Actor: old.Actor, Events: old.Events, Watch: old.Watch})
		if err != nil {
			return err
		}
		writes, tip = append(writes, write), write.Tip(0)
	}
	return l.reinstateMending(ctx, log, itself, writes, damage)
}

// awaitsLoss reports whether a history was written off for a loss that this process has not yet followed.
func (l *Ledger) awaitsLoss(account events.AccountName, history []streams.Stored) bool {
	if len(history) == 0 {
		return false
	}
	_, writtenOff := firstEvent[events.HistoryWrittenOff](history[0].Record)
	return writtenOff && l.Recovery(account).To.Before(history[0].Record.Time)
}
