package providertest

import (
	"bytes"
	"encoding/json"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

// evidenceBytesMax leaves a record room for what is concluded from the evidence.
const evidenceBytesMax = 300 << 10

// plain is an id, a code, a path or a time.
var plain = regexp.MustCompile(`^[\w./:-]{0,300}$`)

// CheckStorable asserts that an event made of what a provider sent fits a record, reads
// back, and has none of the provider's free text outside the fields that are personal data.
func CheckStorable(t *testing.T, event events.Event) {
	t.Helper()
	entity := events.NewOperationID("test", "A", events.KindPayment, "", 0).Entity()
	encoded, err := events.Encode(events.Record{Entity: entity, Version: 1, Time: time.Now(), Actor: "test", Events: []events.Event{event}})
	require.NoError(t, err)
	require.Less(t, len(encoded), evidenceBytesMax)
	_, err = events.Decode(encoded)
	require.NoError(t, err)

	shown, err := json.Marshal(events.WithoutPersonalData(event))
	require.NoError(t, err)
	for tokens := json.NewDecoder(bytes.NewReader(shown)); ; {
		token, err := tokens.Token()
		if err != nil {
			return
		}
		if text, ok := token.(string); ok {
			require.Regexp(t, plain, text)
		}
	}
}
