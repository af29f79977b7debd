package server

import (
	"context"
	"sync"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/reports"
)

func (s *Server) newEvidence() *reports.Evidence {
	accounts := make(map[events.AccountName]reports.Account, len(s.accounts))
	for name, account := range s.accounts {
		account.Evidence.Transport = s.engine.Reads(name)
		accounts[name] = account.Evidence
	}
	return reports.New(reports.Config{Log: s.log, Ledger: s.engine, Accounts: accounts, Now: s.options.Clock.Now, Logger: s.options.Logger})
}

// pullOnSchedule runs until the server stops.
func (s *Server) pullOnSchedule(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var pulling sync.WaitGroup
	pulling.Go(func() { s.evidence.Run(ctx) })
	pulling.Go(func() { reports.DownloadAnnounced(ctx, s.engine, s.options.Logger, s.evidence.Download) })
	s.onStop(func(context.Context) error {
		cancel()
		pulling.Wait()
		return nil
	})
}

// Evidence imports and pulls reports in process.
func (s *Server) Evidence() *reports.Evidence { return s.evidence }
