// Package reports brings providers' reports into the log, shows their lines to
// the operations that they name, and records which periods they fully cover.
package reports

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// Account is a provider account, as far as its reports go.
type Account struct {
	Provider  providers.Provider
	Transport providers.Transport
	// MerchantAccount is Adyen's. TimeZone is nil unless one is configured.
	MerchantAccount string
	TimeZone        *time.Location
	// SettleMargin is the longest that money may take to settle.
	SettleMargin time.Duration
	// PullInterval is how often Stripe's balance is read. Zero is never.
	PullInterval time.Duration
}

// Config is what Evidence works with.
type Config struct {
	Log      *streams.Log
	Accounts map[events.AccountName]Account
	// Witness shows lines to their order, which records them if they are news.
	Witness func(ctx context.Context, account events.AccountName, receipt events.Receipt) error
	// Watched says cheaply whether an operation is open or needs attention.
	Watched func(events.OperationID) bool
	Now     func() time.Time
	Logger  *slog.Logger
}

// Evidence is safe for concurrent use, also by several nodes.
type Evidence struct {
	config  Config
	pullers map[events.AccountName]*puller
}

// New starts nothing; see Run.
func New(config Config) *Evidence {
	e := &Evidence{config: config}
	e.pullers = newPullers(e)
	return e
}

// InvalidError names the field of a request that cannot be carried out.
type InvalidError struct{ Field, Message string }

func (e *InvalidError) Error() string { return e.Message }

func invalid(field, format string, arguments ...any) error {
	return &InvalidError{Field: field, Message: fmt.Sprintf(format, arguments...)}
}

func (e *Evidence) account(name events.AccountName) (Account, error) {
	account, ok := e.config.Accounts[name]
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
func (e *Evidence) update(ctx context.Context, entity events.EntityID, actor events.Actor, decide func(last events.Record) []events.Event) (events.Record, error) {
	// Each lost race is another writer's progress, and an entity has few writers.
	const maxRaces = 32
	for range maxRaces {
		last, found, err := e.config.Log.Latest(ctx, entity)
		if err != nil {
			return events.Record{}, err
		}
		var tip streams.Tip
		if found {
			tip = last.Tip()
		}
		happened := decide(last.Record)
		if len(happened) == 0 {
			return last.Record, nil
		}
		if record, err := e.append(ctx, tip, entity, actor, happened...); !errors.Is(err, streams.ErrConflict) {
			return record, err
		}
	}
	return events.Record{}, streams.ErrOverloaded
}

func (e *Evidence) append(ctx context.Context, tip streams.Tip, entity events.EntityID, actor events.Actor, happened ...events.Event) (events.Record, error) {
	write, err := tip.Next(events.Record{ID: uuid.NewString(), Entity: entity, Time: e.config.Now().UTC(), Actor: actor, Events: happened})
	if err == nil {
		_, err = e.config.Log.Append(ctx, write)
	}
	return write.Record, err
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
