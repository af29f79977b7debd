package streams

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

func TestSetupRefusesAStreamThatCanLoseHistory(t *testing.T) {
	t.Parallel()
	type config = jetstream.StreamConfig
	s := newStore(t)
	js := jetStream(t, s.nc)
	require.NoError(t, Setup(t.Context(), s.nc, 1), "a second time")
	require.ErrorContains(t, Setup(t.Context(), s.nc, 3), "3 copies")
	for setting, spoil := range map[string]func(*config){
		"max_age":              func(c *config) { c.MaxAge = 10 * 365 * 24 * time.Hour },
		"max_msgs":             func(c *config) { c.MaxMsgs, c.Discard = 1e9, jetstream.DiscardOld },
		"max_bytes":            func(c *config) { c.MaxBytes, c.Discard = 1<<20, jetstream.DiscardOld },
		"max_msgs_per_subject": func(c *config) { c.MaxMsgsPerSubject = 100 },
		"storage":              func(c *config) { c.Storage = jetstream.MemoryStorage },
		"retention":            func(c *config) { c.Retention = jetstream.InterestPolicy },
		"allow_rollup_hdrs":    func(c *config) { c.AllowRollup, c.DenyPurge = true, false },
		"allow_msg_ttl":        func(c *config) { c.AllowMsgTTL = true },
		"persist_mode":         func(c *config) { c.PersistMode, c.AllowAtomicPublish = jetstream.AsyncPersistMode, false },
		"deny_delete":          func(c *config) { c.DenyDelete = false },
		"deny_purge":           func(c *config) { c.DenyPurge = false },
		"no_ack":               func(c *config) { c.NoAck = true },
		"subjects":             func(c *config) { c.Subjects = []string{"ledger.events.00.>"} },
		"allow_atomic":         func(c *config) { c.AllowAtomicPublish = false },
		"allow_direct":         func(c *config) { c.AllowDirect = false },
		"sources":              func(c *config) { c.Sources = []*jetstream.StreamSource{{Name: "OTHER"}} },
		"subject_transform": func(c *config) {
			c.SubjectTransform = &jetstream.SubjectTransformConfig{Source: "ledger.events.>", Destination: "x.>"}
		},
	} {
		spoiled := settingsOf(streamLog)
		spoil(&spoiled)
		require.NoError(t, js.DeleteStream(t.Context(), streamLog))
		_, err := js.CreateStream(t.Context(), spoiled)
		require.NoError(t, err, setting)
		require.ErrorContains(t, Setup(t.Context(), s.nc, 1), setting+" ")
	}
}

func TestSetupAcceptsLimitsThatOnlyRefuse(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	log, outcomes := settingsOf(streamLog), settingsOf(streamOutcomes)
	log.MaxBytes, outcomes.MaxAge = 1<<20, 2*noticeRetention
	for _, config := range []jetstream.StreamConfig{log, outcomes} {
		_, err := jetStream(t, s.nc).UpdateStream(t.Context(), config)
		require.NoError(t, err)
	}
	require.NoError(t, Setup(t.Context(), s.nc, 1))

	outcomes.MaxAge = time.Hour
	_, err := jetStream(t, s.nc).UpdateStream(t.Context(), outcomes)
	require.NoError(t, err)
	require.ErrorContains(t, Setup(t.Context(), s.nc, 1), "LEDGER_OUTCOMES is not safe for a ledger: max_age")
}
