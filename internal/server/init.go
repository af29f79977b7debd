package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// Replacement describes a store that was lost with no backup.
type Replacement struct {
	Store events.StoreID
	// Since is when the lost store began, or zero if that is not known.
	Since time.Time
}

// Init creates the settings' store: a new one or, given a replacement, one that has the lost
// store's keys and starts in recovery. An embedded server is run only for that, where no client will find it.
func Init(ctx context.Context, options Options, replacement *Replacement) (identity events.Identity, err error) {
	options.Config.NATS.Listen = privateListen
	s := newServer(options)
	defer func() { err = errors.Join(err, s.Stop(context.WithoutCancel(ctx))) }()
	origin, err := s.newOrigin(replacement)
	if err != nil {
		return identity, err
	}
	if err := s.openSettings(); err != nil {
		return identity, err
	}
	if err := s.dial(); err != nil {
		return identity, err
	}
	if err := errors.Join(s.checkServer(ctx, false), s.checkNoStore(ctx)); err != nil {
		return identity, err
	}
	if err := s.setUp(ctx); err != nil {
		return identity, err
	}
	return origin.Identity(), ledger.New(ledger.Config{Log: s.log, Clock: s.options.Clock}).Begin(ctx, origin)
}

func (s *Server) newOrigin(replacement *Replacement) (events.LedgerInitialized, error) {
	settings, now := &s.options.Config, s.options.Clock.Now().UTC()
	origin := events.LedgerInitialized{Namespace: settings.Namespace, Store: events.NewStoreID(), Format: events.Format}
	switch {
	case replacement == nil && settings.StoreID != "":
		return origin, errors.New("store_id: the settings name a store, so this is not a new ledger. Restore a backup or, if there is none, add --recover with that id")
	case replacement == nil:
		return origin, nil
	case replacement.Since.After(now):
		return origin, errors.New("the lost store cannot have begun in the future")
	}
	origin.Store = replacement.Store
	origin.Lost = &events.Loss{Cause: events.LossStore, From: replacement.Since.UTC(), To: now, Detail: "the store was lost with no backup"}
	return origin, settings.CheckIdentity(origin.Identity())
}

func (s *Server) checkNoStore(ctx context.Context) error {
	log := s.openLog()
	defer log.Close()
	switch origin, err := log.Origin(ctx); {
	case err == nil:
		return fmt.Errorf("there is a store at %s already, with the namespace %q and the id %s", s.storePlace(), origin.Namespace, origin.Store)
	case errors.Is(err, streams.ErrNoStore):
		return s.checkNoArchive(ctx)
	default:
		return err
	}
}
