package main

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

// archiving is a ledger with an archive, and the commands of an operator who has its settings.
type archiving struct {
	*ledgertest.Rig
	t   *testing.T
	dir string
}

func newArchiving(t *testing.T, records int) archiving {
	dir := t.TempDir()
	return archiving{t: t, dir: dir, Rig: ledgertest.New(t, func(c *config.Config) {
		c.Archive = config.Archive{URL: "file://" + filepath.Join(dir, "archive"), SegmentRecords: records}
	})}
}

func (a archiving) run(args ...string) (string, error) {
	settings := filepath.Join(a.dir, "ledger.toml")
	text := fmt.Sprintf("namespace = %q\n[nats]\nurl = %q\n[archive]\nurl = %q\n", a.Config.Namespace, a.Server.NATSURL(), a.Config.Archive.URL)
	require.NoError(a.t, os.WriteFile(settings, []byte(text), 0o600))
	var out bytes.Buffer
	root := rootCommand(&cli.App{})
	root.SetArgs(append(args, "--config", settings))
	root.SetOut(&out)
	err := root.ExecuteContext(a.t.Context())
	return out.String(), err
}

func (a archiving) must(args ...string) string {
	out, err := a.run(args...)
	require.NoError(a.t, err, out)
	return out
}

func TestArchiveOnRequest(t *testing.T) {
	t.Parallel()
	a, options := newArchiving(t, 0), server.Options{Logger: slog.New(slog.DiscardHandler)}
	// Adyen's webhooks then name the payment by its provider reference alone.
	require.NoError(t, a.Sandbox.SetBehavior(sandbox.Behavior{AdyenMerchantReference: "none"}))
	intent := ledgertest.Payment(ledgertest.Adyen, "A")
	paid := a.SubmitAndWait(intent)
	a.must("archive")
	assert.Contains(t, a.must("archive"), "segment 3;")
	assert.Contains(t, a.must("status"), "more to come")
	assert.Contains(t, a.must("archive", "--verify"), "in 2 segments")
	assert.Contains(t, a.must("export", "--out", filepath.Join(a.dir, "export")), "1 succeeded")

	a.Stop()
	require.NoError(t, os.RemoveAll(filepath.Join(a.Config.NATS.DataDir, "archive-index")))
	options.Config = a.Config
	for _, result := range server.Check(t.Context(), options) {
		assert.True(t, result.OK, result.Detail)
	}
	a.Start()
	assert.Equal(t, paid.ID, a.SubmitAndWait(intent).ID)
	assert.Equal(t, 1, a.Charges(paid.ID))
	_, err := a.Sandbox.RefundOutside(string(paid.ProviderReference), 100)
	require.NoError(t, err)
	a.EnableWebhooks()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		order, err := a.Order(t.Context(), "A")
		assert.NoError(c, err)
		assert.EqualValues(c, 100, order.Totals.Refunded)
	}, ledgertest.Patience, 10*time.Millisecond)

	options.Config.NATS.DataDir = t.TempDir()
	_, err = server.Init(t.Context(), options, nil)
	require.ErrorContains(t, err, "needs an empty archive")
	_, err = server.Start(t.Context(), options)
	require.ErrorContains(t, err, "needs an empty archive")
}

func TestADamagedArchiveRefusesOnlyItsOwnOrders(t *testing.T) {
	t.Parallel()
	a, intent := newArchiving(t, 0), ledgertest.Payment(ledgertest.Adyen, "A")
	a.must("archive")
	before, err := filepath.Glob(filepath.Join(a.dir, "archive", "parts", "*", "*"))
	require.NoError(t, err)
	paid := a.SubmitAndWait(intent)
	a.must("archive")
	parts, err := filepath.Glob(filepath.Join(a.dir, "archive", "parts", "*", "*"))
	require.NoError(t, err)
	require.Len(t, parts, 2)
	part := parts[0]
	if part == before[0] {
		part = parts[1]
	}
	a.must("archive")
	a.Stop()
	a.Start()

	sound, err := os.ReadFile(part)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(part, sound[1:], 0o600))
	_, err = a.Submit(t.Context(), intent, 0)
	require.ErrorIs(t, err, client.ErrUnavailable)
	assert.Equal(t, events.StateSucceeded, a.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "B")).State)
	out, err := a.run("archive", "--verify")
	require.ErrorContains(t, err, "not whole")
	assert.Contains(t, out, filepath.Base(part))

	require.NoError(t, os.WriteFile(part, sound, 0o600))
	assert.Equal(t, paid.ID, a.SubmitAndWait(intent).ID)
	assert.Equal(t, 1, a.Charges(paid.ID))
}

func TestAnOutageOfTheArchiveStopsNoNewOrderAndNoPause(t *testing.T) {
	t.Parallel()
	a := newArchiving(t, 0)
	a.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "A"))
	for _, command := range []string{"pause", "resume"} {
		a.must(command, string(ledgertest.Adyen), "--reason", "a drill")
	}
	a.must("archive")
	a.must("archive")
	require.NoError(t, os.Rename(filepath.Join(a.dir, "archive"), filepath.Join(a.dir, "away")))

	// By then the order needs a new data key.
	a.Advance(25 * time.Hour)
	intent := ledgertest.Payment(ledgertest.Adyen, "B")
	assert.Equal(t, events.StateSucceeded, a.SubmitAndWait(intent).State)
	a.must("pause", string(ledgertest.Adyen), "--reason", "an incident")

	_, err := a.run("archive")
	require.ErrorContains(t, err, "the archive lacks a file")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		status, err := a.Status(t.Context())
		assert.NoError(c, err)
		assert.Contains(c, status.Log.Fault, "the archive lacks a file")
	}, ledgertest.Patience, 10*time.Millisecond)
}

func TestAStartAfterAKillReplaysNoArchivedRecord(t *testing.T) {
	t.Parallel()
	a := newArchiving(t, 0)
	a.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "A"))
	archived, err := a.Archive(t.Context())
	require.NoError(t, err)
	conn, err := nats.Connect(a.Server.NATSURL())
	require.NoError(t, err)
	defer conn.Close()
	log := streams.Open(conn)
	defer log.Close()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		through, _, err := log.LoadCheckpoint(t.Context())
		assert.NoError(c, err)
		assert.Greater(c, uint64(through), archived.Archived)
	}, ledgertest.Patience, 10*time.Millisecond)
}

func TestAStoreRefusesAnotherStoresArchive(t *testing.T) {
	t.Parallel()
	a, other, backup := newArchiving(t, 0), newArchiving(t, 0), filepath.Join(t.TempDir(), "backup")
	a.must("archive")
	other.must("backup", "--out", backup)
	other.Stop()
	options := server.Options{Config: other.Config, Logger: slog.New(slog.DiscardHandler)}
	options.Config.Archive = a.Config.Archive
	_, err := server.Start(t.Context(), options)
	require.ErrorContains(t, err, "belongs to another store")

	settings := filepath.Join(t.TempDir(), "ledger.toml")
	text := fmt.Sprintf("namespace = %q\n[nats]\nlisten = \"127.0.0.1:0\"\n[archive]\nurl = %q\n", a.Config.Namespace, a.Config.Archive.URL)
	require.NoError(t, os.WriteFile(settings, []byte(text), 0o600))
	root := rootCommand(&cli.App{})
	root.SetArgs([]string{"restore", backup, "--config", settings})
	require.ErrorContains(t, root.ExecuteContext(t.Context()), "belongs to another store")
}

func TestAFullSegmentIsArchivedByItself(t *testing.T) {
	t.Parallel()
	a := newArchiving(t, 10)
	for order := range 6 {
		a.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, events.OrderID(fmt.Sprint(order))))
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		status, err := a.Status(t.Context())
		assert.NoError(c, err)
		assert.GreaterOrEqual(c, status.Log.Archived, uint64(10))
	}, ledgertest.Patience, 10*time.Millisecond)
}

func TestArchiveNeedsTheSetting(t *testing.T) {
	t.Parallel()
	_, err := ledgertest.New(t).Archive(t.Context())
	require.ErrorIs(t, err, client.ErrInvalidRequest)
	require.ErrorContains(t, err, "[archive]")
}
