package config

import (
	"cmp"
	"net"
	"slices"

	"github.com/opledger/opledger/streams"
)

// Embedded reports whether the ledger runs its own NATS server.
func (n NATS) Embedded() bool { return n.URL == "" }

// Connection returns how to reach the configured server from another process.
func (n NATS) Connection() streams.Connection {
	address := n.Listen
	if host, port, err := net.SplitHostPort(n.Listen); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	return streams.Connection{
		URL: cmp.Or(n.URL, "nats://"+address), User: n.User, Password: n.Password,
		CredentialsFile: n.CredentialsFile, CAFile: n.CAFile, CertFile: n.CertFile, KeyFile: n.KeyFile,
	}
}

// SignInAs replaces the file's credentials with a person's own.
func (c *Config) SignInAs(user, password, credentialsFile string) {
	c.NATS.User, c.NATS.Password, c.NATS.CredentialsFile = user, password, credentialsFile
	c.unresolved = slices.DeleteFunc(slices.Clone(c.unresolved), func(v unresolved) bool {
		return v.key == "nats.user" || v.key == "nats.password" || v.key == "nats.credentials_file"
	})
}

// NeedConnection fails if the way to NATS depends on a variable or file that could not be read.
func (c *Config) NeedConnection() error {
	return c.Need("nats.listen", "nats.url", "nats.user", "nats.password", "nats.credentials_file", "nats.ca_file", "nats.cert_file", "nats.key_file")
}
