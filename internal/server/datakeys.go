package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// tendDataKeys does so once before the ledger serves, and then for as long as it does.
func (s *Server) tendDataKeys(ctx context.Context) error {
	var told ledger.DataKeys
	tend := func(ctx context.Context) error {
		err := s.engine.TendDataKeys(ctx)
		keys := s.engine.DataKeys()
		if keys.Mended > told.Mended {
			s.options.Logger.Error("the store had lost data keys, and this ledger has put them back; check the disk", "keys", keys.Mended-told.Mended)
		}
		if len(keys.Missing) > len(told.Missing) {
			s.options.Logger.Error("data keys are lost, so the personal data of their days can be neither shown nor sent; "+
				"put them back with `ledger restore --keys DIR`", "keys", keys.Missing)
		}
		told = keys
		return err
	}
	if err := tend(ctx); err != nil {
		return fmt.Errorf("data keys: %w", err)
	}
	loop := s.health.Loop("data keys")
	s.engine.Go(func(ctx context.Context) error {
		ticker := time.NewTicker(ledger.TendDataKeysEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-ticker.C:
				loop.Report(tend(ctx))
			}
		}
	})
	return nil
}

// RestoreDataKeys puts back from a backup the data keys that the settings' store has lost, and counts them.
func RestoreDataKeys(ctx context.Context, options Options, dir string) (added int, err error) {
	backedUp, err := streams.BackedUpDataKeys(dir)
	if err != nil {
		return 0, err
	}
	options.Config.NATS.Listen = "127.0.0.1:0"
	s := &Server{options: options}
	defer func() { err = errors.Join(err, s.Stop(context.WithoutCancel(ctx))) }()
	if err := s.dial(); err != nil {
		return 0, err
	}
	log := s.openLog()
	defer log.Close()
	return ledger.New(ledger.Config{Log: log, Keys: streams.NewDataKeys(s.conn)}).RestoreDataKeys(ctx, backedUp)
}
