package scenarios

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

var notCharged = events.Resolution{Verdict: events.VerdictNotCharged, Reason: "ticket 881", Evidence: "not in the provider's portal"}

// withRoles runs the shipped nats.conf. The shop is the user service.
func withRoles(c *config.Config) {
	c.NATS.ConfigFile, c.NATS.User, c.NATS.Password = "../../nats.conf", "service", "test-service"
}

// as returns the shop as another user of nats.conf.
func (s *shop) as(user string) *shop {
	s.t.Helper()
	conn, err := streams.Connect(streams.Connection{URL: s.Server.NATSURL(), User: user, Password: "test-" + user},
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	s.NoError(err)
	s.t.Cleanup(conn.Close)
	rig, other := *s.Rig, *s
	rig.Conn, rig.Client, other.Rig = conn, client.New(conn), &rig
	return &other
}

func (s *shop) operate(verb string) {
	s.t.Helper()
	s.NoError(s.Call(s.t.Context(), verb, map[string]string{"account": string(s.account), "reason": "incident 42"}, &struct{}{}))
}

func TestResendUsesTheSameKey(t *testing.T) {
	t.Parallel()
	for _, fault := range []sandbox.FaultKind{sandbox.DisconnectBefore, sandbox.DisconnectAfter} {
		t.Run(string(fault), func(t *testing.T) {
			onBoth(t, func(s *shop) {
				op, operator := s.lose(s.payment(), fault), s.as("operator1")
				_, err := operator.Resend(s.t.Context(), op.ID, "")
				s.Equal("reason", s.refusal(err, client.ErrInvalidRequest).Field)
				s.must(operator.Resend(s.t.Context(), op.ID, "the outage is over"))
				s.UntilState(op.ID, events.StateSucceeded)
				_, err = operator.Resend(s.t.Context(), op.ID, "once more")
				s.refusal(err, client.ErrInvalidState)

				ordered := s.eventsOf(op, "resend.requested")[0]
				s.EqualValues("operator1", ordered.Actor)
				s.Contains(ordered.Summary, "the outage is over")
				s.Len(s.sends(), attempts+1)
				s.sameBytes(op, s.sends())
				s.as("auditor").paidOnce(op)
			}, withRoles)
		})
	}
}

func TestResolveAsCharged(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		charged := events.Resolution{
			Verdict: events.VerdictCharged, Reason: "ticket 881", ProviderReference: events.Reference(s.Sandbox.Effects()[0].PaymentReference),
		}
		_, err := s.Resolve(s.t.Context(), op.ID, charged, false)
		s.Equal("evidence", s.refusal(err, client.ErrInvalidRequest).Field)
		charged.Evidence = "seen in the provider's portal"
		s.in(s.must(s.Resolve(s.t.Context(), op.ID, charged, false)), events.StateSucceeded)
		s.complete(refund("return", 200))
		s.Empty(s.discrepancies(op))
		s.paidOnce(op)
	})
}

func TestNotChargedTakesProofOrTwoOperators(t *testing.T) {
	onBoth(t, func(s *shop) {
		op, first, second := s.lose(s.payment(), sandbox.DisconnectBefore), s.as("operator1"), s.as("operator2")
		_, err := first.Resolve(s.t.Context(), op.ID, notCharged, false)
		s.Contains(s.refusal(err, client.ErrInvalidState).Message, "nothing proves")
		proposed := s.in(s.must(first.Resolve(s.t.Context(), op.ID, notCharged, true)), events.StateUnknown)
		s.EqualValues("operator1", proposed.OverrideProposedBy)
		_, err = s.as("operator1").Resolve(s.t.Context(), op.ID, notCharged, true)
		s.refusal(err, client.ErrForbidden)
		s.refuses(s.successor(op), client.ErrNotSupersedable)

		s.True(s.in(s.must(second.Resolve(s.t.Context(), op.ID, notCharged, true)), events.StateFailed).MayPayAgain)
		resolved := s.eventsOf(op, "operation.resolved")[0]
		s.EqualValues("operator2", resolved.Actor)
		s.Contains(resolved.Summary, "operator1")
		s.Contains(resolved.Summary, "ticket 881")
		s.as("auditor").paidOnce(s.expect(s.successor(op), events.StateSucceeded))
	}, withRoles)
}

func TestOverrideIsImpossibleWithoutUsers(t *testing.T) {
	s := open(t, adyen)
	op := s.lose(s.payment(), sandbox.DisconnectAfter)
	_, err := s.Resolve(t.Context(), op.ID, notCharged, true)
	s.refusal(err, client.ErrForbidden)
	s.Empty(s.is(op, events.StateUnknown).OverrideProposedBy)
	s.charged(1)
}

func TestEvidenceAgainstNotChargedRaisesADiscrepancy(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		s.must(s.as("operator1").Resolve(s.t.Context(), op.ID, notCharged, true))
		s.must(s.as("operator2").Resolve(s.t.Context(), op.ID, notCharged, true))
		s.deliver()
		s.Equal([]events.DiscrepancyKind{events.DiscrepancyContradiction}, s.discrepancies(op))
		reviewed := s.must(s.as("operator1").Resolve(s.t.Context(), op.ID, events.Resolution{Verdict: events.VerdictReviewed, Reason: "shipped"}, false))
		s.True(reviewed.Discrepancies[0].Reviewed)
		s.as("auditor").paidOnce(op)
	}, withRoles)
}

func TestEvidenceAgainstChargedRaisesADiscrepancy(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.paymentBy("pm_declined"), sandbox.DisconnectAfter)
		s.must(s.Resolve(s.t.Context(), op.ID, events.Resolution{Verdict: events.VerdictCharged, Reason: "ticket 881", Evidence: "a screenshot"}, false))
		s.deliver()
		s.is(op, events.StateFailed)
		s.Contains(s.discrepancies(op), events.DiscrepancyContradiction)
		s.charged(0)
	})
}

func TestPauseOutlastsARestart(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.as("operator1").operate("pause")
		op := s.in(s.start(s.payment()), events.StatePending)
		s.Advance(10 * day)
		s.restart()
		other := s.paymentFor("B")
		other.Account = either(s, adyen, stripe)
		s.expect(other, events.StateSucceeded)
		s.Contains(s.is(op, events.StatePending).NextStep.What, "resumes")
		s.Empty(s.Sandbox.Requests(string(op.ID)))

		s.as("operator2").operate("resume")
		s.UntilState(op.ID, events.StateSucceeded)
		s.restart()
		s.expect(s.paymentFor("C"), events.StateSucceeded)
		var actors []events.Actor
		for _, stored := range s.as("auditor").records() {
			if stored.Record.Entity.Kind() == events.EntityAccount {
				actors = append(actors, stored.Record.Actor)
			}
		}
		s.Equal([]events.Actor{"operator1", "operator2"}, actors)
		s.charged(3)
	}, withRoles)
}

func TestKeyThatExpiresDuringAPauseIsNotSent(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.failCharge(sandbox.DisconnectAfter)
		op := s.start(s.payment())
		s.await("the failure", func() bool { return len(s.rules(op)) == either(s, 2, 1) })
		s.operate("pause")
		s.Advance(8 * day)
		s.operate("resume")
		s.await("sending to stop", func() bool { return len(s.eventsOf(op, "sending.stopped")) == 1 })
		s.Len(s.sends(), 1)
		s.charged(1)
	}, slowRetries, func(c *config.Config) { c.Retry.Budget = config.For(30 * day) })
}

func TestEachRoleHasItsVerbs(t *testing.T) {
	s := open(t, stripe, withRoles)
	reading := []string{"get", "order", "history"}
	all := append([]string{"submit", "continue", "subscribe", "refresh", "resend", "resolve", "pause", "resume"}, reading...)
	for user, allowed := range map[string][]string{
		"service":   append([]string{"submit", "continue", "subscribe", "refresh"}, reading...),
		"operator1": append([]string{"refresh", "resend", "resolve", "pause", "resume"}, reading...),
		"support":   append([]string{"refresh"}, reading...), "auditor": reading, "projector": reading,
	} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			caller := s.as(user)
			var who struct{ Actor string }
			require.NoError(t, caller.Call(t.Context(), "whoami", struct{}{}, &who))
			require.Equal(t, user, who.Actor)
			for _, verb := range all {
				// An empty request that reaches the ledger is invalid.
				want := map[bool]client.Code{true: client.ErrInvalidRequest, false: client.ErrForbidden}[slices.Contains(allowed, verb)]
				require.ErrorIs(t, caller.Call(t.Context(), verb, struct{}{}, &struct{}{}), want, verb)
			}
		})
	}
}

func TestOnlyServicesSeeTheNextAction(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.paymentBy("pm_3ds"), events.StateRequiresAction)
		s.NotEmpty(s.is(op, events.StateRequiresAction).NextAction)
		s.EqualValues("service", s.history(op)[0].Actor)
		for _, user := range []string{"support", "operator1", "auditor"} {
			staff := s.as(user)
			s.Empty(staff.is(op, events.StateRequiresAction).NextAction)
			s.Empty(staff.order().Operations[0].NextAction)
			for _, event := range staff.history(op) {
				s.NotContains(event.Data, op.NextAction)
			}
		}
		s.Empty(s.must(s.as("support").Refresh(s.t.Context(), op.ID)).NextAction)
		if s.account == stripe {
			s.EqualValues("support", s.eventsOf(op, "status.queried")[0].Actor)
		}
		s.charged(0)
	}, withRoles)
}

func TestServicePublishesAndConsumesUnderItsRole(t *testing.T) {
	s := open(t, adyen, withRoles)
	s.publish(s.payment())
	s.Equal(events.StateSucceeded, s.consumeOutcomes("shop").next().State)
	s.Equal(orderID, s.consumeFulfilments().next().OrderID)
	s.awaitAcknowledged()
	s.charged(1)
}

func TestHistoryIsPagedAndCanStopInThePast(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		s.Advance(10 * time.Minute)
		s.deliver()
		whole := s.history(op)
		s.Len(whole, s.is(op, events.StateSucceeded).Version)

		var paged []client.Event
		for page := (client.History{Next: -1}); page.Next != 0; paged = append(paged, page.Events...) {
			page = client.History{}
			s.NoError(s.Call(s.t.Context(), "history", map[string]any{"id": op.ID, "after": len(paged), "limit": 4}, &page))
			s.LessOrEqual(len(page.Events), 4)
		}
		s.Equal(whole, paged)

		for _, asOf := range []string{strconv.Itoa(op.Version), op.UpdatedAt.Add(time.Minute).In(time.FixedZone("", 7200)).Format(time.RFC3339)} {
			then, err := s.History(s.t.Context(), op.ID, asOf)
			s.NoError(err)
			s.Equal(whole[:op.Version], then.Events)
			s.Equal(events.StateUnknown, then.State)
			s.Zero(then.Next)
		}
		before, err := s.History(s.t.Context(), op.ID, "2001-01-01T00:00:00Z")
		s.NoError(err)
		s.Empty(before.Events)
		_, err = s.History(s.t.Context(), op.ID, "yesterday")
		s.Equal("as_of", s.refusal(err, client.ErrInvalidRequest).Field)
		s.paidOnce(op)
	})
}
