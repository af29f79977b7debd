package httpapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

const (
	maxSessions = 256
	// signInRate paces guesses at a password, and what checking them costs NATS. It does not apply to a caller who has a session.
	signInRate    = 20
	signInTimeout = 5 * time.Second
)

var (
	errNotSignedIn = errors.New("give a NATS user and its password by Basic authentication, or a NATS bearer token")
	errBusySignIn  = &client.Error{Code: client.ErrOverloaded, Message: "too many callers are signing in"}
)

// SignIn connects to the ledger's NATS server as a user, with none of the ledger's own credentials.
// The user is empty where there are no users, and where an option gives a token.
type SignIn func(user, password string, options ...nats.Option) (*nats.Conn, error)

// credentials are a user and a password, or a bearer token, and the actor that they should turn out to be.
type credentials struct {
	user, password, token string
	actor                 events.Actor
}

func credentialsOf(r *http.Request) (credentials, error) {
	if user, password, ok := r.BasicAuth(); ok && user != "" && password != "" {
		return credentials{user: user, password: password, actor: events.Actor(user)}, nil
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if claims, err := jwt.DecodeUserClaims(token); err == nil {
			return credentials{token: token, actor: events.Actor(claims.Subject)}, nil
		}
	}
	return credentials{}, errNotSignedIn
}

// sessions keeps a session for each caller, by a digest of the credentials that opened it.
type sessions struct {
	Options
	pace    *rate.Limiter
	opening singleflight.Group

	mu     sync.Mutex
	open   map[string]*session
	closed bool
}

func newSessions(options Options) *sessions {
	return &sessions{Options: options, pace: rate.NewLimiter(signInRate, signInRate), open: map[string]*session{}}
}

// acquire returns the session of a request's caller, who must release it.
func (s *sessions) acquire(ctx context.Context, r *http.Request) (*session, error) {
	var key string
	if s.Authenticated {
		digest := sha256.Sum256([]byte(r.Header.Get("Authorization")))
		key = string(digest[:])
	}
	if found := s.hold(key); found != nil {
		return found, nil
	}
	who, err := credentialsOf(r)
	if !s.Authenticated {
		who = credentials{}
	} else if err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, errBusySignIn
	case result := <-s.opening.DoChan(key, func() (any, error) { return nil, s.signIn(key, who) }):
		if result.Err != nil {
			return nil, result.Err
		}
	}
	if found := s.hold(key); found != nil {
		return found, nil
	}
	return nil, errBusySignIn
}

func (s *sessions) hold(key string) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.open[key]
	if found == nil || found.conn.IsClosed() {
		delete(s.open, key)
		return nil
	}
	found.requests++
	return found
}

func (s *sessions) release(held *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held.requests--
}

func (s *sessions) signIn(key string, who credentials) error {
	ctx, cancel := context.WithTimeout(context.Background(), signInTimeout)
	defer cancel()
	if s.pace.Wait(ctx) != nil {
		return errBusySignIn
	}
	opened := &session{waiting: map[*question]struct{}{}}
	options := []nats.Option{nats.Name("opledger http"), nats.NoReconnect(), nats.ErrorHandler(opened.noteError)}
	if who.token != "" {
		options = append(options, nats.UserJWT(func() (string, error) { return who.token, nil }, func([]byte) ([]byte, error) { return nil, nil }))
	}
	var err error
	if opened.conn, err = s.SignIn(who.user, who.password, options...); errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) {
		return errNotSignedIn
	} else if err != nil {
		s.Logger.Warn("an HTTP caller could not be signed in to NATS", "error", err)
		return &client.Error{Code: client.ErrUnavailable, Message: "NATS cannot be reached"}
	}
	if err = s.confirm(opened, who); err == nil {
		err = s.keep(key, opened)
	}
	if err != nil {
		opened.conn.Close()
	}
	return err
}

// confirm holds that NATS went by the caller's credentials. A server that maps
// certificates to users would go by the ledger's certificate, whatever the password.
func (s *sessions) confirm(opened *session, who credentials) error {
	if !s.Authenticated {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), signInTimeout)
	defer cancel()
	actor, err := opened.actor(ctx)
	if err == nil && actor != who.actor {
		return errNotSignedIn
	}
	return err
}

// keep makes room by closing a session that is not in use.
func (s *sessions) keep(key string, opened *session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, each := range s.open {
		if len(s.open) >= maxSessions && each.requests == 0 {
			each.conn.Close()
			delete(s.open, other)
		}
	}
	if s.closed || len(s.open) >= maxSessions {
		return errBusySignIn
	}
	if had := s.open[key]; had != nil && !had.conn.IsClosed() {
		opened.conn.Close() // Another request signed in just before this one began to.
	} else {
		s.open[key] = opened
	}
	return nil
}

func (s *sessions) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, each := range s.open {
		each.conn.Close()
	}
}
