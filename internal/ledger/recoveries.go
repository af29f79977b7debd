package ledger

import (
	"context"
	"fmt"
	"maps"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// recoveries is the latest recovery of each account that has ever had a loss. It is never changed once shared.
type recoveries map[events.AccountName]Recovery

func (l *Ledger) knownRecoveries() recoveries {
	if known := l.recoveries.Load(); known != nil {
		return *known
	}
	return nil
}

// Recoveries returns the latest recovery of each account that has ever had a loss, as this process knows it.
func (l *Ledger) Recoveries() map[events.AccountName]Recovery {
	all := recoveries{}
	maps.Copy(all, l.knownRecoveries())
	return all
}

// Recovery returns one of Recoveries, or the zero Recovery.
func (l *Ledger) Recovery(account events.AccountName) Recovery { return l.knownRecoveries()[account] }

// HadLoss reports whether a provider may have operations that the log lacks.
func (l *Ledger) HadLoss() bool { return len(l.knownRecoveries()) > 0 }

// policies returns the accounts' policies as they are now, so that no recovery ends in the middle of a decision.
func (l *Ledger) policies() func(events.AccountName) aggregate.Policy {
	known := l.knownRecoveries()
	return func(account events.AccountName) aggregate.Policy {
		policy := l.Policy(account)
		if r, hadLoss := known[account]; hadLoss {
			policy.Recovery = aggregate.Recovery{HadLoss: true, UnderWay: r.UnderWay(), From: r.From, To: r.To}
		}
		for other, r := range known {
			policy.Recovery.Elsewhere = policy.Recovery.Elsewhere || (other != account && r.UnderWay())
		}
		return policy
	}
}

// FollowRecovery takes in a record of a recovery. Call it from one goroutine, in the log's order, once
// the Index has all before it: a recovery must not seem ended before its evidence can be found.
func (l *Ledger) FollowRecovery(record events.Record, sequence streams.Sequence) {
	account, r := recoveryIn(record)
	if r.sequence = sequence; account != "" && sequence > l.Recovery(account).sequence {
		next := recoveries(l.Recoveries())
		next[account] = r
		l.recoveries.Store(&next)
		// A loss may have taken what was kept.
		l.keptLately.Purge()
	}
}

// LoadRecoveries reads where each account stands. Call it before any decision on an order.
func (l *Ledger) LoadRecoveries(ctx context.Context) error {
	for _, account := range l.accountNames() {
		last, found, err := l.config.Log.Latest(ctx, RecoveryID(account))
		if err != nil {
			return fmt.Errorf("read the recovery of %s: %w", account, err)
		}
		if found {
			l.FollowRecovery(last.Record, last.Sequence)
		}
	}
	return nil
}
