package scenarios

import (
	"log/slog"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

// onBothWithArchive gives each shop an archive of its own.
func onBothWithArchive(t *testing.T, play func(*shop)) {
	t.Helper()
	onBoth(t, play, func(c *config.Config) { c.Archive.URL = "file://" + t.TempDir() })
}

// retire leaves all that has happened so far in the archive alone, and nothing of it in the ledger's memory.
func (s *shop) retire() {
	s.t.Helper()
	for range 2 {
		_, err := s.Archive(s.t.Context())
		s.NoError(err)
	}
	s.restart()
}

func TestAnArchivedOrderIsLikeAnyOther(t *testing.T) {
	onBothWithArchive(t, func(s *shop) {
		held := s.expect(s.hold(), events.StateAuthorized)
		s.retire()
		s.complete(capture("all", 4200))
		s.retire()
		// Only the log can stop a second charge once the provider has forgotten the key.
		s.Advance(10 * day)
		s.Equal(held.ID, s.expect(s.hold(), events.StateSucceeded).ID)
		changed := s.hold()
		changed.Amount++
		s.refuses(changed, client.ErrParametersChanged)
		s.complete(refund("r", 200))
		s.retire()
		s.refuses(refund("too much", 4001), client.ErrAmountExceeded)
		s.NoError(s.Sandbox.OpenDispute(string(held.ID)))
		s.deliver()
		s.Contains(s.discrepancies(held), events.DiscrepancyDispute)
		s.EqualValues(200, s.moved(sandbox.EffectRefund))
		s.Len(s.eventsOf(held, "operation.requested"), 1)
		s.fulfilledBy(held)
	})
}

func TestWorkThatIsOpenAtARollGoesOn(t *testing.T) {
	onBothWithArchive(t, func(s *shop) {
		lost := s.lose(s.payment(), sandbox.DisconnectAfter)
		s.operate("pause")
		waiting := s.start(s.paymentFor("B"))
		s.retire()
		late := s.start(s.paymentFor("C"))
		s.deliver()
		s.UntilState(lost.ID, events.StateSucceeded)
		s.is(waiting, events.StatePending)
		s.is(late, events.StatePending)
		s.charged(1)

		s.operate("resume")
		s.UntilState(waiting.ID, events.StateSucceeded)
		s.UntilState(late.ID, events.StateSucceeded)
		s.charged(3)

		s.Stop()
		other := s.Config
		other.Namespace = "another"
		_, err := server.Start(s.t.Context(), server.Options{Config: other, Logger: slog.New(slog.DiscardHandler)})
		s.ErrorContains(err, "namespace")
	})
}

func TestANewOrderAsksNothingOfTheArchive(t *testing.T) {
	onBothWithArchive(t, func(s *shop) {
		s.complete(s.payment())
		s.operate("pause")
		s.operate("resume")
		s.retire()
		s.complete(s.paymentFor("first"))
		requests := func() string {
			return regexp.MustCompile(`\nledger_archive_requests_total \d+`).FindString(s.scrape())
		}
		// The ledger's own loops may still be reading after its start.
		order := 'a'
		s.await("three orders in a row that ask nothing", func() bool {
			before := requests()
			s.NotEmpty(before)
			for range 3 {
				s.complete(s.paymentFor(events.OrderID(order)))
				order++
			}
			return requests() == before
		})
	})
}

func TestARestoreFromBeforeARollChargesNothingAgain(t *testing.T) {
	onBothWithArchive(t, func(s *shop) {
		kept := s.ends(s.paymentFor("B"), events.StateSucceeded)
		s.retire()
		backup := filepath.Join(s.t.TempDir(), "backup")
		archive, err := s.Config.OpenArchive()
		s.NoError(err)
		defer archive.Close()
		s.NoError(streams.Backup(s.t.Context(), s.Conn, backup, streams.WithArchive(archive)))
		s.ends(s.payment(), events.StateSucceeded)
		s.retire()
		s.Stop()
		s.Advance(time.Minute)
		s.Config.NATS.DataDir = s.t.TempDir()
		s.NoError(server.Restore(s.t.Context(), server.Options{Config: s.Config, Logger: slog.New(slog.DiscardHandler)}, backup))
		s.Start()

		// The loss and its pause are archived too.
		s.retire()
		s.is(kept, events.StateSucceeded)
		again := s.start(s.payment())
		s.recover()
		s.operate("resume")
		s.UntilState(again.ID, events.StateSucceeded)
		s.charged(2)
	})
}
