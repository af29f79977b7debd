// Package pins holds an account's settings to what the store has pinned its name to.
// Under another account's key a resend would charge again, and an empty report would prove nothing.
package pins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// providerPatience is how long a silent provider may delay a start.
const providerPatience = 5 * time.Second

// ErrMismatch marks settings that name another account than the store does.
var ErrMismatch = errors.New("the settings name another account than the store")

// Account is one account of the settings. It is safe for concurrent use.
type Account struct {
	Name     events.AccountName
	Provider providers.Provider
	// Verified is whether requests may be sent, as of the last Verify.
	Verified atomic.Bool
	// trouble is why the provider could not be asked, if it could not.
	trouble atomic.Pointer[events.Trouble]

	mu sync.Mutex
	// providerID is kept once known, since a key cannot move to another account.
	providerID string
	history    *history
}

// Verify compares the settings with the store's pin, and returns the pin that they are known to stand for.
// log is nil if there is no store yet. Any error but ErrMismatch may pass by itself.
func (a *Account) Verify(ctx context.Context, log *streams.Log) (events.Pin, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	contract := a.Provider.Contract()
	own := events.Pin{Provider: contract.Provider, Mode: contract.Mode}
	stored, err := a.readStore(ctx, log)
	if err != nil {
		return own, err
	}
	if err = a.compare(own, stored); err == nil {
		own.ProviderID, err = a.identify(ctx, stored)
	}
	if err == nil {
		err = a.compare(own, stored)
	}
	// Test accounts need no set-up, so one that was never identified is used meanwhile.
	lenient := own.Mode == events.ModeTest && stored.ProviderID == "" && !errors.Is(err, ErrMismatch)
	a.Verified.Store(err == nil || lenient)
	return own, err
}

// Unverified says why no request may be sent, as of the last Verify. It is empty while they may.
func (a *Account) Unverified() events.Trouble {
	if a.Verified.Load() {
		return events.Trouble{}
	}
	why := events.Trouble{Cause: events.CauseNoConnection, Detail: "the key is not yet known to be this account's; /readyz says why"}
	if met := a.trouble.Load(); met != nil && met.Cause != "" {
		why.Cause, why.Detail = met.Cause, cmp.Or(met.Detail, why.Detail)
	}
	return why
}

func (a *Account) readStore(ctx context.Context, log *streams.Log) (events.Pin, error) {
	if log == nil {
		a.history = &history{}
		return events.Pin{}, nil
	}
	stored, err := log.Pin(ctx, a.Name)
	damaged := errors.Is(err, streams.ErrDamaged)
	if damaged {
		stored, err = events.Pin{}, nil
	}
	if err == nil && stored.ProviderID == "" && (a.history == nil || damaged && !a.history.afterDamage) {
		a.history, err = readHistory(ctx, log, a.Name, a.Provider.Contract().Queryable, damaged)
	}
	return stored, err
}

func (a *Account) compare(own, stored events.Pin) error {
	if stored != (events.Pin{}) && stored.Contradicts(own) {
		return a.mismatch(stored.String(), own.String())
	}
	if scope := a.Provider.Contract().Scope; stored.ProviderID == "" && a.history.scope != "" && !providers.SameAccount(a.history.scope, scope) {
		return a.mismatch(a.history.scope, scope)
	}
	return nil
}

func (a *Account) mismatch(stored, own string) error {
	return fmt.Errorf("accounts.%[1]s: %[2]w: it has the %[3]s, and they give the %[4]s. Put the earlier settings back. "+
		"Give another account a name of its own, and real money a store of its own (ledger init); or have two operators run: ledger repin %[1]s",
		a.Name, ErrMismatch, stored, own)
}

func (a *Account) identify(ctx context.Context, stored events.Pin) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, providerPatience)
	defer cancel()
	wire := providers.NewHTTPTransport(1)
	defer wire.Close()
	transport := &providers.LastTrouble{Transport: wire, Provider: a.Provider}
	defer func() { a.trouble.Store(&transport.Trouble) }()
	if a.providerID == "" {
		if a.providerID, err = a.Provider.Identify(ctx, transport); err != nil {
			return "", fmt.Errorf("accounts.%s: ask the provider whose key this is: %w", a.Name, err)
		}
	}
	if stored.ProviderID == "" {
		if err := a.history.readPayment(ctx, a.Provider, transport); err != nil {
			return "", fmt.Errorf("accounts.%[1]s: %[2]w; if the key is right all the same, have two operators run: ledger repin %[1]s --id %[3]s", a.Name, err, a.providerID)
		}
	}
	return a.providerID, nil
}

// Admit fails unless another key of the account, in next, is one that the pin allows.
func (a *Account) Admit(ctx context.Context, log *streams.Log, next providers.Provider) error {
	_, err := (&Account{Name: a.Name, Provider: next}).Verify(ctx, log)
	return err
}

// KeyChanged makes the next Verify ask the provider again.
func (a *Account) KeyChanged() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.providerID = ""
}
