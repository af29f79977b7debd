package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// sameLoss is how far apart two ledgers that start together may date one loss's end.
const sameLoss = time.Minute

// RecordMissedLoss starts the recovery of each account that was not in the settings when the latest loss was recorded.
// Call it as a process starts, after RecordLoss and before LoadRecoveries.
func (l *Ledger) RecordMissedLoss(ctx context.Context) error {
	known := recoveries{}
	var latest Recovery
	var underWay bool
	for _, account := range l.accountNames() {
		last, _, err := l.config.Log.Latest(ctx, RecoveryID(account))
		if err != nil {
			return err
		}
		_, r := recoveryIn(last.Record)
		if known[account], underWay = r, underWay || r.UnderWay(); r.To.After(latest.To) {
			latest = r
		}
	}
	for _, account := range l.accountNames() {
		if latest.Cause == "" || latest.To.Sub(known[account].To) < sameLoss {
			continue
		}
		pins, err := l.config.Log.Load(ctx, events.PinID(account), streams.Tip{})
		damaged := errors.Is(err, streams.ErrDamaged)
		if err != nil && !damaged {
			return err
		}
		// An account that the log has never seen is new, unless its pin may be among what is being recovered.
		if damaged || len(pins) == 0 && underWay || len(pins) > 0 && pins[0].Record.Time.Before(latest.To) {
			if err := l.recordLoss(ctx, account, latest.Loss); err != nil {
				return err
			}
		}
	}
	return nil
}
