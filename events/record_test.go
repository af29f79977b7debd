package events_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

const goldenRecord = `{"format":2,"revision":2,"id":"w1","entity":"` + string(goldenPayment) + `","version":4,"previous":"ab",` +
	`"time":"2026-03-01T12:00:00.25Z","actor":"ledger","events":[` +
	`{"type":"attempt.classified","data":{"step":"execute","attempt":1,"class":"ambiguous","rule":"stripe.timeout"}},` +
	`{"type":"totals.changed","data":{"captured":4200}}]}`

func TestTheStoredFormNeverChanges(t *testing.T) {
	t.Parallel()
	record := events.Record{
		Revision: 2, ID: "w1", Entity: goldenPayment.Entity(), Version: 4, Previous: "ab", Time: time.Date(2026, 3, 1, 12, 0, 0, 250e6, time.UTC), Actor: events.ActorLedger,
		Events: []events.Event{
			events.AttemptClassified{CallID: events.CallID{Step: events.StepExecute}, Attempt: 1, Classification: events.Classification{Class: events.ClassAmbiguous, Rule: "stripe.timeout"}},
			events.TotalsChanged{Totals: events.Totals{Captured: 4200}},
		},
	}
	data, err := events.Encode(record)
	require.NoError(t, err)
	assert.Equal(t, events.Sum([]byte(goldenRecord)), events.Sum(data), string(data))
	decoded, err := events.Decode([]byte(goldenRecord))
	require.NoError(t, err)
	assert.Equal(t, record, decoded)
	assert.Equal(t, 5, decoded.LastVersion())
}

func TestDecodeTellsANewerRecordFromABrokenOne(t *testing.T) {
	t.Parallel()
	decode := func(from, to string) error {
		_, err := events.Decode([]byte(strings.Replace(goldenRecord, from, to, 1)))
		return err
	}
	for from, to := range map[string]string{
		`"format":2`: `"format":3`, `"revision":2`: `"revision":3`, `"format":2,"revision":2,"id":"w1"`: `"id":[],"format":3`,
		"totals.changed": "totals.invented", `"execute"`: `"invented"`, `"ambiguous"`: `"invented"`,
		`"actor"`:    `"watch":{"state":"invented"},"actor"`,
		`"attempt":`: `"findings":[{"kind":"payment","status":"invented"}],"attempt":`,
		`"totals.changed","data":{"captured":4200}`: `"operation.requested","data":{"type":"invented"}`,
		`totals.changed","data":{"captured":4200}`:  `format.raised","data":{"format":3}`,
	} {
		require.ErrorIs(t, decode(from, to), events.ErrNewerFormat, to)
	}
	require.NoError(t, decode(`"actor"`, `"added_later":true,"actor"`))
	require.NoError(t, decode(`4200}`, `4200},"added_later":[{}]`))
	for from, to := range map[string]string{
		`"format":2,`: "", `"revision":2,`: "", `"execute"`: "7", `"version":4`: `"version":0`, `"op_`: `"op.`, "4200": "42.5", `"events"`: `"other"`, "]}": "]",
		`"type":"totals.changed",`: "", `,"data":{"captured":4200}`: "",
	} {
		err := decode(from, to)
		require.Error(t, err, from)
		require.NotErrorIs(t, err, events.ErrNewerFormat, from)
	}
}

func TestARecordOfFormat1IsOfRevision1(t *testing.T) {
	t.Parallel()
	record, err := events.Decode([]byte(strings.Replace(goldenRecord, `"format":2,"revision":2`, `"format":1`, 1)))
	require.NoError(t, err)
	assert.Equal(t, 1, record.Revision)
}

func TestKeysAreReadInAnyOrder(t *testing.T) {
	t.Parallel()
	var tree map[string]any
	require.NoError(t, json.Unmarshal([]byte(goldenRecord), &tree))
	sorted, err := json.Marshal(tree)
	require.NoError(t, err)
	require.Contains(t, string(sorted), `{"data":{"captured":4200},"type":`)
	want, err := events.Decode([]byte(goldenRecord))
	require.NoError(t, err)
	got, err := events.Decode(sorted)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestWhatCouldNotBeReadIsNotWritten(t *testing.T) {
	t.Parallel()
	_, err := events.Encode(events.Record{Events: []events.Event{events.StateChanged{To: "invented"}}})
	require.ErrorContains(t, err, `"invented"`)
	require.NotErrorIs(t, err, events.ErrNewerFormat)
}

func TestAProvidersOddJSONCanBeReadBack(t *testing.T) {
	t.Parallel()
	record := events.Record{Revision: events.Revision, Entity: goldenPayment.Entity(), Version: 1, Events: []events.Event{
		events.AttemptClassified{Classification: events.Classification{Action: `{"b":"<\u003c","a":"\ud800","a":"` + "\xff" + `"}`}},
	}}
	data, err := events.Encode(record)
	require.NoError(t, err)
	decoded, err := events.Decode(data)
	require.NoError(t, err)
	assert.Equal(t, record, decoded)
}

// FuzzDecode holds that whatever is read can be written, and then stays as it is.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(goldenRecord))
	export, err := os.ReadFile("../internal/audit/testdata/format1/log.jsonl")
	require.NoError(f, err)
	for line := range bytes.Lines(export) {
		var parsed struct{ Record json.RawMessage }
		require.NoError(f, json.Unmarshal(line, &parsed))
		f.Add([]byte(parsed.Record))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := events.Decode(data)
		if err != nil {
			return
		}
		require.True(t, record.Entity.Valid())
		require.NotEmpty(t, record.Events)
		written, err := events.Encode(record)
		require.NoError(t, err)
		again, err := events.Decode(written)
		require.NoError(t, err)
		rewritten, err := events.Encode(again)
		require.NoError(t, err)
		require.Equal(t, string(written), string(rewritten))
	})
}
