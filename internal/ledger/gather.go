package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// Lists reports whether an account's provider can be asked for all that it did in a window.
func (l *Ledger) Lists(account events.AccountName) bool {
	_, lists := l.config.Accounts[account].Provider.(providers.Lister)
	return lists
}

// QuietAt returns the time after which no attempt that a loss made the log forget can still reach an account's provider.
func (l *Ledger) QuietAt(account events.AccountName, loss events.Loss) time.Time {
	last := calls.Call{LatestAt: loss.To, Deadline: loss.To.Add(l.Policy(account).Timeout)}
	return last.QuietAt()
}

// Gather asks an account's provider, which must be one that Lists, for everything since a loss
// began. It gives that to the orders, and keeps what they lack. open are the operations of the
// account that need attention: their payments may be older than the window, and have changed in it.
func (l *Ledger) Gather(ctx context.Context, name events.AccountName, loss events.Loss, open []events.OperationID) error {
	account := l.config.Accounts[name]
	lister, lists := account.Provider.(providers.Lister)
	if !lists {
		return fmt.Errorf("the provider of %s has no list of payments", name)
	}
	// A payment that was created under a key still alive at the window's start may have been confirmed in it.
	var since time.Time
	if !loss.From.IsZero() {
		since = loss.From.Add(-account.Policy.KeyRetention)
	}
	err := lister.ListSince(ctx, paging{account, l.config.Clock}, since, func(receipt events.Receipt) error {
		return l.MatchReport(ctx, name, receipt)
	})
	if err != nil {
		return fmt.Errorf("list the payments of %s: %w", name, err)
	}
	for _, id := range open {
		if err := l.lookAgain(ctx, id, since); err != nil && !Quarantined(err) {
			return err
		}
	}
	return nil
}

// lookAgain queries an operation whose payment, transfer or payout a list since some time may have left out.
func (l *Ledger) lookAgain(ctx context.Context, id events.OperationID, since time.Time) error {
	view, err := l.Get(ctx, id)
	if err != nil {
		return err
	}
	subject := view.Order.SubjectOf(view.Operation)
	if margin := l.Policy(subject.Account).KeyRetention / 2; subject.ProviderReference() == "" || subject.CreatedAt.After(since.Add(margin)) {
		return nil
	}
	if view, err = l.Query(ctx, itself, id); err == nil && view.Operation.LastQuery == events.QueryFailed {
		err = fmt.Errorf("the query of %s failed", id)
	}
	return err
}

// pageTries is how often a page is asked for before its listing fails, and has to begin again.
const pageTries = 6

// paging bounds and repeats each request of a long listing, rather than the whole.
type paging struct {
	account Account
	clock   Clock
}

func (p paging) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	for try := 1; ; try++ {
		sending, cancel := context.WithTimeout(ctx, p.account.Policy.Timeout)
		reply := p.account.Reads.Send(sending, request)
		cancel()
		if reply.TroubleAt(p.account.Provider).Cause == "" || try == pageTries || p.clock.Sleep(ctx, p.account.InitialBackoff<<try) != nil {
			return reply
		}
	}
}
