package simulation

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	// Two clocks that are both off by maxSkew, and a request that is maxLateness
	// on its way, still fit the two hours by which sending stops before a Stripe key ends.
	maxSkew     = 45 * time.Minute
	maxLateness = 5 * time.Minute
)

// dice is a run's only source of chance.
type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return p > 0 && d.Float64() < p }

// between draws evenly over the orders of magnitude, so that races of a
// millisecond and waits of a week both happen.
func (d dice) between(low, high time.Duration) time.Duration {
	return time.Duration(float64(low) * math.Exp(d.Float64()*math.Log(float64(high)/float64(low))))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// weather is how often each fault strikes. Each run draws its own and leaves
// some faults out, since one that is always present hides what others would do.
type weather struct {
	// Of each step of a process.
	crash, freeze, stall float64
	// Of each call of the log.
	appendFault, readFault, staleRead float64
	// Of each request to a provider, and each webhook.
	throttle, network, provider, webhook float64
	// upset is how often money moves, or moves back, without the ledger's doing.
	upset float64
	skew  time.Duration
}

func (d dice) weather() weather {
	return weather{
		crash: pick(d, 0, 0.002, 0.01, 0.04), freeze: pick(d, 0, 0, 0.0003, 0.001), stall: pick(d, 0, 0.002, 0.02),
		appendFault: pick(d, 0, 0.02, 0.15), readFault: pick(d, 0, 0.01, 0.05), staleRead: pick(d, 0, 0, 0.02, 0.1),
		throttle: pick(d, 0, 0.1), network: pick(d, 0, 0.05, 0.25), provider: pick(d, 0, 0.05, 0.2, 0.5),
		webhook: pick(d, 0, 0.2, 0.6, 1), upset: pick(d, 0, 0.03, 0.15),
		skew: pick(d, 0, time.Second, time.Minute, maxSkew),
	}
}

func (d dice) providerFaults() []sandbox.FaultKind {
	return some(d, sandbox.HangBefore, sandbox.HangAfter, sandbox.DisconnectBefore, sandbox.DisconnectAfter,
		sandbox.HoldInFlight, sandbox.Unauthorized, sandbox.RateLimited, sandbox.LockTimeout, sandbox.BadGateway,
		sandbox.BadGatewayAfter, sandbox.Redirect, sandbox.Unavailable, sandbox.ValidationError, sandbox.StoredRejection,
		sandbox.StoredErrorBefore, sandbox.StoredErrorAfter, sandbox.StoredErrorThenEffect, sandbox.Decline)
}

func (d dice) webhookFaults() []sandbox.WebhookFaultKind {
	return some(d, sandbox.WebhookDrop, sandbox.WebhookDelay, sandbox.WebhookRepeat, sandbox.WebhookHold)
}

// some returns at least one of the choices.
func some[T any](d dice, choices ...T) []T {
	d.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return choices[:1+d.IntN(len(choices))]
}

// behavior chooses wherever the providers' documentation leaves room.
func (d dice) behavior() sandbox.Behavior {
	return sandbox.Behavior{
		SearchLag:              pick(d, 0, time.Minute, time.Hour),
		RollForwardDelay:       pick(d, time.Second, 10*time.Minute, time.Hour),
		StripeEventRequest:     pick(d, "object", "string", "null"),
		StripeThinEvents:       d.chance(0.2),
		StripePageSize:         pick(d, 0, 0, 2),
		StripeReleasesByRefund: d.chance(0.5),
		AdyenInProgressStatus:  pick(d, 409, 422),
		AdyenNewReferences:     d.chance(0.25),
		AdyenMerchantReference: pick(d, "", "", "modification", "payment", "none"),
		AdyenCancelOfNothing:   pick(d, "fails", "succeeds", "silent"),
		AdyenMultipleCaptures:  d.chance(0.5),
	}
}

func (d dice) settings() config.Config {
	settings := config.Default()
	settings.FulfilOn = pick(d, "capture", "authorization")
	settings.Retry.MaxAttempts = pick(d, 0, 0, 0, 1, 2, 3, 6)
	settings.Retry.Budget = config.For(pick(d, 0, 0, time.Hour, 30*day))
	settings.Retry.FirstQuery = config.For(pick(d, 5*time.Second, 5*time.Minute, 30*time.Minute))
	settings.Retry.CancelAfter = config.For(pick(d, time.Second, 15*time.Minute, 2*day))
	settings.Retry.AbandonAfter = config.For(pick(d, time.Hour, 12*time.Hour))
	return settings
}
