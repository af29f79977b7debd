package audit_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/streams"
)

func (m memoryLog) exported(t *testing.T) (string, audit.Manifest) {
	t.Helper()
	dir := t.TempDir()
	manifest, err := audit.Export(t.Context(), m, dir, audit.ExportOptions{})
	require.NoError(t, err)
	return dir, manifest
}

func (m memoryLog) verified(t *testing.T, extends *audit.Manifest) audit.Report {
	t.Helper()
	dir, _ := m.exported(t)
	return verify(t, dir, audit.VerifyOptions{Extends: extends})
}

func (m memoryLog) losing(at streams.Sequence) memoryLog {
	m = slices.Clone(m)
	m[at-1] = streams.Stored{Sequence: at, Damage: streams.ErrDamaged}
	return m
}

func (m memoryLog) historyOf(entity events.EntityID) []streams.Stored {
	return slices.DeleteFunc(slices.Clone(m), func(s streams.Stored) bool { return s.Record.Entity != entity })
}

// noting appends a record in a history of its own.
func (m memoryLog) noting(t *testing.T, kind events.EntityKind, told ...events.Event) memoryLog {
	t.Helper()
	id := fmt.Sprint(len(m))
	note, err := streams.Tip{}.Next(events.Record{ID: id, Entity: events.NewEntityID(kind, id), Time: m[0].Record.Time, Actor: events.ActorLedger, Events: told})
	require.NoError(t, err)
	return append(slices.Clone(m), streams.Stored{Sequence: streams.Sequence(len(m) + 1), Record: note.Record, Data: note.Data, Hash: note.Hash})
}

func (m memoryLog) reinstating(t *testing.T, history []streams.Stored, damaged ...uint64) memoryLog {
	t.Helper()
	m = slices.Clone(m)
	var event events.HistoryReinstated
	for _, stored := range history {
		event.Entity, event.Head = stored.Record.Entity, stored.Hash
		event.Places = append(event.Places, events.Place{Sequence: uint64(stored.Sequence), Hash: stored.Hash})
		stored.Sequence = streams.Sequence(len(m) + 1)
		m = append(m, stored)
	}
	return m.noting(t, events.EntityMending, event, events.DamageMended{Sequences: damaged})
}

// longHistory returns the first history of an operation that has at least three records.
func (m memoryLog) longHistory() []streams.Stored {
	at := slices.IndexFunc(m, func(s streams.Stored) bool {
		return s.Record.Entity.Kind() == events.EntityOperation && len(m.historyOf(s.Record.Entity)) >= 3
	})
	return m.historyOf(m[at].Record.Entity)
}

func altered(t *testing.T, stored streams.Stored) streams.Stored {
	t.Helper()
	stored.Record.Actor = "another"
	stored.Data = encode(t, stored.Record)
	stored.Hash = events.Sum(stored.Data)
	return stored
}

func TestAReinstatedRecordIsCheckedInItsPlace(t *testing.T) {
	t.Parallel()
	whole := readLog(t, recordedNow).stored(t)
	_, before := whole.exported(t)
	for i := 1; i < len(whole); i += len(whole)/16 + 1 {
		lost := whole[i]
		damaged := whole.losing(lost.Sequence)
		_, during := damaged.exported(t)
		assert.Zero(t, during.Counts.Mended)
		dir, after := damaged.reinstating(t, whole.historyOf(lost.Record.Entity), uint64(lost.Sequence)).exported(t)
		assert.Equal(t, before.Totals, after.Totals)
		assert.Equal(t, before.States, after.States)
		assert.Equal(t, before.Counts.Fulfilments, after.Counts.Fulfilments)
		assert.EqualValues(t, 1, after.Counts.Mended)

		for _, earlier := range []audit.Manifest{before, during, after} {
			report := verify(t, dir, audit.VerifyOptions{Extends: &earlier})
			require.Empty(t, report.Problems, "record %d", lost.Sequence)
			require.Len(t, report.Mends, 1)
			assert.Equal(t, audit.MendReinstated, report.Mends[0].Kind)
			assert.Contains(t, report.Mends[0].String(), fmt.Sprintf("record %d: %s: it was missing", lost.Sequence, lost.Record.Entity))
		}
	}
}

func TestLaterDamageToAReinstatedHistoryNeedsNoOtherCopy(t *testing.T) {
	t.Parallel()
	whole := readLog(t, recordedNow).stored(t)
	history := whole.longHistory()
	mended := whole.losing(history[0].Sequence).reinstating(t, history, uint64(history[0].Sequence))
	_, earlier := mended.exported(t)
	report := mended.losing(history[1].Sequence).verified(t, &earlier)
	assert.Empty(t, report.Problems)
	assert.Len(t, report.Mends, 2)
}

func TestAnAlteredRecordGivesWayOnlyToOneThatItsSuccessorVouchesFor(t *testing.T) {
	t.Parallel()
	whole := readLog(t, recordedNow).stored(t)
	history := whole.longHistory()
	changed := slices.Clone(whole)
	changed[history[1].Sequence-1] = altered(t, history[1])
	report := changed.reinstating(t, history).verified(t, nil)
	assert.Empty(t, report.Problems)
	require.Len(t, report.Mends, 1)
	assert.Contains(t, report.Mends[0].Message, "was altered")

	for name, forged := range map[string][]streams.Stored{
		"another middle": slices.Concat(history[:1], []streams.Stored{altered(t, history[1])}, history[2:]),
		"another end":    append(slices.Clone(history[:len(history)-1]), altered(t, history[len(history)-1])),
		"no end":         history[:len(history)-1],
	} {
		t.Run(name, func(t *testing.T) { finds(t, whole.reinstating(t, forged).verified(t, nil), audit.KindChain, "") })
	}
}

func TestANoteAloneMendsNoHistory(t *testing.T) {
	t.Parallel()
	whole := readLog(t, recordedNow).stored(t)
	_, before := whole.exported(t)
	lost := whole.longHistory()[1].Sequence
	report := whole.losing(lost).noting(t, events.EntityMending, events.DamageMended{Sequences: []uint64{uint64(lost)}}).verified(t, &before)
	finds(t, report, audit.KindChain, "is missing")
	finds(t, report, audit.KindExtends, "was not reinstated")
}

func TestALostRecordIsMendedOnceEveryAccountHasRecovered(t *testing.T) {
	t.Parallel()
	log := readLog(t, recordedNow).stored(t).noting(t, events.EntityRefusal, events.IntentRefused{})
	log = log.losing(streams.Sequence(len(log)))
	loss := events.Loss{Cause: events.LossDamage}
	for _, event := range []events.Event{
		events.LossRecorded{Account: "a", Loss: loss}, events.LossRecorded{Account: "b", Loss: loss}, events.RecoveryEnded{Account: "a", Loss: loss},
	} {
		log = log.noting(t, events.EntityRecovery, event)
	}
	finds(t, log.verified(t, nil), audit.KindDamaged, "was missing")

	report := log.noting(t, events.EntityRecovery, events.RecoveryEnded{Account: "b", Loss: loss}).verified(t, nil)
	assert.Empty(t, report.Problems)
	require.Len(t, report.Mends, 1)
	assert.Equal(t, audit.MendRecovered, report.Mends[0].Kind)
}

func TestAnAccountsPausesMayBeginAnew(t *testing.T) {
	t.Parallel()
	log := readLog(t, recordedNow).stored(t)
	entity, tip := events.NewEntityID(events.EntityAccount, "damaged"), streams.Tip{}
	for i, event := range []events.Event{events.AccountPaused{Account: "a"}, events.AccountResumed{Account: "a"}, events.AccountPaused{Account: "a"}} {
		if i == 2 {
			tip = streams.Tip{}
		}
		write, err := tip.Next(events.Record{ID: fmt.Sprint(i), Entity: entity, Time: log[0].Record.Time, Actor: events.ActorLedger, Events: []events.Event{event}})
		require.NoError(t, err)
		tip = write.Tip(streams.Sequence(len(log) + 1))
		log = append(log, streams.Stored{Sequence: tip.Sequence, Record: write.Record, Data: write.Data, Hash: write.Hash})
	}
	lost := tip.Sequence - 2
	report := log.losing(lost).noting(t, events.EntityMending, events.DamageMended{Sequences: []uint64{uint64(lost)}}).verified(t, nil)
	assert.Empty(t, report.Problems)
	require.Len(t, report.Mends, 2)
	assert.Equal(t, []audit.MendKind{audit.MendWrittenOff, audit.MendReplaced}, []audit.MendKind{report.Mends[0].Kind, report.Mends[1].Kind})
}
