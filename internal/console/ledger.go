package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/client"
)

const (
	// askTimeout is how long a page waits for the ledger before it makes do with the views.
	askTimeout = 5 * time.Second
	// actTimeout leaves room for a refresh to wait for its provider, and for a long list to be closed.
	actTimeout = time.Minute
)

var errNotConnected = &problemError{http.StatusServiceUnavailable, "The ledger cannot be reached.", "Nothing was done. Try again shortly."}

// ledger returns the API as the session's person. It refuses while NATS is
// away, as a request would be queued and could run long after it seemed to fail.
func (s *session) ledger() (*client.Client, error) {
	if !s.conn.IsConnected() {
		return nil, errNotConnected
	}
	return client.New(s.conn), nil
}

// ask reads from the ledger as the signed-in person.
func (v *visit) ask(read func(context.Context, *client.Client) error) error {
	ledger, err := v.session.ledger()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(v.ctx(), askTimeout)
	defer cancel()
	return read(ctx, ledger)
}

// vouch checks that the ledger sees the user behind a connection.
func vouch(ctx context.Context, conn *nats.Conn, user string) *problemError {
	var caller struct {
		Actor         string `json:"actor"`
		Authenticated bool   `json:"authenticated"`
	}
	err := client.New(conn).Call(ctx, "whoami", struct{}{}, &caller)
	switch {
	case err != nil && !errors.Is(err, client.ErrForbidden):
		return errNoLoginCheck
	case !caller.Authenticated || caller.Actor != user:
		return errNoRole
	}
	return nil
}

// refusal puts the ledger's answer to an action in words.
func refusal(err error, s *session, action string) *problemError {
	if problem, ok := errors.AsType[*problemError](err); ok {
		return problem
	}
	refused, ok := errors.AsType[*client.Error](err)
	switch {
	case !ok || refused.Temporary():
		return &problemError{
			http.StatusServiceUnavailable, "The ledger did not complete that.",
			"It may still have been recorded, so look at this page again before you repeat it.",
		}
	case refused.Code == client.ErrForbidden && refused.Field == "":
		role := "the operator role"
		if action == "refresh" {
			role = "the support or operator role"
		}
		return &problemError{http.StatusForbidden, "Your role may not " + action + ".", "That takes " + role + ", which " + s.name() + " lacks. Nothing was done."}
	}
	status := http.StatusUnprocessableEntity
	if refused.Code == client.ErrForbidden {
		status = http.StatusForbidden
	}
	return &problemError{status, "The ledger refused to " + action + ".", sentence(plain(refused.Message))}
}

func (s *session) name() string { return cmp.Or(s.user, "the projector's user") }
