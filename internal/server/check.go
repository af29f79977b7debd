package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
)

// permissionsPatience bounds the questions to one account.
const permissionsPatience = 30 * time.Second

// CheckResult is one line of `ledger check`.
type CheckResult struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

type checkResults []CheckResult

// add notes the error, or else what was found, and reports whether the check passed.
func (r *checkResults) add(name, found string, err error) bool {
	if err != nil {
		found = err.Error()
	}
	*r = append(*r, CheckResult{Name: name, OK: err == nil, Detail: found})
	return err == nil
}

// Check runs a start's checks without starting, and tries out each key's permissions.
func Check(ctx context.Context, options Options) []CheckResult {
	var results checkResults
	s := newServer(options)
	defer func() { _ = s.Stop(context.WithoutCancel(ctx)) }() // Nothing was written.
	if err := s.openSettings(); !results.add("settings", fmt.Sprintf("accounts %v", slices.Sorted(maps.Keys(s.accounts))), err) && s.accounts == nil {
		return results
	}
	var store *streams.Log
	if err := s.dialToCheck(); err != nil {
		results.add("server", "", err)
	} else {
		results.add("server", "NATS "+s.conn.ConnectedServerVersion(), s.checkServer(ctx, true))
		log := s.openLog()
		defer log.Close()
		log.CountRecords()
		if store, err = s.checkStore(ctx, log); store != nil && err == nil {
			err = ledger.New(ledger.Config{Log: store, Accounts: s.accountNames()}).CheckOwnHistories(ctx)
		}
		if results.add("store", describeStore(ctx, store), err) && store != nil {
			results.add("data keys", "none is lost", ledger.New(ledger.Config{Log: store}).CheckDataKeys(ctx, streams.NewDataKeys(s.conn).Existing))
		}
		if err == nil {
			archived, err := s.checkArchive(ctx, store)
			results.add("archive", archived, errors.Join(err, s.checkArchivePlaces()))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.pinned)) {
		s.checkAccount(ctx, &results, name, store)
	}
	return results
}

func (s *Server) accountNames() map[events.AccountName]ledger.Account {
	names := map[events.AccountName]ledger.Account{}
	for name := range s.accounts {
		names[name] = ledger.Account{}
	}
	return names
}

// dialToCheck runs the embedded server where no client will find it or, if a ledger is running it, connects to that.
func (s *Server) dialToCheck() error {
	settings := &s.options.Config.NATS
	if !settings.Embedded() {
		return s.dial()
	}
	running, dir := *settings, settings.DataDir
	settings.Listen = privateListen
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if settings.DataDir, err = os.MkdirTemp("", "opledger-check-"); err != nil {
			return err
		}
		scratch := settings.DataDir
		s.onStop(func(context.Context) error { return os.RemoveAll(scratch) })
		defer func() { settings.DataDir = dir }()
	}
	err := s.dial()
	if !errors.Is(err, embedded.ErrInUse) {
		return err
	}
	if s.conn, err = streams.Connect(running.Connection()); err != nil {
		return fmt.Errorf("a ledger is running, so the check needs the user ledger: %w", err)
	}
	s.onStop(func(context.Context) error { s.conn.Close(); return nil })
	return nil
}

func describeStore(ctx context.Context, store *streams.Log) string {
	if store == nil {
		return "none yet; the first start creates one"
	}
	origin, _ := store.Origin(ctx) // It has just been read.
	return fmt.Sprintf("namespace %s, id %s", origin.Namespace, origin.Store)
}

func (s *Server) checkAccount(ctx context.Context, results *checkResults, name events.AccountName, store *streams.Log) {
	account := s.pinned[name]
	pin, err := account.Verify(ctx, store)
	if !results.add(string(name), pin.String(), err) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, permissionsPatience)
	defer cancel()
	transport := providers.NewHTTPTransport(1)
	defer transport.Close()
	for _, permission := range account.Provider.Permissions(ctx, transport) {
		if permission.Err != nil {
			permission.Err = fmt.Errorf("cannot %s: %w", permission.Name, permission.Err)
		}
		results.add(string(name), "may "+permission.Name, permission.Err)
	}
}
