package main

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/test/disk"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestAnExportVerifiesOnceItsOrderIsReinstated(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(archiving){
		"in place":     func(archiving) {},
		"after a roll": func(a archiving) { a.must("archive") },
		"after a restore that kept it quarantined": func(a archiving) {
			backup := filepath.Join(a.dir, "damaged")
			_, err := a.run("backup", "--out", backup)
			require.ErrorContains(a.t, err, "not whole")
			a.Stop()
			a.Config.NATS.DataDir = filepath.Join(a.dir, "restored")
			require.NoError(a.t, server.Restore(a.t.Context(), server.Options{Config: a.Config, Logger: slog.New(slog.DiscardHandler)}, backup))
			a.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, intent := newArchiving(t, 0), ledgertest.Payment(ledgertest.Adyen, "A")
			before, during, after := filepath.Join(a.dir, "before"), filepath.Join(a.dir, "during"), filepath.Join(a.dir, "after")
			paid := a.SubmitAndWait(intent)
			a.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "B"))
			a.must("export", "--out", before)
			a.Stop()
			files, err := disk.Find(a.Config.NATS.DataDir, "LEDGER")
			require.NoError(t, err)
			messages, err := files.With(`"entity":"` + string(paid.ID))
			require.NoError(t, err)
			require.NoError(t, messages[len(messages)-1].Suffer(disk.FlipData))
			a.Start()
			meanwhile(a)

			_, err = a.Submit(t.Context(), intent, 0)
			require.ErrorIs(t, err, client.ErrUnavailable)
			_, err = a.run("export", "--out", during)
			require.ErrorContains(t, err, "not mended")
			assert.Contains(t, a.must("reinstate", before), string(paid.ID)+` of order "`+string(paid.OrderID)+`" is whole again`)
			assert.Equal(t, paid.Version, a.SubmitAndWait(intent).Version)
			assert.Regexp(t, `Damaged +\d, of which \d mended`, a.must("export", "--out", after))
			assert.Regexp(t, `Mended +reinstated: record \d+: `+string(paid.ID), a.must("verify", after, "--extends", before))
		})
	}
}
