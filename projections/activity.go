package projections

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
)

// RecentTime is how far back an account's attempts say anything about its health now.
const RecentTime = 5 * time.Minute

// Activity is what the log shows of an account lately.
type Activity struct {
	// Pending and Unknown count its operations in those states.
	Pending, Unknown int64
	// Attempts are those of the RecentTime, of which Unanswered got no definitive reply.
	Attempts, Unanswered int64
	LastWebhook          time.Time
	Pause                *Pause
	Recovery             *Recovery
}

// Activity returns each account's.
func (s *Store) Activity(ctx context.Context, now time.Time) (map[events.AccountName]*Activity, error) {
	var (
		all     = map[events.AccountName]*Activity{}
		account events.AccountName
		a, b    int64
		at      time.Time
	)
	of := func(account events.AccountName) *Activity {
		if all[account] == nil {
			all[account] = &Activity{}
		}
		return all[account]
	}
	return all, s.read(ctx, func(db session) error {
		if err := db.each(ctx, []any{&account, &a, &b}, func() error { of(account).Pending, of(account).Unknown = a, b; return nil }, `
			SELECT account, sum(CASE state WHEN 'pending' THEN operations ELSE 0 END), sum(CASE state WHEN 'unknown' THEN operations ELSE 0 END)
			FROM operation_totals WHERE account <> '' GROUP BY account`); err != nil {
			return err
		}
		if err := db.each(ctx, []any{&account, &a, &b}, func() error { of(account).Attempts, of(account).Unanswered = a, b; return nil }, `
			SELECT account, sum(attempts), sum(CASE WHEN class IN ('succeeded', 'failed', 'accepted') THEN 0 ELSE attempts END)
			FROM attempts_per_minute WHERE start > ? GROUP BY account`, now.Add(-RecentTime)); err != nil {
			return err
		}
		if err := db.each(ctx, []any{&account, &at}, func() error { of(account).LastWebhook = at; return nil },
			"SELECT account, received_at FROM last_webhooks"); err != nil {
			return err
		}
		recoveries, err := list[Recovery](ctx, db, recoveriesTable.selectAll())
		if err != nil {
			return err
		}
		for _, recovery := range recoveries {
			of(recovery.Account).Recovery = &recovery
		}
		pauses, err := list[Pause](ctx, db, pausesTable.selectAll())
		for _, pause := range pauses {
			of(pause.Account).Pause = &pause
		}
		return err
	})
}
