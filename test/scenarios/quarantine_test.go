package scenarios

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// damage flips a bit of an operation's first or last record, and lets its key die.
func (s *shop) damage(op client.Operation, find func(data, part []byte) int) {
	s.t.Helper()
	s.Stop()
	blocks, err := filepath.Glob(filepath.Join(s.Config.NATS.DataDir, "jetstream", "*", "streams", "LEDGER", "msgs", "1.blk"))
	s.NoError(err)
	data, err := os.ReadFile(blocks[0])
	s.NoError(err)
	data[find(data, []byte(`"entity":"`+op.ID))+1] ^= 1
	s.NoError(os.WriteFile(blocks[0], data, 0o600))
	s.Advance(8 * day)
	s.Start()
	s.refuses(s.payment(), client.ErrUnavailable)
}

// mended checks that nothing calls the store damaged any more, also after a restart.
func (s *shop) mended() {
	s.t.Helper()
	for range 2 {
		s.await("the quarantine to end", func() bool { return strings.Contains(s.scrape(), "\nledger_quarantined_records 0") })
		s.restart()
	}
	conn, err := streams.Connect(streams.Connection{URL: s.Server.NATSURL(), User: s.backupUser(), Password: "test-" + s.backupUser()})
	s.NoError(err)
	defer conn.Close()
	backup := filepath.Join(s.t.TempDir(), "mended")
	s.NoError(streams.Backup(s.t.Context(), conn, backup))
	info, err := streams.CheckBackup(backup)
	s.NoError(err)
	s.NoError(info.Fault())
	s.NotContains(s.scrape(), `kind="damage"`)
}

var firstAndLast = map[string]func(data, part []byte) int{"first record": bytes.Index, "last record": bytes.LastIndex}

func TestAQuarantinedOrderComesBackFromABackup(t *testing.T) {
	t.Parallel()
	for name, find := range firstAndLast {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe)
			tooOld, backup := filepath.Join(t.TempDir(), "old"), filepath.Join(t.TempDir(), "new")
			s.NoError(streams.Backup(t.Context(), s.Conn, tooOld))
			paid := s.expect(s.payment(), events.StateSucceeded)
			s.expect(s.paymentFor("B"), events.StateSucceeded)
			s.NoError(streams.Backup(t.Context(), s.Conn, backup))
			s.damage(paid, find)

			log := streams.Open(s.Conn)
			defer log.Close()
			for _, dir := range []string{tooOld, backup} {
				left, err := ledger.CloseDamage(t.Context(), log)
				s.NoError(err)
				s.Equal([]events.EntityID{paid.ID.Entity()}, left)
				s.refuses(s.payment(), client.ErrUnavailable)
				_, err = ledger.Reinstate(t.Context(), log, func(visit func(streams.Stored) error) error { return streams.ReadBackup(dir, visit) }, paid.ID.Entity())
				s.NoError(err)
			}
			s.Equal(paid.Version, s.expect(s.payment(), events.StateSucceeded).Version)
			s.expect(refund("a", 100), events.StateSucceeded)
			s.charged(2)
			s.mended()
		})
	}
}

func TestTwoOperatorsSalvageAQuarantinedOrder(t *testing.T) {
	t.Parallel()
	for name, find := range firstAndLast {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe, withRoles)
			paid := s.expect(s.payment(), events.StateSucceeded)
			s.expect(s.paymentFor("B"), events.StateSucceeded)
			s.damage(paid, find)
			first, second := s.as("operator1"), s.as("operator2")

			var intents []events.JSON
			if name == "first record" {
				_, err := first.Salvage(t.Context(), orderID, "ticket 881", "one charge")
				s.Equal("intents", s.refusal(err, client.ErrInvalidRequest).Field)
				text, err := json.Marshal(s.payment())
				s.NoError(err)
				intents = append(intents, events.JSON(text))
			}
			proposed, err := first.Salvage(t.Context(), orderID, "ticket 881", "one charge", intents...)
			s.NoError(err)
			s.False(proposed.Salvaged)
			_, err = first.Salvage(t.Context(), orderID, "ticket 881", "one charge", intents...)
			s.refusal(err, client.ErrForbidden)
			s.refuses(s.payment(), client.ErrUnavailable)
			_, err = second.Salvage(t.Context(), orderID, "ticket 881", "one charge", intents...)
			s.NoError(err)

			s.in(s.must(s.Refresh(t.Context(), paid.ID)), events.StateSucceeded)
			s.Equal(paid.ID, s.expect(s.payment(), events.StateSucceeded).ID)
			s.expect(refund("a", 100), events.StateSucceeded)
			s.Equal(1, s.Charges(paid.ID))
			_, err = first.Salvage(t.Context(), orderID, "again", "one charge")
			s.refusal(err, client.ErrInvalidState)
			s.mended()
		})
	}
}
