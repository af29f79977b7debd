package projector

import (
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/streams"
)

// signIn connects as a person to the projector's servers, with none of the
// projector's credentials but the certificate that TLS may ask for.
func signIn(own streams.Connection, conn *nats.Conn) func(user, password string) (*nats.Conn, error) {
	return func(user, password string) (*nats.Conn, error) {
		return streams.Connect(streams.Connection{
			// Unlike the configured URL, these carry no user.
			URL:  strings.Join(conn.Servers(), ","),
			User: user, Password: password, CAFile: own.CAFile, CertFile: own.CertFile, KeyFile: own.KeyFile,
		}, nats.Name("opledger console"), forPerson)
	}
}

// forPerson ends a session once NATS refuses its password, and keeps no request
// for later. A denied request is shown to the person, and so is not printed.
func forPerson(options *nats.Options) error {
	options.IgnoreAuthErrorAbort, options.ReconnectBufSize = false, -1
	options.AsyncErrorCB = func(*nats.Conn, *nats.Subscription, error) {}
	return nil
}
