// Package reports brings providers' reports into the log, shows their lines to
// the operations that they name, and records which periods they fully cover.
package reports

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/health"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// Account is a provider account, as far as its reports go.
type Account struct {
	Provider  providers.Provider
	Transport providers.Transport
	// TimeZone is nil unless one is configured.
	TimeZone *time.Location
	// SettleMargin is the longest that money may take to settle.
	SettleMargin time.Duration
	// SettledElsewhere are the payment methods that settlement reports may leave out.
	SettledElsewhere []events.Method
	// PullInterval is how often the balance is read, where the provider lists it. Zero is never.
	PullInterval time.Duration
}

// Ledger is the part of an engine.Engine through which reports are written.
type Ledger interface {
	Update(ctx context.Context, entity events.EntityID, caller ledger.Caller, next func(last events.Record) []events.Event) (events.Record, error)
	MatchReport(ctx context.Context, account events.AccountName, receipt events.Receipt) error
	Get(ctx context.Context, id events.OperationID) (ledger.View, error)
	NeedsAttention(id events.OperationID) bool
	AwaitFollower(ctx context.Context) error
}

// Config is what a Service works with. It only reads Log.
type Config struct {
	Log      *streams.Log
	Ledger   Ledger
	Accounts map[events.AccountName]Account
	Now      func() time.Time
	Logger   *slog.Logger
	Health   *health.Monitor
}

// Service is safe for concurrent use, also by several nodes.
type Service struct {
	config  Config
	pullers map[events.AccountName]*puller
}

// New starts nothing; see Run.
func New(config Config) *Service {
	s := &Service{config: config}
	s.pullers = newPullers(s)
	return s
}

// InvalidError names the field of a request that cannot be carried out.
type InvalidError struct{ Field, Message string }

func (e *InvalidError) Error() string { return e.Message }

func invalid(field, format string, arguments ...any) error {
	return &InvalidError{Field: field, Message: fmt.Sprintf(format, arguments...)}
}

func (s *Service) account(name events.AccountName) (Account, error) {
	account, ok := s.config.Accounts[name]
	if !ok {
		return account, invalid("account", "the ledger has no account %.64q", name)
	}
	return account, nil
}

func reportActor(account events.AccountName) events.Actor { return events.Actor("report:" + account) }

func reportEntity(account events.AccountName, what, name string) events.EntityID {
	return events.NewEntityID(events.EntityReport, string(account), what, name)
}

// update appends what decide makes of an entity's last record, unless that is
// nothing, and returns the record that is last afterwards.
func (s *Service) update(ctx context.Context, entity events.EntityID, actor events.Actor, decide func(last events.Record) []events.Event) (events.Record, error) {
	return s.config.Ledger.Update(ctx, entity, ledger.Caller{Actor: actor}, decide)
}

// eventsOf returns a record's events of one type.
func eventsOf[E events.Event](record events.Record) []E {
	var found []E
	for _, event := range record.Events {
		if e, ok := event.(E); ok {
			found = append(found, e)
		}
	}
	return found
}
