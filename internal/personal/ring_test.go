package personal_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
)

const iban = "NL13TEST0123456789"

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func newRing() personal.Ring {
	return personal.Ring{}.With(personal.NewKey(events.PermanentDataKey, time.Time{}, rand.Read),
		personal.NewKey(1, epoch, rand.Read), personal.NewKey(2, epoch.Add(time.Hour), rand.Read))
}

func TestOnlyTheKeyThatEncryptedAValueReadsIt(t *testing.T) {
	t.Parallel()
	ring := newRing()
	value := ring.Encrypt(1, "A-1", "body", iban)
	text, err := ring.Decrypt(value)
	require.NoError(t, err)
	assert.Equal(t, iban, text)

	changed := value
	changed.Data = ring.Encrypt(1, "A-1", "body", "another").Data
	for name, read := range map[string]func() (string, error){
		"destroyed":     func() (string, error) { return ring.From(2).Decrypt(value) },
		"another store": func() (string, error) { return newRing().Decrypt(value) },
		"changed":       func() (string, error) { return ring.Decrypt(changed) },
		"malformed":     func() (string, error) { return ring.Decrypt(events.Encrypted{DataKey: 1, Digest: "AA", Data: "!"}) },
	} {
		_, err := read()
		assert.ErrorIs(t, err, personal.ErrUnreadable, name)
	}
}

func TestADigestOutlivesItsKeyAndLinksNoTwoOrders(t *testing.T) {
	t.Parallel()
	ring := newRing()
	digest := ring.Encrypt(1, "A-1", "body", iban).Digest
	assert.Equal(t, digest, ring.From(2).Encrypt(2, "A-1", "body", iban).Digest)
	assert.NotEqual(t, digest, ring.Encrypt(1, "A-2", "body", iban).Digest)
	assert.NotEqual(t, digest, newRing().Encrypt(1, "A-1", "body", iban).Digest, "it cannot be guessed without the permanent key")
}

func TestKeysExpireByTheEndOfTheirPeriod(t *testing.T) {
	t.Parallel()
	ring := newRing()
	assert.Equal(t, events.PermanentDataKey, ring.ExpiredThrough(epoch.Add(-time.Second)))
	assert.Equal(t, events.DataKeyID(1), ring.ExpiredThrough(epoch))
	assert.Equal(t, events.DataKeyID(2), ring.ExpiredThrough(epoch.Add(time.Hour)))
	assert.Equal(t, 24*time.Hour, personal.Period(0))
	assert.Equal(t, 24*time.Hour, personal.Period(365*24*time.Hour))
	assert.Equal(t, 48*time.Minute, personal.Period(24*time.Hour))
}
