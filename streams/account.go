package streams

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/nats-io/nats.go"
)

// AdmitsAnyone reports whether a connection's server lets a client in without credentials. It tries,
// because a server with a no_auth_user still says that it requires them.
func AdmitsAnyone(nc *nats.Conn, caFile string) bool {
	address, _ := url.Parse(nc.ConnectedUrl()) // The connection was made to it.
	address.User = nil
	anonymous, err := Connect(Connection{URL: address.String(), CAFile: caFile})
	if err == nil {
		anonymous.Close()
	}
	return err == nil
}

// AccountShared reports whether the ledger's user shows a server that is not laid out as nats.conf is:
// the user is in the account that all users share by default, or may publish anything.
func AccountShared(ctx context.Context, nc *nats.Conn) (bool, error) {
	const subject, defaultAccount = "$SYS.REQ.USER.INFO", "$G"
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var reply struct {
		Data struct {
			Account     string `json:"account"`
			Permissions struct {
				Publish struct {
					Allow []string `json:"allow"`
				} `json:"publish"`
			} `json:"permissions"`
		} `json:"data"`
	}
	msg, err := nc.RequestWithContext(ctx, subject, nil)
	if err == nil {
		err = json.Unmarshal(msg.Data, &reply)
	}
	if err != nil {
		return false, fmt.Errorf("ask NATS about the ledger's user, which nats.conf must allow to publish to %s: %w", subject, err)
	}
	return reply.Data.Account == defaultAccount || len(reply.Data.Permissions.Publish.Allow) == 0, nil
}
