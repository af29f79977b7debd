package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/test/ledgertest"
)

const asProgram = "OPLEDGER_TEST_AS_PROJECTOR"

// TestMain lets a test run this binary as the projector, and kill it.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

func program(t *testing.T, rig *ledgertest.Rig, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), self, append(args, "--nats", rig.Server.NATSURL(), "--database", rig.Config.Projector.Database)...)
	command.Dir, command.Env = t.TempDir(), []string{asProgram + "=1"}
	return command
}

// summary reads every operation and count, as a dashboard would.
func summary(t *testing.T, database string) (operations string, counted, attempts int) {
	db, err := sql.Open("sqlite", "file:"+database+"?_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.QueryRowContext(t.Context(), `SELECT
		(SELECT coalesce(group_concat(id || state || version || attempts || updated_at ORDER BY id), '') FROM operations),
		(SELECT coalesce(sum(operations), 0) FROM operations_per_minute WHERE state = 'succeeded'),
		(SELECT coalesce(sum(attempts), 0) FROM attempts_per_hour)`).Scan(&operations, &counted, &attempts))
	return operations, counted, attempts
}

func TestKilledAgainAndAgainItEndsWithTheRowsOfARebuild(t *testing.T) {
	t.Parallel()
	const rounds, each = 4, 40
	rig := ledgertest.New(t)
	database := rig.Config.Projector.Database
	views, err := projections.Open(t.Context(), database)
	require.NoError(t, err)
	defer views.Close()
	reached := func(payments int) func() bool {
		return func() bool { _, counted, _ := summary(t, database); return counted >= payments }
	}
	for round := range rounds {
		running := program(t, rig, "run", "--listen", "127.0.0.1:0")
		require.NoError(t, running.Start())
		for i := range each {
			rig.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, events.OrderID(fmt.Sprint(round, "-", i))))
			if i == 0 { // The kill is to meet a projector that is at work.
				require.Eventually(t, reached(round*each+1), ledgertest.Patience, 20*time.Millisecond)
			}
		}
		require.NoError(t, running.Process.Kill())
		require.Error(t, running.Wait())
	}
	last := program(t, rig, "run", "--listen", "127.0.0.1:0")
	require.NoError(t, last.Start())
	require.Eventually(t, reached(rounds*each), ledgertest.Patience, 20*time.Millisecond)
	live, counted, attempts := summary(t, database)
	require.Equal(t, []int{rounds * each, rounds * each}, []int{counted, attempts})

	var progress bytes.Buffer
	rebuild := program(t, rig, "rebuild", "--json")
	rebuild.Stderr = &progress
	result, err := rebuild.Output()
	require.NoError(t, err, progress.String())
	require.Contains(t, string(result), `"damaged_records": 0`)
	require.NoError(t, last.Process.Signal(os.Interrupt))
	require.NoError(t, last.Wait())
	rebuilt, counted, attempts := summary(t, database)
	require.Equal(t, live, rebuilt)
	require.Equal(t, []int{rounds * each, rounds * each}, []int{counted, attempts})
}

func TestARebuildReportsAndFailsOnDamage(t *testing.T) {
	t.Parallel()
	rig := ledgertest.New(t)
	paid := rig.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "A-1"))
	output, err := program(t, rig, "rebuild").CombinedOutput()
	require.NoError(t, err, string(output))
	require.Regexp(t, `Rebuilt the views from \d+ records`, string(output))

	_, err = rig.Conn.Request("ledger.events."+paid.ID.Entity().Shard()+"."+string(paid.ID), []byte("not a record"), ledgertest.Patience)
	require.NoError(t, err)
	output, err = program(t, rig, "rebuild").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "1 of the records could not be used")
}
