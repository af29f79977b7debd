package streams

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Connection says where NATS is and how to sign in. URL may list several servers, with commas.
type Connection struct {
	URL, User, Password       string
	CredentialsFile           string
	CAFile, CertFile, KeyFile string
}

// Connect fails if no server answers now, and afterwards reconnects for ever.
// Replies arrive under _INBOX.<user>, where nats.conf lets only that user listen.
func Connect(c Connection, extra ...nats.Option) (*nats.Conn, error) {
	address := cmp.Or(c.URL, nats.DefaultURL)
	// A comma in a password would have nats.go take its first part for a host.
	if secrets := strings.Count(address, "@"); secrets > 0 && secrets != strings.Count(address, ",")+1 {
		return nil, errBadURL
	}
	options := []nats.Option{
		nats.Name("opledger"), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond), nats.Timeout(requestTimeout),
		// A frozen server is left within seconds, not the default's minutes.
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3),
	}
	if c.User != "" {
		options = append(options, nats.UserInfo(c.User, c.Password))
	}
	if c.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.CredentialsFile))
	}
	if c.CAFile != "" {
		options = append(options, nats.RootCAs(c.CAFile))
	}
	if c.CertFile != "" || c.KeyFile != "" {
		options = append(options, nats.ClientCert(c.CertFile, c.KeyFile))
	}
	nc, err := nats.Connect(address, append(options, extra...)...)
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		return nil, errBadURL
	} else if err != nil {
		if errors.Is(err, nats.ErrAuthorization) {
			err = fmt.Errorf("%w; sign in with --user and $NATS_PASSWORD, or with nats.user and nats.password in the settings", err)
		}
		return nil, fmt.Errorf("connect to NATS at %s: %w", address[strings.LastIndex(address, "@")+1:], err)
	}
	if user := userOf(nc); isName(user) {
		nc.Opts.InboxPrefix = nats.InboxPrefix + user
	}
	return nc, nil
}

// errBadURL does not repeat the URL, which can hold a secret.
var errBadURL = errors.New("the NATS URL is not valid; give a user and password as settings of their own")

// userOf returns the name under which a connection signed in, if it has one.
func userOf(nc *nats.Conn) string {
	// A name without a password is a token.
	if address, err := url.Parse(nc.ConnectedUrl()); err == nil {
		if _, ok := address.User.Password(); ok {
			return address.User.Username()
		}
	}
	return nc.Opts.User
}
