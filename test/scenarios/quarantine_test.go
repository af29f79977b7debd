package scenarios

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/disk"
)

// damage flips a bit of each operation's first or last record, and lets their keys die.
func (s *shop) damage(find func(data, part []byte) int, ops ...client.Operation) {
	s.t.Helper()
	s.Stop()
	blocks, err := filepath.Glob(filepath.Join(s.Config.NATS.DataDir, "jetstream", "*", "streams", "LEDGER", "msgs", "*.blk"))
	s.NoError(err)
	data, err := os.ReadFile(blocks[0])
	s.NoError(err)
	for _, op := range ops {
		data[find(data, []byte(`"entity":"`+op.ID))+1] ^= 1
	}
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
	conn := s.storeConn()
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
			// The payment's last record then ends a decision that began with one of the refund's.
			s.expect(refund("before", 100), events.StateSucceeded)
			paid = s.must(s.Get(t.Context(), paid.ID))
			s.expect(s.paymentFor("B"), events.StateSucceeded)
			s.NoError(streams.Backup(t.Context(), s.Conn, backup))
			s.damage(find, paid)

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
			s.Equal([]audit.MendKind{audit.MendReinstated}, slices.Compact(s.audited(nil)))
		})
	}
}

func TestTwoOperatorsSalvageAQuarantinedOrder(t *testing.T) {
	t.Parallel()
	for name, find := range firstAndLast {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe, withRoles)
			paid := s.expect(s.payment(), events.StateSucceeded)
			s.expect(refund("before", 100), events.StateSucceeded)
			s.expect(s.paymentFor("B"), events.StateSucceeded)
			s.damage(find, paid)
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
			s.Equal([]audit.MendKind{audit.MendWrittenOff, audit.MendSalvaged}, slices.Compact(s.audited(nil)))
		})
	}
}

func TestARefundWhoseRequestIsDamagedIsSalvagedAsItWasSubmitted(t *testing.T) {
	s := open(t, stripe, withRoles)
	backup := filepath.Join(t.TempDir(), "before")
	conn := s.storeConn()
	s.NoError(streams.Backup(t.Context(), conn, backup))
	conn.Close()
	s.expect(s.payment(), events.StateSucceeded)
	refunded := s.expect(refund("a", 100), events.StateSucceeded)
	s.expect(s.paymentFor("B"), events.StateSucceeded)
	s.damage(bytes.Index, refunded)

	s.await("the recovery to name the damage", func() bool {
		recovery, err := s.Recovery(t.Context())
		return err == nil && recovery.QuarantinedRecords > 0 && slices.Contains(recovery.Quarantined, refunded.ID.Entity())
	})
	conn = s.storeConn()
	defer conn.Close()
	log := streams.Open(conn)
	defer log.Close()
	left, err := ledger.Reinstate(t.Context(), log, func(visit func(streams.Stored) error) error { return streams.ReadBackup(backup, visit) }, refunded.ID.Entity())
	s.NoError(err)
	s.Contains(left, ledger.Reinstated{Entity: refunded.ID.Entity(), OrderID: orderID, Problem: ledger.CopyLacksRecord(refunded.ID.Entity())})

	for _, operator := range []string{"operator1", "operator2"} {
		_, err := s.as(operator).Salvage(t.Context(), orderID, "ticket 881", "one refund", events.JSON(`{"order_id":"`+orderID+`","type":"refund","reference":"a","amount":100}`))
		s.NoError(err)
	}
	s.Equal(refunded.ID, s.expect(refund("a", 100), events.StateSucceeded).ID)
	s.EqualValues(100, s.moved(sandbox.EffectRefund))
}

// audited requires that an export verifies, and returns how it says that damage was made good.
func (s *shop) audited(extends *audit.Manifest) (kinds []audit.MendKind) {
	s.t.Helper()
	dir, manifest := s.export()
	s.Equal(manifest.Counts.Damaged, manifest.Counts.Mended)
	report, err := audit.Verify(s.t.Context(), dir, audit.VerifyOptions{Extends: extends})
	s.NoError(err)
	s.Empty(report.Problems)
	for _, mend := range report.Mends {
		kinds = append(kinds, mend.Kind)
	}
	return kinds
}

func (s *shop) export() (string, audit.Manifest) {
	s.t.Helper()
	conn := s.storeConn()
	defer conn.Close()
	dir, log := s.t.TempDir(), streams.Open(conn)
	defer log.Close()
	manifest, err := audit.Export(s.t.Context(), log, dir, audit.ExportOptions{})
	s.NoError(err)
	return dir, manifest
}

func (s *shop) storeConn() *nats.Conn {
	s.t.Helper()
	conn, err := streams.Connect(streams.Connection{URL: s.Server.NATSURL(), User: s.backupUser(), Password: "test-" + s.backupUser()})
	s.NoError(err)
	return conn
}

func (s *shop) reinstate(backup string) []ledger.Reinstated {
	s.t.Helper()
	log := streams.Open(s.Conn)
	defer log.Close()
	results, err := ledger.Reinstate(s.t.Context(), log, func(visit func(streams.Stored) error) error { return streams.ReadBackup(backup, visit) })
	s.NoError(err)
	return results
}

func TestABackupBringsBackTheOneOfTwoDamagedOrdersThatItHas(t *testing.T) {
	s := open(t, stripe)
	early, late := filepath.Join(t.TempDir(), "early"), filepath.Join(t.TempDir(), "late")
	a := s.expect(s.payment(), events.StateSucceeded)
	s.NoError(streams.Backup(t.Context(), s.Conn, early))
	b := s.expect(s.paymentFor("B"), events.StateSucceeded)
	s.expect(s.paymentFor("C"), events.StateSucceeded)
	s.NoError(streams.Backup(t.Context(), s.Conn, late))
	_, before := s.export()
	s.damage(bytes.LastIndex, a, b)

	results := s.reinstate(early)
	s.Len(results, 1)
	s.Empty(results[0].Problem)
	s.Equal(a.Version, s.expect(s.payment(), events.StateSucceeded).Version)
	s.refuses(s.paymentFor("B"), client.ErrUnavailable)
	_, half := s.export()
	s.Equal([]int64{2, 1}, []int64{half.Counts.Damaged, half.Counts.Mended})

	s.reinstate(late)
	s.Equal(b.Version, s.expect(s.paymentFor("B"), events.StateSucceeded).Version)
	s.charged(3)
	s.Equal([]audit.MendKind{audit.MendReinstated, audit.MendReinstated}, s.audited(&before))
}

func TestABackupDoesNotTakeAnOrderBackToAnEarlierState(t *testing.T) {
	s := open(t, stripe)
	backup := filepath.Join(t.TempDir(), "backup")
	paid := s.expect(s.hold(), events.StateAuthorized)
	s.NoError(streams.Backup(t.Context(), s.Conn, backup))
	s.expect(capture("a", 100), events.StateSucceeded)
	s.expect(s.paymentFor("B"), events.StateSucceeded)
	// Every record of the payment is hidden, so only the server's count shows that the backup lacks some.
	s.Stop()
	files, err := disk.Find(s.Config.NATS.DataDir, "LEDGER")
	s.NoError(err)
	messages, err := files.With(`"entity":"` + string(paid.ID))
	s.NoError(err)
	for _, message := range messages {
		s.NoError(message.Suffer(disk.FlipData))
	}
	s.Start()

	results := s.reinstate(backup)
	s.Len(results, 1)
	s.Contains(results[0].Problem, "which may be its last")
	s.refuses(s.hold(), client.ErrUnavailable)
}
