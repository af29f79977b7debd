package ledger

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// CloseDamage follows a reinstatement or a salvage, and returns the histories that still lack a record. An unreadable
// record does not say whose it was, so only when there are none does it note that every such record is mended.
func CloseDamage(ctx context.Context, log *streams.Log) ([]events.EntityID, error) {
	damage, err := log.SurveyDamage(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for the damage that is left: %w", err)
	}
	if len(damage.Unmended) == 0 || len(damage.Quarantined) > 0 {
		return damage.Quarantined, nil
	}
	mended := mendedAt(damage.Unmended)
	_, err = New(Config{Log: log}).Update(ctx, mendingID("log"), itself, func(events.Record) []events.Event { return []events.Event{mended} })
	return nil, err
}
