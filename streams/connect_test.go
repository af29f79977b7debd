package streams

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

func TestConnectKeepsSecretsOutOfErrors(t *testing.T) {
	t.Parallel()
	s := start(t, embedded.Options{ConfigFile: "../nats.conf"})
	host := strings.TrimPrefix(s.server.URL(), "nats://")
	for _, c := range []Connection{
		{URL: host, User: "service", Password: "hush"},
		{URL: "nats://service:hush@" + host},
		{URL: "nats://service:hush%zz@" + host},
		{URL: "nats://hush@" + host},
		{URL: "nats://service:hush,hush@" + host},
	} {
		_, err := Connect(c)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hush")
	}
	nc := connect(t, Connection{URL: "nats://service:" + password("service") + "@" + host})
	assert.True(t, strings.HasPrefix(nc.NewInbox(), "_INBOX.service."))
}

func TestTLSWithClientCertificates(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	cert := writeFile(t, t.TempDir(), "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	key := writeFile(t, t.TempDir(), "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})))
	s := start(t, embedded.Options{ConfigFile: writeConfig(t,
		fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 30}", cert, key))}).setUp(t)
	extend(t, s.Log, Tip{}, entity(1))

	auditor := Connection{URL: s.server.URL(), User: "auditor", Password: password("auditor")}
	_, err = Connect(auditor)
	require.Error(t, err, "the server's certificate is not trusted")
	auditor.CAFile = cert
	_, err = Connect(auditor)
	require.Error(t, err, "the client has no certificate")
	auditor.CertFile, auditor.KeyFile = cert, key
	assert.Len(t, readAll(t, open(t, connect(t, auditor))), 1)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACredentialsFileSignsIn(t *testing.T) {
	t.Parallel()
	operator, user := must(nkeys.CreateOperator()), must(nkeys.CreateUser())
	account, system := must(nkeys.CreateAccount()), must(nkeys.CreateAccount())
	claims := jwt.NewAccountClaims(must(account.PublicKey()))
	claims.Limits.DiskStorage = jwt.NoLimit
	config := must(server.ProcessConfigFile(writeFile(t, t.TempDir(), "operator.conf", fmt.Sprintf(`
		listen: "127.0.0.1:-1", jetstream {store_dir: %q}
		operator: %q, system_account: %q, resolver: MEMORY, resolver_preload: {%[3]q: %q, %q: %q}`,
		t.TempDir(), must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		must(system.PublicKey()), must(jwt.NewAccountClaims(must(system.PublicKey())).Encode(operator)),
		claims.Subject, must(claims.Encode(operator))))))
	config.NoSigs = true
	external := must(server.NewServer(config))
	external.Start()
	t.Cleanup(func() { external.Shutdown(); external.WaitForShutdown() })
	require.True(t, external.ReadyForConnections(patience))

	_, err := Connect(Connection{URL: external.ClientURL()})
	require.ErrorIs(t, err, nats.ErrAuthorization)
	require.ErrorContains(t, err, "sign in with --user")
	credentials := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))
	nc := connect(t, Connection{URL: external.ClientURL(), CredentialsFile: writeFile(t, t.TempDir(), "ledger.creds", string(credentials))})
	require.NoError(t, Setup(t.Context(), nc, 1))
	assert.Equal(t, Sequence(1), extend(t, open(t, nc), Tip{}, entity(1)).Sequence)
}
