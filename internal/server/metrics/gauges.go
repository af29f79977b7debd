package metrics

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const (
	probeTimeout = 2 * time.Second
	// keyWarningShare gives a short retention a short warning, or every attempt under way would raise one.
	keyWarningShare = 6
)

// openStates are those in which something is still to happen.
var openStates = [...]events.State{
	events.StatePending, events.StateRequiresAction, events.StateProcessing, events.StateUnknown, events.StateAuthorized,
}

// standing is an account's open work at one moment.
type standing struct {
	open                            [len(openStates)]int
	unknown                         int
	oldestUnknown, oldestPending    time.Duration
	keysNear, keysPast, holdsNear   int
	discrepancies, duplicateCharges int
	checkouts, expiredCheckouts     int
	oldestExpiredCheckout           time.Duration
	recovering                      bool
	paused                          bool
	waiting                         int
	lastWebhook                     int64
	keyWarning                      time.Duration
}

var (
	logUp       = prometheus.NewDesc("ledger_log_up", "1 if the log answered this scrape.", nil, nil)
	quarantined = prometheus.NewDesc("ledger_quarantined_records", "Damaged records that are not mended.", nil, nil)
	open        = prometheus.NewDesc("ledger_open_operations", "Operations on which something is still to happen.", []string{"account", "state"}, nil)
	down        = prometheus.NewDesc("ledger_account_down", "1 if this node finds the account down for this cause.", []string{"account", "cause"}, nil)

	accountGauges = []accountGauge{
		perAccount("ledger_unknown_operations", "Operations whose outcome is unknown.",
			func(s *standing) int { return s.unknown }),
		perAccount("ledger_oldest_unknown_age_seconds", "How long the oldest unknown operation has been unknown.",
			func(s *standing) float64 { return s.oldestUnknown.Seconds() }),
		perAccount("ledger_oldest_pending_age_seconds", "How long the oldest pending operation has been pending.",
			func(s *standing) float64 { return s.oldestPending.Seconds() }),
		perAccount("ledger_keys_near_expiry", "Unanswered operations whose key can be sent for less than four more hours.",
			func(s *standing) int { return s.keysNear }),
		perAccount("ledger_keys_expired", "Unanswered operations whose key can no longer be sent.",
			func(s *standing) int { return s.keysPast }),
		perAccount("ledger_holds_near_expiry", "Authorized payments whose hold ends within a day, or is past its time.",
			func(s *standing) int { return s.holdsNear }),
		perAccount("ledger_open_checkouts", "Hosted payments that wait for their shopper.",
			func(s *standing) int { return s.checkouts }),
		perAccount("ledger_expired_checkouts", "Checkouts that have run out, and wait for a report to show that nobody paid.",
			func(s *standing) int { return s.expiredCheckouts }),
		perAccount("ledger_oldest_expired_checkout_age_seconds", "How long ago the oldest of those ran out.",
			func(s *standing) float64 { return s.oldestExpiredCheckout.Seconds() }),
		perAccount("ledger_open_discrepancies", "Discrepancies that nobody has reviewed.",
			func(s *standing) int { return s.discrepancies }),
		perAccount("ledger_open_duplicate_charges", "Operations with a duplicate charge that nobody has reviewed.",
			func(s *standing) int { return s.duplicateCharges }),
		perAccount("ledger_account_paused", "1 if the account's sending is paused.",
			func(s *standing) int { return oneIf(s.paused) }),
		perAccount("ledger_account_recovering", "1 while the account has not recovered from a loss of records.",
			func(s *standing) int { return oneIf(s.recovering) }),
		perAccount("ledger_waiting_work", "Work that is due, and that this node has not started.",
			func(s *standing) int { return s.waiting }),
		perAccount("ledger_last_webhook_timestamp_seconds", "When the account's last webhook was stored, or 0 if none ever was.",
			func(s *standing) int64 { return s.lastWebhook }),
	}
)

type accountGauge struct {
	desc  *prometheus.Desc
	value func(*standing) float64
}

func perAccount[N int | int64 | float64](name, help string, value func(*standing) N) accountGauge {
	return accountGauge{prometheus.NewDesc(name, help, []string{"account"}, nil), func(s *standing) float64 { return float64(value(s)) }}
}

// Gauges reads a started engine at each scrape.
type Gauges struct {
	Engine *engine.Engine
	Log    *streams.Log
	Clock  ledger.Clock
}

// Describe implements prometheus.Collector.
func (Gauges) Describe(out chan<- *prometheus.Desc) {
	out <- logUp
	out <- quarantined
	out <- dataKeysMissing
	out <- dataKeysMended
	out <- open
	out <- down
	for _, gauge := range accountGauges {
		out <- gauge.desc
	}
}

// Collect implements prometheus.Collector.
func (g Gauges) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	_, err := g.Log.Last(ctx)
	set(logUp, float64(oneIf(err == nil)))
	for _, status := range g.Engine.AccountStatuses() {
		for _, cause := range events.Causes() {
			set(down, float64(oneIf(cause == status.Trouble.Cause)), string(status.Account), string(cause))
		}
	}
	g.collectDataKeys(out)
	accounts, damaged := g.survey()
	set(quarantined, float64(damaged))
	for name, s := range accounts {
		for i, state := range openStates {
			set(open, float64(s.open[i]), string(name), string(state))
		}
		for _, gauge := range accountGauges {
			set(gauge.desc, gauge.value(s), string(name))
		}
	}
}

// survey also has an account that was removed from the settings, for as long as it has open work.
func (g Gauges) survey() (accounts map[events.AccountName]*standing, damaged int) {
	accounts = map[events.AccountName]*standing{}
	of := func(name events.AccountName) *standing {
		if accounts[name] == nil {
			accounts[name] = &standing{keyWarning: min(events.KeyWarning, g.Engine.Policy(name).KeyRetention/keyWarningShare)}
		}
		return accounts[name]
	}
	now := g.Clock.Now()
	status := g.Engine.Survey(func(entity events.EntityID, watch events.Watch) {
		if entity.Kind() == events.EntityOperation {
			of(watch.Account).add(&watch, now)
		}
	})
	for name, waiting := range status.Waiting {
		s := of(name)
		s.recovering = g.Engine.Recovery(name).UnderWay()
		s.waiting, s.paused, s.lastWebhook = waiting, g.Engine.Paused(name), max(0, status.LastWebhook[name].Unix())
	}
	return accounts, status.Quarantined
}

func (s *standing) add(watch *events.Watch, now time.Time) {
	s.discrepancies += watch.Discrepancies
	s.duplicateCharges += oneIf(watch.DuplicateCharge)
	if i := slices.Index(openStates[:], watch.State); i >= 0 {
		s.open[i]++
	}
	switch watch.State {
	case events.StateUnknown:
		s.unknown++
		s.oldestUnknown = max(s.oldestUnknown, now.Sub(watch.Since))
		s.addKey(watch.SendBefore, now)
	case events.StatePending:
		s.oldestPending = max(s.oldestPending, now.Sub(watch.Since))
		s.addKey(watch.SendBefore, now)
	case events.StateRequiresAction, events.StateProcessing, events.StateAuthorized, events.StateSucceeded, events.StateRejected, events.StateFailed,
		events.StateCanceled, events.StateReversed:
	}
	s.checkouts += oneIf(watch.State == events.StateRequiresAction && !watch.CheckoutExpiresAt.IsZero())
	if age := now.Sub(watch.CheckoutExpiresAt); watch.RunsOut && age >= 0 {
		s.expiredCheckouts, s.oldestExpiredCheckout = s.expiredCheckouts+1, max(s.oldestExpiredCheckout, age)
	}
	// A payment that has succeeded in part may still hold the rest.
	s.holdsNear += oneIf(!watch.HoldExpiresAt.IsZero() && watch.HoldExpiresAt.Sub(now) <= events.HoldWarning)
}

func (s *standing) addKey(sendBefore, now time.Time) {
	switch {
	case sendBefore.IsZero():
	case !now.Before(sendBefore):
		s.keysPast++
	case sendBefore.Sub(now) <= s.keyWarning:
		s.keysNear++
	}
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
