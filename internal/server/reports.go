package server

import (
	"context"
	"sync"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers"
)

// newEvidence reaches the engine through the server, because each needs the other.
func (s *Server) newEvidence() *reports.Evidence {
	accounts := make(map[events.AccountName]reports.Account, len(s.accounts))
	for name, account := range s.accounts {
		account.Evidence.Transport = accountReads{s, name}
		accounts[name] = account.Evidence
	}
	return reports.New(reports.Config{
		Log: s.log, Accounts: accounts, Now: s.options.Clock.Now, Logger: s.options.Logger,
		Witness: func(ctx context.Context, account events.AccountName, receipt events.Receipt) error {
			return s.engine.Witness(ctx, account, receipt)
		},
		Watched: func(id events.OperationID) bool { return s.engine.Watched(id) },
	})
}

// accountReads shares an account's rate with its payments.
type accountReads struct {
	server  *Server
	account events.AccountName
}

func (r accountReads) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	return r.server.engine.Reads(r.account).Send(ctx, request)
}

// pullOnSchedule runs until the server stops.
func (s *Server) pullOnSchedule(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var pulling sync.WaitGroup
	pulling.Go(func() { s.evidence.Run(ctx) })
	s.onStop(func(context.Context) error {
		cancel()
		pulling.Wait()
		return nil
	})
}

// Evidence imports and pulls reports in process.
func (s *Server) Evidence() *reports.Evidence { return s.evidence }
