package events_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
)

func TestPersonalDataIsLeftOutOfEveryEventThatCanHoldIt(t *testing.T) {
	t.Parallel()
	encrypted := events.Encrypted{DataKey: 1, Digest: "digest", Data: "data"}
	for full, bare := range map[*events.Event]events.Event{
		new(events.Event(events.OperationRequested{Intent: events.Intent{
			OrderID: "A-1", ReturnURL: "https://shop.example/anna", ProviderParams: `{"iban":"NL13"}`,
			EncryptedReturnURL: encrypted, EncryptedProviderParams: encrypted,
		}})): events.OperationRequested{Intent: events.Intent{OrderID: "A-1"}},
		new(events.Event(events.RequestFrozen{Request: events.Request{
			Path: "/payments", Body: "iban=NL13", EncryptedBody: encrypted,
		}})): events.RequestFrozen{Request: events.Request{Path: "/payments"}},
		new(events.Event(events.AttemptClassified{Classification: events.Classification{
			Rule: "redirect", Action: `{"url":"https://bank.example/anna"}`, EncryptedAction: encrypted,
		}})): events.AttemptClassified{Classification: events.Classification{Rule: "redirect"}},
	} {
		assert.Equal(t, bare, events.WithoutPersonalData(*full))
		assert.NotEqual(t, bare, *full, "the original must stay as it was")
	}
}

func TestARepeatIsComparedByDigestUnderAnyDataKey(t *testing.T) {
	t.Parallel()
	under := func(key events.DataKeyID, digest, data string) events.Intent {
		return events.Intent{EncryptedProviderParams: events.Encrypted{DataKey: key, Digest: digest, Data: data}}
	}
	first := under(1, "same", "x")
	assert.Empty(t, first.ChangedField(under(2, "same", "y")))
	assert.Equal(t, first.Fingerprint(), under(2, "same", "y").Fingerprint())
	assert.Equal(t, "provider_params", first.ChangedField(under(1, "other", "x")))
	assert.Equal(t, "provider_params", first.ChangedField(events.Intent{}))
}
