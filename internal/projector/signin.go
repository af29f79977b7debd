package projector

import (
	"crypto/rand"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/streams"
)

var errCertificateSignsIn = errors.New("NATS takes the projector's certificate for a user, so it checks no password")

// signIn connects as a person to the projector's servers, with none of the
// projector's credentials but the certificate that TLS may ask for.
func signIn(own streams.Connection, conn *nats.Conn) func(user, password string) (*nats.Conn, error) {
	connect := func(user, password string) (*nats.Conn, error) {
		return streams.Connect(streams.Connection{
			// Unlike the configured URL, these carry no user.
			URL:  strings.Join(conn.Servers(), ","),
			User: user, Password: password, CAFile: own.CAFile, CertFile: own.CertFile, KeyFile: own.KeyFile,
		}, nats.Name("opledger console"), forPerson)
	}
	if own.CertFile == "" {
		return connect
	}
	return func(user, password string) (*nats.Conn, error) {
		if unchecked, err := connect(user, rand.Text()); err == nil {
			unchecked.Close()
			return nil, errCertificateSignsIn
		} else if !errors.Is(err, nats.ErrAuthorization) {
			return nil, err
		}
		return connect(user, password)
	}
}

// forPerson ends a session once NATS refuses its password, and keeps no request
// for later. A denied request is shown to the person, and so is not printed.
func forPerson(options *nats.Options) error {
	options.IgnoreAuthErrorAbort, options.ReconnectBufSize = false, -1
	options.AsyncErrorCB = func(*nats.Conn, *nats.Subscription, error) {}
	return nil
}
