package server

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/pins"
	"github.com/opledger/opledger/streams"
)

// A pin is read again after these times: soon while the account is held up, and otherwise to notice a new pin.
const (
	verifyHeld     = time.Second
	verifyVerified = 10 * time.Second
)

type pinnedAccount struct {
	pins.Account
	// apiKey is the one in use.
	apiKey string
	// atStart and startErr are what the start's Verify returned.
	atStart  events.Pin
	startErr error
}

func newPinnedAccounts(accounts map[events.AccountName]config.OpenAccount) map[events.AccountName]*pinnedAccount {
	pinned := make(map[events.AccountName]*pinnedAccount, len(accounts))
	for name, account := range accounts {
		pinned[name] = &pinnedAccount{Account: pins.Account{Name: name, Provider: account.Provider}, apiKey: account.Settings.APIKey}
	}
	return pinned
}

// verifyAccounts refuses settings that contradict a pin. A provider that does not answer holds up its account only.
func (s *Server) verifyAccounts(ctx context.Context, store *streams.Log) error {
	var group errgroup.Group
	for _, account := range s.pinned {
		group.Go(func() error {
			if account.atStart, account.startErr = account.Verify(ctx, store); errors.Is(account.startErr, pins.ErrMismatch) {
				return account.startErr
			}
			return nil
		})
	}
	return group.Wait()
}

// pinAccounts records what the start found out, and goes on verifying.
func (s *Server) pinAccounts(ctx context.Context) error {
	for name, account := range s.pinned {
		// On any other error, such as a full disk, keepVerifying tries again.
		if err := s.engine.Pin(ctx, name, account.atStart); errors.Is(err, ledger.ErrPinned) {
			return err
		}
		s.engine.Go(func(ctx context.Context) error { return s.keepVerifying(ctx, account) })
	}
	return nil
}

func (s *Server) keepVerifying(ctx context.Context, account *pinnedAccount) error {
	loop := s.health.RemoteLoop("verify " + string(account.Name))
	for err, wait := account.startErr, verifyHeld; ctx.Err() == nil; wait = verifyVerified {
		loop.Report(err)
		if !account.Verified.Load() {
			wait = verifyHeld
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
			var pin events.Pin
			if pin, err = account.Verify(ctx, s.log); err == nil {
				err = s.pin(ctx, account.Name, pin)
			}
		}
	}
	return nil
}

// pin records a verified pin. It replaces a damaged one, in whose place Verify has held the settings to the account's history.
func (s *Server) pin(ctx context.Context, account events.AccountName, pin events.Pin) error {
	if err := s.engine.Pin(ctx, account, pin); !errors.Is(err, streams.ErrDamaged) {
		return err
	}
	s.options.Logger.Error("an account's pin is damaged, so it is pinned anew", "account", account, "pin", pin.String())
	write, err := streams.Tip{}.Next(events.Record{
		ID: rand.Text(), Entity: events.PinID(account), Time: s.engine.Now(), Actor: events.ActorLedger,
		Events: []events.Event{events.AccountPinned{Account: account, Pin: pin}},
	})
	if err != nil {
		return err
	}
	return s.log.Reinstate(ctx, write)
}
