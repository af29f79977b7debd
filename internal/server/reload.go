package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers"
)

// Reload takes the keys and secrets of new settings into use: all of them or, on an error, none.
// Every other setting stays as it was at the start. Call it from one goroutine.
func (s *Server) Reload(ctx context.Context, settings config.Config) error {
	next, err := settings.OpenAccounts()
	if err != nil {
		return err
	}
	if err := settings.CheckIdentity(s.Identity()); err != nil {
		return err
	}
	if !slices.Equal(slices.Sorted(maps.Keys(next)), slices.Sorted(maps.Keys(s.accounts))) {
		return errors.New("accounts: adding or removing one takes a restart")
	}
	endpoints, err := s.nextEndpoints(settings)
	if err != nil {
		return err
	}
	for name, account := range next {
		if err := s.admitKey(ctx, name, account); err != nil {
			return err
		}
	}
	for name, endpoint := range endpoints {
		s.pushers[name].SetEndpoint(endpoint)
	}
	for name, account := range next {
		pinned := s.pinned[name]
		if err := pinned.Provider.SetSecrets(account.Settings); err != nil {
			return err // The same settings have just built an adapter, so this cannot happen.
		}
		if pinned.apiKey != account.Settings.APIKey {
			pinned.apiKey = account.Settings.APIKey
			pinned.KeyChanged()
		}
	}
	return nil
}

// admitKey fails unless an account's new key works, and is one of the account that the store has pinned.
func (s *Server) admitKey(ctx context.Context, name events.AccountName, next config.OpenAccount) error {
	pinned := s.pinned[name]
	was, is := s.accounts[name], next.Provider.Contract()
	if contract := was.Provider.Contract(); contract.Scope != is.Scope || contract.Mode != is.Mode || was.Settings.BaseURL != next.Settings.BaseURL {
		return fmt.Errorf("accounts.%s: another provider, mode, address or merchant account takes a restart", name)
	}
	if pinned.apiKey == next.Settings.APIKey {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, permissionsPatience)
	defer cancel()
	transport := providers.NewHTTPTransport(1)
	defer transport.Close()
	if reply := transport.Send(ctx, next.Provider.Ping()); reply.Failure != "" {
		return fmt.Errorf("accounts.%s.api_key: the new key could not be tried: %s", name, reply.Failure)
	} else if reply.Status != http.StatusOK {
		return fmt.Errorf("accounts.%s.api_key: the provider answers the new key with status %d", name, reply.Status)
	}
	return pinned.Admit(ctx, s.log, next.Provider)
}
