package projector

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
)

// writeCertificate makes one file that serves as authority, certificate and key.
func writeCertificate(t *testing.T, name string) string {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "all.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(file, both, 0o600))
	return file
}

func TestTheProjectorsCertificateSignsNobodyIn(t *testing.T) {
	t.Parallel()
	// With verify_and_map the certificate alone signs the projector in.
	for mode, password := range map[string]string{"verify": "right", "verify_and_map": ""} {
		certificate, conf := writeCertificate(t, "projector"), filepath.Join(t.TempDir(), "nats.conf")
		require.NoError(t, os.WriteFile(conf, fmt.Appendf(nil, `
			tls {cert_file: %[1]q, key_file: %[1]q, ca_file: %[1]q, %s: true, timeout: 30}
			authorization {timeout: 30, users: [{user: ledger, password: other}, {user: projector, password: %q}]}`, certificate, mode, password), 0o600))
		server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), ConfigFile: conf})
		require.NoError(t, err)
		t.Cleanup(server.Close)
		own := streams.Connection{URL: server.URL(), User: "projector", Password: password, CAFile: certificate, CertFile: certificate, KeyFile: certificate}
		conn, err := streams.Connect(own)
		require.NoError(t, err)
		t.Cleanup(conn.Close)

		_, err = signIn(own, conn)("projector", "wrong")
		require.ErrorIs(t, err, nats.ErrAuthorization, mode)
		if password != "" {
			person, err := signIn(own, conn)("ledger", "other")
			require.NoError(t, err)
			person.Close()
		}
	}
}
