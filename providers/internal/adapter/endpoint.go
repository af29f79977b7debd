// Package adapter holds what every provider's adapter needs: addresses, callers'
// parameters, exponents, and care with text that comes from outside.
package adapter

import (
	"errors"
	"net/url"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// A simulated provider on this machine has no limits of its own.
const (
	loopbackRate        = 10_000
	loopbackConcurrency = 256
)

// Endpoint is a checked base URL.
type Endpoint struct {
	// Origin is the scheme, host and port. Path has no trailing slash.
	Origin, Path string
	// Host is in lower case, without the default port. Every loopback address
	// is "loopback", so that a sandbox may move to another port.
	Host     string
	Loopback bool
}

// ParseEndpoint checks a base URL. Its errors never repeat it: it may hold a password.
func ParseEndpoint(address string) (Endpoint, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return Endpoint{}, errors.New("must be a URL that starts with https://")
	}
	if parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return Endpoint{}, errors.New("must have no user, password, query or fragment")
	}
	endpoint := Endpoint{
		Origin: parsed.Scheme + "://" + parsed.Host,
		Path:   strings.TrimRight(parsed.EscapedPath(), "/"),
		Host:   strings.TrimSuffix(strings.ToLower(parsed.Host), ":443"),
	}
	if providers.IsLoopback(parsed.Host) {
		endpoint.Host, endpoint.Loopback = "loopback", true
	} else if parsed.Scheme == "http" {
		return Endpoint{}, errors.New("plain HTTP is allowed on loopback only; use https://")
	}
	return endpoint, nil
}

// Complete gives a contract its scope, and lifts the limits of a test account on loopback. The scope has
// the mode that the key or the address shows, so that declaring a proxy live leaves open operations their keys.
func (e Endpoint) Complete(contract providers.Contract, looksLive bool) providers.Contract {
	contract.Scope = contract.Provider + "/" + string(providers.ModeOf(looksLive)) + "/" + e.Host
	if e.Loopback && contract.Mode == events.ModeTest {
		contract.Rate, contract.Concurrency = loopbackRate, loopbackConcurrency
	}
	return contract
}

// Credential returns a key without the white space that a file or a paste
// leaves around it, and checks that a header can carry it.
func Credential(key string) (string, error) {
	key = strings.TrimSpace(key)
	if key == "" {
		return "", errors.New("is required")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("has a space, a line break or a character outside ASCII")
	}
	return key, nil
}

// CheckReturnURL accepts no URL, or an absolute one of any scheme, since apps have their own.
func CheckReturnURL(address string) error {
	const lengthMax = 2048
	if address == "" {
		return nil
	}
	if parsed, err := url.Parse(address); err != nil || !parsed.IsAbs() || len(address) > lengthMax {
		return Refuse("return_url", "must be an absolute URL of at most 2048 bytes")
	}
	return nil
}

// Refuse returns a *providers.FieldError.
func Refuse(field, message string) error {
	return &providers.FieldError{Field: field, Message: message}
}
