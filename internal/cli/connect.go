package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/streams"
)

const connectPause = 100 * time.Millisecond

// Connect connects to a running ledger, and refuses one that is not the settings' own.
func (a *App) Connect(ctx context.Context) (*nats.Conn, error) {
	return a.connect(ctx, a.checkLedger)
}

// ConnectToStore is Connect for a command that reads the store itself, and so needs no ledger running.
func (a *App) ConnectToStore(ctx context.Context) (*nats.Conn, error) {
	return a.connect(ctx, CheckStore)
}

// ConnectToMend is ConnectToStore for a command that mends damage.
func (a *App) ConnectToMend(ctx context.Context) (*nats.Conn, error) {
	return a.connect(ctx, CheckStoreToMend)
}

// CheckStoreToMend is CheckStore, but passes a store whose first record is damaged and so cannot say whose it is.
func CheckStoreToMend(ctx context.Context, settings *config.Config, conn *nats.Conn) error {
	if err := CheckStore(ctx, settings, conn); !errors.Is(err, streams.ErrDamaged) {
		return err
	}
	return nil
}

type connectionCheck func(context.Context, *config.Config, *nats.Conn) error

func (a *App) connect(ctx context.Context, check connectionCheck) (*nats.Conn, error) {
	settings, err := a.Config()
	if err != nil {
		return nil, err
	}
	if err := settings.NeedConnection(); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(a.connectWait); ; {
		conn, err := connectOnce(ctx, &settings, check)
		if !notUpYet(err) || time.Now().After(deadline) {
			return conn, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(connectPause):
		}
	}
}

func connectOnce(ctx context.Context, settings *config.Config, check connectionCheck) (*nats.Conn, error) {
	// The client turns a denied request into an error, so the library need not print it.
	conn, err := streams.Connect(settings.NATS.Connection(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return nil, err
	}
	if err := check(ctx, settings, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func notUpYet(err error) bool {
	_, unreachable := errors.AsType[*net.OpError](err)
	return unreachable || errors.Is(err, nats.ErrNoServers) || errors.Is(err, client.ErrUnavailable) || errors.Is(err, streams.ErrNoStore)
}

func (a *App) checkLedger(ctx context.Context, settings *config.Config, conn *nats.Conn) error {
	ledger, err := client.New(conn).Ledger(ctx)
	if err != nil {
		return err
	}
	if ledger.Namespace == "" {
		return fmt.Errorf("the ledger at %s is of the first release: use that release's command, or upgrade it as docs/upgrading.md says", conn.ConnectedAddr())
	}
	// The wrong folder, or a variable left in the shell, must not be enough to reach real money.
	if a.noSettings && a.url == "" && slices.Contains(slices.Collect(maps.Values(ledger.Accounts)), events.ModeLive) {
		return fmt.Errorf("there is no %s here, and the ledger %s at %[3]s is live; if you do mean it, give --config, or --nats %[3]s",
			defaultConfig, ledger.Namespace, conn.ConnectedAddr())
	}
	return compare(settings, conn, ledger.Identity(), ledger.Accounts)
}

// CheckStore fails unless the store on a connection is the settings' own. Where there is none, the error is streams.ErrNoStore.
func CheckStore(ctx context.Context, settings *config.Config, conn *nats.Conn) error {
	log, closeLog, err := settings.OpenLog(conn)
	if err != nil {
		return err
	}
	defer closeLog()
	origin, err := log.Origin(ctx)
	if err != nil {
		return err
	}
	modes := map[events.AccountName]events.Mode{}
	for name := range settings.Accounts {
		// A damaged pin must not stand in the way of a backup or an export.
		pin, err := log.Pin(ctx, name)
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return err
		}
		modes[name] = pin.Mode
	}
	return compare(settings, conn, origin.Identity(), modes)
}

func compare(settings *config.Config, conn *nats.Conn, store events.Identity, modes map[events.AccountName]events.Mode) error {
	err := settings.CheckIdentity(store)
	for name, mode := range modes {
		err = errors.Join(err, settings.CheckMode(name, mode))
	}
	if err != nil {
		return fmt.Errorf("the ledger at %s is not the one of these settings: %w", conn.ConnectedAddr(), err)
	}
	return nil
}
