package providers

import (
	"context"
	"slices"
	"strings"

	"github.com/opledger/opledger/events"
)

// Inspector is the part of an adapter that looks at the account itself. It moves no money.
type Inspector interface {
	// Identify returns the provider's own id for the account.
	Identify(ctx context.Context, transport Transport) (string, error)
	// Permissions tries out what the ledger needs the account's key to be allowed.
	Permissions(ctx context.Context, transport Transport) []Permission
	// Ping returns a cheap request that changes nothing, and that a working account answers.
	Ping() Outgoing
	// Recognizes reports whether a 4xx is the provider's own, and not that of a proxy or a wrong address.
	Recognizes(refusal Reply) bool
}

// Permission is one thing that a key must be allowed. Err is nil if it is.
type Permission struct {
	Name string
	Err  error
}

// ModeOf returns the mode of an account that is live, or is not.
func ModeOf(live bool) events.Mode {
	if live {
		return events.ModeLive
	}
	return events.ModeTest
}

// SameAccount reports whether two contracts' scopes differ in nothing but the host, as they do behind a new proxy.
func SameAccount(scope, other string) bool {
	const host = 2
	withoutHost := func(scope string) []string {
		parts := strings.Split(scope, "/")
		return slices.Delete(parts, min(host, len(parts)), min(host+1, len(parts)))
	}
	return slices.Equal(withoutHost(scope), withoutHost(other))
}
