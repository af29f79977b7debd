package console

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

const (
	// healthTimeout is how long a page waits for a log or a ledger that is connected but silent.
	healthTimeout = 2 * time.Second
	// lagWarning is the lag from which every page says that it is behind.
	lagWarning = 10 * time.Second
)

// health is how the ledger, its accounts and the views stand right now.
type health struct {
	projections.Position
	Lag                            projections.Lag
	LogDown, ViewsDown, LedgerDown bool
	// Stopped says why a ledger that answers can record nothing.
	Stopped string
	// Records is where the log's records are, if a ledger has said.
	Records client.LogStatus
	// Unasked means that the projector's user lacks the right to ask the ledger.
	Unasked  bool
	Damaged  int64
	Accounts []accountHealth
	// Ledger is the last that answered, if any has.
	Ledger *client.Ledger
	// Tasks counts what needs a person, by kind, and ToDo is their sum.
	Tasks map[projections.TaskKind]int64
	ToDo  int64
}

// Behind reports whether lists may lack recent operations.
func (h health) Behind() bool { return h.Lag.Age >= lagWarning }

// RealMoney reports whether any account is live.
func (h health) RealMoney() bool {
	return slices.Contains(slices.Collect(maps.Values(h.Ledger.Accounts)), events.ModeLive)
}

// Troubled returns the accounts that are not sending.
func (h health) Troubled() []accountHealth {
	return slices.DeleteFunc(slices.Clone(h.Accounts), accountHealth.Sending)
}

// accountHealth joins what a running ledger says of an account with what the log shows.
type accountHealth struct {
	Name events.AccountName
	projections.Activity
	Reports projections.ReportAccount
	// Status is nil if no ledger answered, or if the one that did neither has the account nor work for it.
	Status *client.AccountStatus
}

// Sending reports whether nothing is known to hold the account's work back.
func (a accountHealth) Sending() bool {
	return a.Pause == nil && a.Recovery == nil && (a.Status == nil || a.Status.State == client.AccountUp)
}

func (c *Console) health(ctx context.Context) (h health) {
	var (
		asking   sync.WaitGroup
		statuses client.Status
	)
	limited, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	asking.Go(func() {
		var err error
		h.Lag, err = c.views.Lag(limited, c.log)
		h.LogDown = err != nil
	})
	asking.Go(func() {
		var err error
		statuses, err = c.askStatus(limited)
		h.Unasked = errors.Is(err, client.ErrForbidden)
		h.LedgerDown = err != nil && !h.Unasked
	})
	accounts, err := readHealth(ctx, c.views, &h)
	asking.Wait()
	h.Ledger, h.Stopped, h.Records = c.lastLedger.Load(), statuses.Stopped, statuses.Log
	if h.ViewsDown = err != nil; h.ViewsDown {
		return health{ViewsDown: true, LedgerDown: h.LedgerDown, Ledger: h.Ledger, Stopped: h.Stopped}
	}
	for _, status := range statuses.Accounts {
		account := accounts[status.Account]
		account.Status = &status
		accounts[status.Account] = account
	}
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		account := accounts[name]
		account.Name = name
		h.Accounts = append(h.Accounts, account)
	}
	return h
}

// readHealth fills in what the views know.
func readHealth(ctx context.Context, views *projections.Store, h *health) (accounts map[events.AccountName]accountHealth, err error) {
	if h.Position, err = views.Position(ctx); err != nil {
		return nil, err
	}
	if h.Damaged, err = views.CountDamagedRecords(ctx); err != nil {
		return nil, err
	}
	if h.Tasks, err = views.CountTasks(ctx, projections.TaskFilter{Now: time.Now()}); err != nil {
		return nil, err
	}
	for _, count := range h.Tasks {
		h.ToDo += count
	}
	activities, err := views.Activity(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	accounts = map[events.AccountName]accountHealth{}
	for name, activity := range activities {
		accounts[name] = accountHealth{Activity: *activity}
	}
	reported, err := views.ReportAccounts(ctx)
	for _, reports := range reported {
		accounts[reports.Account] = accountHealth{Activity: accounts[reports.Account].Activity, Reports: reports}
	}
	return accounts, err
}

// askStatus asks over the projector's own connection, so that every role sees the same health.
func (c *Console) askStatus(ctx context.Context) (client.Status, error) {
	ledger, err := (&session{conn: c.shared}).ledger()
	if err != nil {
		return client.Status{}, err
	}
	which, err := ledger.Ledger(ctx)
	if err != nil {
		return client.Status{}, err
	}
	c.lastLedger.Store(&which)
	return ledger.Status(ctx)
}

// zones returns the time zones in which the accounts' reports count their days.
func (h health) zones() map[events.AccountName]*time.Location {
	zones := map[events.AccountName]*time.Location{}
	for _, account := range h.Accounts {
		if zone, err := time.LoadLocation(account.Reports.TimeZone); err == nil {
			zones[account.Name] = zone
		}
	}
	return zones
}

// reportFailures returns why each announced report could not be imported.
func (h health) reportFailures() map[string]string {
	failures := map[string]string{}
	for _, account := range h.Accounts {
		failures[account.Reports.FailedReport] = account.Reports.Failure
	}
	return failures
}

func (c *Console) healthPage(v *visit) error {
	c.render(v, http.StatusOK, "health", "Health", nil)
	return nil
}
