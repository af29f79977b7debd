package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/webhooks"
)

const codeOK = "ok"

var secondsBuckets = []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}

var (
	typeLabel = labelOf("type", events.KindPayment, events.KindCapture, events.KindCancel, events.KindRefund,
		events.KindTransfer, events.KindTransferReversal, events.KindPayout)
	stateLabel = labelOf("state",
		events.StatePending, events.StateRequiresAction, events.StateProcessing, events.StateUnknown, events.StateAuthorized,
		events.StateSucceeded, events.StateRejected, events.StateFailed, events.StateCanceled, events.StateReversed)
	classLabel = labelOf("class",
		events.ClassSucceeded, events.ClassFailed, events.ClassAccepted, events.ClassRejected, events.ClassNotSent, events.ClassAmbiguous)
	queryLabel   = labelOf("result", events.QueryFound, events.QueryNotFound, events.QueryFailed)
	requestLabel = labelOf("request", "attempt", "query")
	causeLabel   = labelOf("cause", events.Causes()...)
	webhookLabel = labelOf("result", webhooks.Stored, webhooks.BadSignature, webhooks.NotOurs, webhooks.Unreadable, webhooks.NotStored)
	appendLabel  = labelOf("result", "stored", "conflict", "invalid", "overloaded", "full", "unavailable")
	codeLabel    = labelOf("code", codeOK,
		client.ErrInvalidRequest, client.ErrParametersChanged, client.ErrNotSupersedable, client.ErrAmountExceeded,
		client.ErrInvalidState, client.ErrNotFound, client.ErrForbidden, client.ErrOverloaded, client.ErrUnavailable)
)

// label is a label's name, with the values that it can take.
type label struct {
	name   string
	values []string
}

func labelOf[Value ~string](name string, values ...Value) label {
	l := label{name: name}
	for _, value := range values {
		l.values = append(l.values, string(value))
	}
	return l
}

// expand returns the labels' names, and every combination of their values.
func expand(labels []label) (names []string, combinations [][]string) {
	combinations = [][]string{nil}
	for _, l := range labels {
		var longer [][]string
		for _, start := range combinations {
			for _, value := range l.values {
				longer = append(longer, append(slices.Clip(start), value))
			}
		}
		names, combinations = append(names, l.name), longer
	}
	return names, combinations
}

// factory registers metrics with all their series.
type factory struct{ promauto.Factory }

func (f factory) counter(name, help string, labels ...label) *prometheus.CounterVec {
	names, combinations := expand(labels)
	counter := f.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, names)
	for _, values := range combinations {
		counter.WithLabelValues(values...)
	}
	return counter
}

func (f factory) histogram(name, help string, by label) *prometheus.HistogramVec {
	histogram := f.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: secondsBuckets}, []string{by.name})
	for _, value := range by.values {
		histogram.WithLabelValues(value)
	}
	return histogram
}
