package server

import (
	"context"
	"sync"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/reports"
)

func (s *Server) newReports() *reports.Service {
	accounts := make(map[events.AccountName]reports.Account, len(s.accounts))
	for name, account := range s.accounts {
		settings := account.Reports
		accounts[name] = reports.Account{
			Provider: account.Provider, Transport: s.engine.Reads(name), TimeZone: settings.TimeZone,
			SettleMargin: settings.SettleMargin, SettledElsewhere: settings.SettledElsewhere, PullInterval: settings.PullInterval,
		}
	}
	return reports.New(reports.Config{Log: s.log, Ledger: s.engine, Accounts: accounts, Now: s.options.Clock.Now, Logger: s.options.Logger, Health: s.health})
}

// pullOnSchedule runs until the server stops.
func (s *Server) pullOnSchedule(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var pulling sync.WaitGroup
	pulling.Go(func() { s.reports.Run(ctx) })
	pulling.Go(func() { s.reports.DownloadAnnounced(ctx, s.engine) })
	s.onStop(func(context.Context) error {
		cancel()
		pulling.Wait()
		return nil
	})
}

// Reports imports and pulls reports in process.
func (s *Server) Reports() *reports.Service { return s.reports }
