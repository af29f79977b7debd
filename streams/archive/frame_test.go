package archive

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

func FuzzAFrameReturnsAnyBytes(f *testing.F) {
	const id events.OperationID = "op_a1_d7a6809d447f5f75acc5d57bd3f07d0f"
	for _, seed := range []string{
		"", `"`, `"1`, `"1\`, `"1\"`, "\x00\x01\"2\x03\"",
		`{"a":"2026-12-30T08:25:39.127Z","b":"2099-12-31T23:59:59.999999999Z","c":"2000-01-01T00:00:00Z","d":"2026-12-30T08:25:39.100Z"}`,
		`["2026-12-30T08:25:39+01:00","2026-13-30T08:25:39.127Z","2026-12-30T08:25:39,127Z"]`,
		`["0IfmHlxqZLaXw7eZYL8xEg","0IfmHlxqZLaXw7eZYL8xEh","0IfmHlxqZLaXw7eZYL8x+g","0IfmHlxqZLaXw7eZYL8x` + "\n" + `Eg","0IfmHlxqZLaXw7eZYL8xEg=="]`,
		`["` + string(id) + `","` + string(id.Key(events.CallID{Step: events.StepCreate})) + `","` + string(events.Sum([]byte("first"))) + `","123456789012345678901"]`,
	} {
		f.Add("ledger.events.a1."+string(id), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, subject string, data []byte) {
		messages := []Message{
			{Sequence: 5, Subject: subject, Previous: 2, Data: []byte("first"), Time: time.Unix(1_800_000_000, 1)},
			{Sequence: 9, Subject: subject, Previous: 5, Data: data, Headers: data},
			{Sequence: 10, Subject: subject, Previous: 11, Data: bytes.Repeat(data, 2)},
			{Sequence: 6, Data: data},
		}
		got, ok := unpackFrame(packFrame(messages))
		require.True(t, ok)
		require.True(t, slices.EqualFunc(messages, got, Message.equal))
		require.NotPanics(t, func() { unpackFrame(data) })
	})
}
