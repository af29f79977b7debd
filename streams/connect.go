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
	hosts, urlUser, err := parseServers(address)
	if err != nil {
		return nil, err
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
	if user := cmp.Or(urlUser, c.User); isName(user) {
		options = append(options, nats.CustomInboxPrefix(inboxPrefix(user)))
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
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", strings.Join(hosts, ", "), err)
	}
	return nc, nil
}

// parseServers returns what may be shown of a list of URLs, which can hold secrets.
func parseServers(list string) (hosts []string, user string, err error) {
	for address := range strings.SplitSeq(list, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		parsed, err := url.Parse(address)
		if err != nil || strings.Count(list, "@") > 0 && parsed.User == nil {
			return nil, "", errors.New("the NATS URL is not valid; give a user and password as settings of their own")
		}
		hosts = append(hosts, parsed.Host)
		// A name without a password is a token.
		if _, ok := parsed.User.Password(); ok {
			user = parsed.User.Username()
		}
	}
	return hosts, user, nil
}

func inboxPrefix(user string) string { return nats.InboxPrefix + user }
