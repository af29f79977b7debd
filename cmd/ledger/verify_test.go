package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestExportAndVerify(t *testing.T) {
	t.Parallel()
	r, dir := ledgertest.New(t), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	run := func(args ...string) (string, error) {
		var out bytes.Buffer
		root := rootCommand(&cli.App{})
		root.SetArgs(args)
		root.SetOut(&out)
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	privateDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	publicDER, err := x509.MarshalPKIXPublicKey(public)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(at("private.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: privateDER}), 0o600))
	require.NoError(t, os.WriteFile(at("public.pem"), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicDER}), 0o600))
	require.NoError(t, os.WriteFile(at("ledger.toml"), []byte("[audit]\nsigning_key_file = 'private.pem'\n"), 0o600))

	r.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "A"))
	out, err := run("export", "--out", at("first"), "--nats", r.Server.NATSURL())
	require.NoError(t, err)
	assert.Contains(t, out, "none: the settings have no")
	r.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "B"))
	out, err = run("export", "--out", at("second"), "--nats", r.Server.NATSURL(), "--config", at("ledger.toml"))
	require.NoError(t, err)
	assert.Contains(t, out, "84.00 captured")
	r.Stop()

	out, err = run("verify", at("second"), "--key", at("public.pem"), "--extends", at("first/manifest.json"))
	require.NoError(t, err)
	assert.Regexp(t, `(?s)Signature +valid.*Extends.*Verified`, out)
	out, err = run("verify", at("second"))
	require.NoError(t, err)
	assert.Contains(t, out, "NOT checked")
	out, err = run("verify", at("first"), "--extends", at("second"), "--json")
	require.ErrorContains(t, err, "NOT verified")
	assert.Contains(t, out, `"kind": "extends"`)
	_, err = run("verify", at("second"), "--key", "")
	require.ErrorContains(t, err, "need a file's name")
}
