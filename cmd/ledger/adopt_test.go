package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestAdoptOneAndAList(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	adopt := func(args ...string) (string, error) {
		var out bytes.Buffer
		root := rootCommand(&cli.App{})
		root.SetArgs(append([]string{"adopt", "--nats", r.Server.NATSURL(), "--account", "adyen-main"}, args...))
		root.SetOut(&out)
		root.SetErr(t.Output())
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	old := func() string {
		reference, err := r.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, Amount: 4200, Currency: "EUR"})
		require.NoError(t, err)
		return reference
	}
	first := old()
	_, err := adopt("--order", "A", "--provider-reference", first)
	require.ErrorContains(t, err, "state its amount and currency")
	out, err := adopt("--order", "A", "--provider-reference", first, "--amount", "4200", "--currency", "eur", "--refunded", "200", "--paid-at", "2020-03-14")
	require.NoError(t, err)
	assert.Contains(t, out, "42.00 EUR captured, 2.00 EUR refunded")

	path := filepath.Join(t.TempDir(), "payments.csv")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "Order;Psp Reference;Amount;Currency\nB;%s;42,00;EUR\nC;%s;42,00;EUR\n", old(), first), 0o600))
	out, err = adopt("--start-date", "2020-04-01", path)
	require.EqualError(t, err, "1 of 2 rows were refused")
	assert.Contains(t, out, `line 3, order "C"`)
	assert.Contains(t, out, `the order "A" has already adopted`)
	assert.Contains(t, out, "Rows: 2. Adopted: 1. Adopted before: 0. Refused: 1.\nThe new payments in EUR add up to 42.00 EUR.")
}
