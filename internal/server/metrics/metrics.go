// Package metrics serves a ledger's Prometheus metrics. docs/monitoring.md describes them.
//
// Counters count what this process did, so several nodes' are summed. Gauges
// are read from the log's fold at each scrape, so every node has the same.
package metrics

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/webhooks"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const maxScrapes = 4

// Metrics is one ledger's registry. It is an engine.Observer.
type Metrics struct {
	registry *prometheus.Registry

	operations, outcomes, attempts, retries, queries          *prometheus.CounterVec
	repeats, duplicateCharges, failures, deadlines, adoptions *prometheus.CounterVec
	checkoutWaits                                             *prometheus.CounterVec
	disputes, webhooks, requests, appends                     *prometheus.CounterVec
	refusedChanges, refusedIntents                            prometheus.Counter
	attemptTime, requestTime                                  *prometheus.HistogramVec
	appendTime                                                prometheus.Histogram
}

// New returns metrics whose every series exists at zero, so that a first increase is seen as one.
func New(accounts []events.AccountName, verbs []string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f := factory{promauto.With(registry)}
	account, verb := labelOf("account", accounts...), labelOf("verb", verbs...)
	return &Metrics{
		registry:   registry,
		operations: f.counter("ledger_operations_total", "Operations recorded.", account, typeLabel),
		outcomes:   f.counter("ledger_outcomes_total", "Changes of state, by the state entered.", account, stateLabel),
		attempts:   f.counter("ledger_attempts_total", "Attempts, by what their reply proved.", account, classLabel),
		retries:    f.counter("ledger_retries_total", "Attempts that were not the first of their call.", account, classLabel),
		queries:    f.counter("ledger_status_queries_total", "Status queries of a provider.", account, queryLabel),
		failures: f.counter("ledger_provider_failures_total",
			"Attempts and queries that failed because of the account or the network.", account, requestLabel, causeLabel),
		checkoutWaits: f.counter("ledger_checkout_waits_total", "Operations that became processing only to wait for the end of a checkout.", account),
		adoptions:     f.counter("ledger_adoptions_total", "Existing payments that orders have adopted.", account),
		deadlines:     f.counter("ledger_deadlines_passed_total", "Payments that were still unsent or in doubt at their deadline.", account),
		disputes:      f.counter("ledger_disputes_total", "Disputes and inquiries first heard of.", account),
		repeats:       f.counter("ledger_duplicates_absorbed_total", "Repeated intents answered with their existing operation.", account),
		duplicateCharges: f.counter("ledger_duplicate_charges_total",
			"Times that a provider was found to have moved the same money twice.", account),
		refusedChanges: f.counter("ledger_duplicates_refused_total", "Repeated intents refused because a parameter had changed.").WithLabelValues(),
		refusedIntents: f.counter("ledger_published_intents_refused_total", "Published intents that could not become an operation.").WithLabelValues(),
		webhooks:       f.counter("ledger_webhooks_total", "Webhook deliveries.", account, webhookLabel),
		requests:       f.counter("ledger_requests_total", "API requests answered.", verb, codeLabel),
		appends:        f.counter("ledger_appends_total", "Decisions offered to the log.", appendLabel),
		attemptTime:    f.histogram("ledger_attempt_duration_seconds", "From recording an attempt to its result.", account),
		requestTime:    f.histogram("ledger_request_duration_seconds", "Time to answer an API request, with any wait that it asked for.", verb),
		appendTime: f.NewHistogram(prometheus.HistogramOpts{
			Name: "ledger_append_duration_seconds", Help: "Time to store and sync a decision.", Buckets: secondsBuckets,
		}),
	}
}

// Handler adds the gauges, and returns what serves all the metrics. Call it once.
func (m *Metrics) Handler(gauges ...prometheus.Collector) http.Handler {
	m.registry.MustRegister(gauges...)
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// Committed counts the events of a stored decision.
func (m *Metrics) Committed(commit ledger.Commit) {
	for i := range commit.Writes {
		record := &commit.Writes[i].Record
		for _, event := range record.Events {
			if commit.Order != nil {
				m.count(commit.Order.Find(events.OperationID(record.Entity)), record.Time, event)
			} else if _, refused := event.(events.IntentRefused); refused {
				m.refusedIntents.Inc()
			}
		}
	}
}

func (m *Metrics) count(op *aggregate.Operation, at time.Time, event events.Event) {
	if op == nil { // The root of an order in parts is no operation.
		return
	}
	account := string(op.Account)
	switch event := event.(type) {
	case events.OperationRequested:
		m.operations.WithLabelValues(account, string(event.Type)).Inc()
	case events.StateChanged:
		if op.Adoption == nil || event.From != events.StatePending {
			m.outcomes.WithLabelValues(account, string(event.To)).Inc()
		}
		if event.Reason == events.ReasonCheckoutExpired || event.Reason == events.ReasonCheckoutClosing {
			m.checkoutWaits.WithLabelValues(account).Inc()
		}
	case events.PaymentAdopted:
		m.adoptions.WithLabelValues(account).Inc()
	case events.AttemptClassified:
		m.attempts.WithLabelValues(account, string(event.Class)).Inc()
		m.countFailure(account, "attempt", event.Cause)
		if event.Attempt > 1 {
			m.retries.WithLabelValues(account, string(event.Class)).Inc()
		}
		if call := op.Call(event.CallID); event.Attempt == call.Attempts() && event.Rule != events.RuleResultLost {
			m.attemptTime.WithLabelValues(account).Observe(max(0, at.Sub(call.LatestAt).Seconds()))
		}
	case events.StatusQueried:
		m.queries.WithLabelValues(account, string(event.Result)).Inc()
		m.countFailure(account, "query", event.Cause)
	case events.DeadlinePassed:
		m.deadlines.WithLabelValues(account).Inc()
	case events.DiscrepancyRaised:
		if event.Kind == events.DiscrepancyDuplicateCharge {
			m.duplicateCharges.WithLabelValues(account).Inc()
		}
		if event.Kind == events.DiscrepancyDispute {
			m.disputes.WithLabelValues(account).Inc()
		}
	default:
	}
}

func (m *Metrics) countFailure(account, request string, cause events.Cause) {
	if cause != "" {
		m.failures.WithLabelValues(account, request, string(cause)).Inc()
	}
}

// Submitted counts repeats. It takes no label from the intent, which is a caller's text.
func (m *Metrics) Submitted(_ events.Intent, result ledger.Submission, err error) {
	if err == nil && result.Repeat {
		m.repeats.WithLabelValues(string(result.Operation.Account)).Inc()
	}
	if refusal, ok := errors.AsType[*aggregate.RefusalError](err); ok && refusal.Code == aggregate.CodeParametersChanged {
		m.refusedChanges.Inc()
	}
}

// Appended counts a write to the log.
func (m *Metrics) Appended(took time.Duration, err error) {
	result := "unavailable"
	switch {
	case err == nil:
		result = "stored"
		m.appendTime.Observe(took.Seconds())
	case errors.Is(err, streams.ErrConflict):
		result = "conflict"
	case errors.Is(err, streams.ErrInvalid):
		result = "invalid"
	case errors.Is(err, streams.ErrOverloaded):
		result = "overloaded"
	case errors.Is(err, streams.ErrFull):
		result = "full"
	}
	m.appends.WithLabelValues(result).Inc()
}

// Answered counts an API reply.
func (m *Metrics) Answered(verb string, code client.Code, took time.Duration) {
	m.requests.WithLabelValues(verb, string(cmp.Or(code, codeOK))).Inc()
	m.requestTime.WithLabelValues(verb).Observe(took.Seconds())
}

// Delivered counts a webhook delivery.
func (m *Metrics) Delivered(account events.AccountName, result webhooks.Result) {
	m.webhooks.WithLabelValues(string(account), string(result)).Inc()
}
