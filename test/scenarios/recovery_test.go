package scenarios

import (
	"bytes"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

// forgetting plays what the log is then made to forget, by the restore of a backup from before. The restore comes after a time.
func (s *shop) forgetting(after time.Duration, play func()) {
	s.t.Helper()
	backup := filepath.Join(s.t.TempDir(), "backup")
	conn, err := streams.Connect(streams.Connection{URL: s.Server.NATSURL(), User: s.backupUser(), Password: "test-" + s.backupUser()})
	s.NoError(err)
	defer conn.Close()
	s.NoError(streams.Backup(s.t.Context(), conn, backup))
	play()
	s.Stop()
	s.Advance(after)
	s.Config.NATS.DataDir = s.t.TempDir()
	s.NoError(server.Restore(s.t.Context(), server.Options{Config: s.Config, Logger: slog.New(slog.DiscardHandler)}, backup))
	s.Start()
}

func (s *shop) backupUser() string {
	if s.Config.NATS.ConfigFile == "" {
		return ""
	}
	return "ledger"
}

func (s *shop) recovery() client.AccountRecovery {
	s.t.Helper()
	all, err := s.Recovery(s.t.Context())
	s.NoError(err)
	i := slices.IndexFunc(all.Accounts, func(a client.AccountRecovery) bool { return a.Account == s.account })
	s.GreaterOrEqual(i, 0, "the account has had no loss")
	return all.Accounts[i]
}

// recover lets time pass, and gives the ledger only the evidence that it cannot fetch by itself.
func (s *shop) recover() {
	s.t.Helper()
	s.Advance(2 * time.Hour)
	if s.account == adyen {
		var report bytes.Buffer
		s.NoError(s.Sandbox.WriteReport(&report, sandbox.AdyenPaymentAccounting, 0))
		s.cover(report.Bytes(), s.recovery().From.Add(-time.Hour))
	}
	s.await("the recovery to end", func() bool { return !s.recovery().EndedAt.IsZero() })
}

// cover imports a report of Adyen's as complete from a time until now.
func (s *shop) cover(report []byte, from time.Time) {
	s.t.Helper()
	now := s.Sandbox.Now()
	job := reports.Import{
		Readers: config.ReportReaders(), Account: adyen, To: s.Server.Reports().Importer("finance"),
		Sources: []reports.Source{{Name: "report.csv", Content: io.NewSectionReader(bytes.NewReader(report), 0, int64(len(report)))}},
		Period:  func(*time.Location) (_, _ time.Time, _ error) { return from, now, nil },
	}
	_, err := job.Run(s.t.Context())
	s.NoError(err)
}

// ends brings an operation's outcome, by webhook where the provider's reply does not.
func (s *shop) ends(intent events.Intent, state events.State) client.Operation {
	s.t.Helper()
	id := s.start(intent).ID
	return s.Until(id, func(op client.Operation) bool {
		s.deliver()
		return op.State == state
	})
}

func TestACancelAfterARestoreGoesToTheProvider(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.forgetting(time.Minute, func() { s.ends(s.hold(), events.StateAuthorized) })
		again := s.start(s.hold())
		s.start(cancel())
		next := s.start(s.successor(again))
		s.True(next.Waiting)
		s.False(s.order().MayPayAgain)

		s.operate("resume")
		s.EnableWebhooks()
		s.recover()
		s.fulfilledBy(s.UntilState(next.ID, events.StateSucceeded))
		s.Zero(s.moved(sandbox.EffectAuthorisation), "the forgotten hold is released")
		s.EqualValues(4200, s.moved(sandbox.EffectCharge))
	})
}

func TestACancelAfterARestoreDoesNotFreeAnOrderThatIsPaid(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.forgetting(time.Minute, func() { s.ends(s.payment(), events.StateSucceeded) })
		again := s.start(s.payment())
		// Stripe's evidence may be in already, and they are then refused.
		_, _ = s.Submit(s.t.Context(), cancel(), 0)
		_, _ = s.Submit(s.t.Context(), s.successor(again), 0)
		s.recover()
		s.operate("resume")
		s.fulfilledBy(s.UntilState(again.ID, events.StateSucceeded))
		s.await("the order to come to rest", func() bool {
			return !slices.ContainsFunc(s.order().Operations, func(op client.Operation) bool { return op.State.Open() })
		})
		s.charged(1)
	})
}

func TestAKeyThatMayBeDeadWaitsForEvidence(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.forgetting(6*day+20*time.Hour, func() { s.ends(s.hold(), events.StateAuthorized) })
		sent := len(s.sends(sandbox.CallPayment))
		s.operate("resume")
		again, fresh := s.start(s.hold()), s.start(s.paymentFor("B"))
		s.await("the new payment to be held", func() bool { return len(s.eventsOf(fresh, "key.doubted")) > 0 })
		s.True(s.must(s.Get(s.t.Context(), fresh.ID)).InDoubt)
		s.Len(s.sends(sandbox.CallPayment), sent)
		s.Contains(s.recovery().NextSteps[len(s.recovery().NextSteps)-1], "nothing that moves money is sent")

		s.recover()
		s.Zero(s.UntilState(again.ID, events.StateAuthorized).Attempts)
		s.UntilState(fresh.ID, events.StateSucceeded)
		s.EqualValues(4200, s.moved(sandbox.EffectAuthorisation))
		s.EqualValues(4200, s.moved(sandbox.EffectCharge))
	})
}

// orderLife plays a decline, a hold that replaces it, its capture and a refund of it all, and returns those intents.
func (s *shop) orderLife() []events.Intent {
	s.t.Helper()
	declined := s.ends(s.paymentBy("pm_declined"), events.StateFailed)
	hold := s.hold()
	hold.Supersedes = declined.ID
	s.ends(hold, events.StateAuthorized)
	s.ends(capture("", 0), events.StateSucceeded)
	s.ends(refund("all", 4200), events.StateSucceeded)
	return []events.Intent{s.paymentBy("pm_declined"), hold, capture("", 0), refund("all", 4200)}
}

func (s *shop) livedOnce(operations []client.Operation) {
	s.t.Helper()
	for _, op := range operations {
		s.Until(op.ID, func(op client.Operation) bool {
			declined := op.Type == events.KindPayment && op.Supersedes == ""
			return op.State == events.StateSucceeded || (declined && op.State.Void())
		})
	}
	order := s.order()
	s.Equal([]events.Amount{4200, 4200}, []events.Amount{order.Totals.Captured, order.Totals.Refunded})
	s.Equal([]events.Amount{4200, 4200}, []events.Amount{s.moved(sandbox.EffectCapture), s.moved(sandbox.EffectRefund)})
	s.False(order.MayPayAgain)
}

func TestForgottenIntentsMeetTheirEffectsInAnyOrder(t *testing.T) {
	t.Parallel()
	for name, sequence := range map[string][]int{"as sent": {0, 1, 2, 3}, "reversed": {3, 2, 1, 0}, "refund first": {0, 3, 2, 1}} {
		for when, longAfter := range map[string]bool{"before the resume": false, "long after": true} {
			t.Run(name+", "+when, func(t *testing.T) {
				onBoth(t, func(s *shop) {
					var intents []events.Intent
					s.forgetting(8*day, func() { intents = s.orderLife() })
					if longAfter {
						s.recover()
						s.operate("resume")
						s.Advance(400 * day)
						s.restart()
						s.Equal(4, s.recovery().ForgottenCount)
					}
					var again []client.Operation
					for _, i := range sequence {
						again = append(again, s.start(intents[i]))
					}
					if !longAfter {
						s.recover()
						s.operate("resume")
					}
					s.livedOnce(again)
					s.await("nothing to be forgotten", func() bool { return s.recovery().ForgottenCount == 0 })
				})
			})
		}
	}
}

func TestAForgottenRefundWhoseWebhookComesFirst(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.ends(s.payment(), events.StateSucceeded)
		s.forgetting(time.Minute, func() {
			s.Until(s.start(refund("all", 4200)).ID, func(op client.Operation) bool { return op.State != events.StatePending })
		})
		s.deliver()
		s.EqualValues(4200, s.order().Totals.Refunded)
		s.Zero(s.UntilState(s.start(refund("all", 4200)).ID, events.StateSucceeded).Attempts)
		s.EqualValues(4200, s.order().Totals.Refunded)
		s.EqualValues(4200, s.moved(sandbox.EffectRefund))
	})
}

func TestAnIntentWhosePaymentNeverComesBackIsRefusedInTheEnd(t *testing.T) {
	s := open(t, stripe)
	s.forgetting(time.Minute, func() { s.expect(ledgertest.Payment(adyen, "B"), events.StateSucceeded) })
	refusals := s.consumeRefusals()
	orphan := s.start(refund("a", 100))
	s.True(orphan.Waiting)
	s.refuses(refund("a", 200), client.ErrParametersChanged)
	s.recover()
	s.account = adyen
	s.recover()
	s.Equal(client.ErrNotFound, refusals.next().Error.Code)
	s.is(orphan, events.StateRejected)
	s.refuses(refund("a", 100), client.ErrNotFound)
}

func TestARecoveryWithoutEvidenceTakesTwoOperators(t *testing.T) {
	s := open(t, adyen, withRoles)
	s.forgetting(8*day, func() {})
	first, second := s.as("operator1"), s.as("operator2")
	for _, operator := range []*shop{first, second} {
		s.NoError(operator.Call(t.Context(), "resume", map[string]any{"account": adyen, "reason": "restored", "override": true}, &struct{}{}))
	}
	fresh := s.start(s.payment())
	s.Zero(s.recovery().EndedAt, "a resume does not end it")

	_, err := first.EndRecovery(t.Context(), adyen, "the portal shows nothing")
	s.NoError(err)
	_, err = first.EndRecovery(t.Context(), adyen, "again")
	s.refusal(err, client.ErrForbidden)
	s.is(fresh, events.StatePending)
	_, err = second.EndRecovery(t.Context(), adyen, "I looked too")
	s.NoError(err)
	s.Equal(1, s.Charges(s.UntilState(fresh.ID, events.StateSucceeded).ID))
	s.Equal([]events.Actor{"operator1", "operator2"}, []events.Actor{s.recovery().ProposedBy, s.recovery().ApprovedBy})
}

func TestAResumeBeforeEveryAccountHasRecoveredTakesTwoOperators(t *testing.T) {
	s := open(t, adyen, withRoles)
	s.forgetting(time.Minute, func() {})
	first, second := s.as("operator1"), s.as("operator2")
	end := func(account events.AccountName) {
		for _, operator := range []*shop{first, second} {
			_, err := operator.EndRecovery(t.Context(), account, "the portal shows nothing")
			s.NoError(err)
		}
	}
	override := true
	resume := func(operator *shop) (paused bool, err error) {
		var reply struct {
			Paused bool `json:"paused"`
		}
		err = operator.Call(t.Context(), "resume", map[string]any{"account": stripe, "reason": "restored", "override": override}, &reply)
		return reply.Paused, err
	}
	stays := func(operator *shop) bool {
		paused, err := resume(operator)
		s.NoError(err)
		return paused
	}
	pause := func() {
		s.NoError(first.Call(t.Context(), "pause", map[string]string{"account": string(stripe), "reason": "wait"}, &struct{}{}))
	}

	end(stripe)
	fresh := s.start(ledgertest.Payment(stripe, "B"))
	s.True(stays(first), "Adyen may have been paid for this order")
	_, err := resume(first)
	s.refusal(err, client.ErrForbidden)
	override = false
	_, err = resume(second)
	s.Equal("override", s.refusal(err, client.ErrInvalidState).Field, "a plain resume approves nothing")
	override = true
	pause()
	s.True(stays(second), "the pause withdrew the proposal")
	s.restart()
	first, second = s.as("operator1"), s.as("operator2")
	s.is(fresh, events.StatePending)
	s.Zero(s.Charges(fresh.ID))
	s.False(stays(first))
	s.Equal(1, s.Charges(s.UntilState(fresh.ID, events.StateSucceeded).ID))

	pause()
	end(adyen)
	override = false
	s.False(stays(first), "one is enough after the recovery")
}

func TestAnAccountThatTheSettingsLackedAtALossRecoversWhenItIsBack(t *testing.T) {
	s := open(t, adyen)
	all := maps.Clone(s.Config.Accounts)
	s.forgetting(8*day, func() {
		s.ends(s.payment(), events.StateSucceeded)
		s.Config.Accounts = map[events.AccountName]config.Account{stripe: all[stripe]}
	})
	s.Config.Accounts = all
	s.restart()
	s.True(s.recovery().Paused)
	s.operate("resume")
	again := s.start(s.payment())
	s.recover()
	s.UntilState(again.ID, events.StateSucceeded)
	s.charged(1)

	s.restart()
	s.False(s.recovery().Paused || s.recovery().EndedAt.IsZero(), "it recovers once")
}
