package ledger

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

var originEntity = events.NewEntityID(events.EntityLedger)

// CheckOwnHistories fails, saying what to do, if a history without which no ledger can start is damaged. It writes nothing.
func (l *Ledger) CheckOwnHistories(ctx context.Context) error {
	// Only the last of these counts.
	if _, _, err := l.config.Log.Latest(ctx, dataKeysEntity); err != nil {
		return WithWayBack(dataKeysEntity, err)
	}
	// These are read whole, since only that shows a hidden last record, which may be a loss.
	for _, entity := range append(l.recoveryIDs(), originEntity) {
		if _, err := l.config.Log.Load(ctx, entity, streams.Tip{}); err != nil {
			return WithWayBack(entity, err)
		}
	}
	return nil
}

func (l *Ledger) recoveryIDs() (ids []events.EntityID) {
	for _, account := range l.accountNames() {
		ids = append(ids, RecoveryID(account))
	}
	return ids
}

// WithWayBack adds to an error that says that a history is damaged how that history is mended.
func WithWayBack(entity events.EntityID, err error) error {
	if !Quarantined(err) {
		return err
	}
	return fmt.Errorf("%w. With a backup or an export, run: ledger reinstate DIR. If none has the record, %s", err, withoutCopy(entity))
}

// withoutCopy says how a history is mended of which no copy has every record.
func withoutCopy(entity events.EntityID) string {
	switch kind := entity.Kind(); {
	case kind == events.EntityOperation:
		return "have two operators run: ledger salvage ORDER"
	case kind.MayBeWrittenOff():
		return "run: ledger write-off"
	case kind == events.EntityPin:
		return "restart the ledger, which pins the account anew"
	default:
		return "restore a backup into an empty store"
	}
}
