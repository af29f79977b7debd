package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Call names a kind of API request.
type Call string

// The calls. In a Fault, the empty Call stands for all of them.
const (
	CallCreate   Call = "create"   // Stripe: create an intent
	CallConfirm  Call = "confirm"  // Stripe: confirm an intent
	CallPayment  Call = "payment"  // Adyen: /payments
	CallDetails  Call = "details"  // Adyen: /payments/details
	CallCheckout Call = "checkout" // open a checkout
	CallCapture  Call = "capture"
	CallCancel   Call = "cancel" // also Adyen's technical cancel, and expiring a Stripe checkout
	CallRefund   Call = "refund"
	CallQuery    Call = "query" // any GET

	CallTransfer         Call = "transfer"
	CallTransferReversal Call = "transfer_reversal"
	CallPayout           Call = "payout"

	// CallCharge, in a Fault, is the call that moves a payment's money: Stripe's confirm (or a create that confirms)
	// and Adyen's /payments.
	CallCharge Call = "charge"
)

// FaultKind says what goes wrong with a request.
type FaultKind string

// The kinds of fault. "Before" and "After" say whether the request is executed.
const (
	Pass                  FaultKind = "pass"                     // nothing goes wrong
	HangBefore            FaultKind = "hang_before"              // no reply; the request is never executed
	HangAfter             FaultKind = "hang_after"               // executed; the reply waits for Release
	DisconnectBefore      FaultKind = "disconnect_before"        // the connection is cut
	DisconnectAfter       FaultKind = "disconnect_after"         // executed, then the connection is cut
	HoldInFlight          FaultKind = "hold_in_flight"           // the key is in use until Release executes it
	Unauthorized          FaultKind = "unauthorized"             // 401
	Forbidden             FaultKind = "forbidden"                // 403
	RateLimited           FaultKind = "rate_limited"             // 429
	LockTimeout           FaultKind = "lock_timeout"             // Stripe: 429 lock_timeout; Adyen: 503 with code 703
	BadGateway            FaultKind = "bad_gateway"              // 502 in HTML
	BadGatewayAfter       FaultKind = "bad_gateway_after"        // executed, then 502 in HTML
	Redirect              FaultKind = "redirect"                 // 307 to the same address
	Unavailable           FaultKind = "unavailable"              // 503 that invites a retry
	ValidationError       FaultKind = "validation_error"         // 400 or 422, not stored
	StoredRejection       FaultKind = "stored_rejection"         // Stripe: 400 balance_insufficient; Adyen: 500 with code 905
	StoredErrorBefore     FaultKind = "stored_error_before"      // 500, replayed for the key
	StoredErrorAfter      FaultKind = "stored_error_after"       // executed, yet 500 is stored
	StoredErrorThenEffect FaultKind = "stored_error_then_effect" // 500 is stored; executed after RollForwardDelay
	Decline               FaultKind = "decline"                  // what is asked for fails
)

// Always is the value of Times that makes a fault last until ClearFaults.
const Always = -1

const scriptMax = 100_000

// Fault makes requests go wrong. An empty Provider, Call or Match fits any request.
type Fault struct {
	Provider Provider `json:"provider"`
	Call     Call     `json:"call"`
	// Match is the operation id of the request, or of the payment that it concerns.
	Match string    `json:"match"`
	Kind  FaultKind `json:"kind"`
	// Times is how many requests it affects. Zero means one.
	Times int `json:"times"`
}

type faults struct {
	script  []Fault
	rate    float64
	kinds   []FaultKind
	latency time.Duration
	waiting []*waiter
}

// Script queues faults. Each request consumes the first one that fits it. On an error none is queued.
func (s *Sandbox) Script(script ...Fault) error {
	for _, fault := range script {
		if err := fault.validate(); err != nil {
			return err
		}
	}
	s.lock()
	defer s.mu.Unlock()
	if len(s.faults.script)+len(script) > scriptMax {
		return fmt.Errorf("%w: a script holds at most %d faults", ErrInvalid, scriptMax)
	}
	s.faults.script = append(s.faults.script, script...)
	return nil
}

// SetFaultRate gives that share (0 to 1) of unscripted requests a fault, drawn from kinds by the seed. The default
// kinds are those that a retry under the same key gets past, and that make no client wait for its timeout.
func (s *Sandbox) SetFaultRate(rate float64, kinds ...FaultKind) error {
	err := validateRate(rate)
	for _, kind := range kinds {
		err = errors.Join(err, kind.validate())
	}
	if err != nil {
		return err
	}
	if len(kinds) == 0 {
		kinds = []FaultKind{DisconnectBefore, DisconnectAfter, RateLimited, LockTimeout, BadGateway, BadGatewayAfter, Unavailable}
	}
	s.lock()
	defer s.mu.Unlock()
	s.faults.rate, s.faults.kinds = rate, slices.Clone(kinds)
	return nil
}

// SetLatency delays every API reply over a network by a fixed, real time.
func (s *Sandbox) SetLatency(latency time.Duration) {
	s.lock()
	defer s.mu.Unlock()
	s.faults.latency = latency
}

// ClearFaults ends scripted and random faults, of requests and of webhooks. What is held stays held.
func (s *Sandbox) ClearFaults() {
	s.lock()
	defer s.mu.Unlock()
	s.faults.script, s.faults.rate = nil, 0
	s.webhooks.script, s.webhooks.rate = nil, 0
}

func validateRate(rate float64) error {
	if rate >= 0 && rate <= 1 {
		return nil
	}
	return fmt.Errorf("%w: rate must be between 0 and 1", ErrInvalid)
}

func (k FaultKind) validate() error {
	return oneOf("kind", k, Pass, HangBefore, HangAfter, DisconnectBefore, DisconnectAfter, HoldInFlight, Unauthorized, Forbidden,
		RateLimited, LockTimeout, BadGateway, BadGatewayAfter, Redirect, Unavailable, ValidationError, StoredRejection,
		StoredErrorBefore, StoredErrorAfter, StoredErrorThenEffect, Decline)
}

func (f Fault) validate() error {
	return errors.Join(
		oneOf("provider", f.Provider, "", Stripe, Adyen),
		oneOf("call", f.Call, "", CallCreate, CallConfirm, CallPayment, CallDetails, CallCheckout, CallCapture, CallCancel, CallRefund,
			CallTransfer, CallTransferReversal, CallPayout, CallQuery, CallCharge),
		f.Kind.validate(),
	)
}

func (f Fault) fits(c *call) bool {
	return (f.Provider == "" || f.Provider == c.provider) &&
		(f.Call == "" || f.Call == c.name || f.Call == CallCharge && c.charges) &&
		(f.Match == "" || f.Match == c.operation || f.Match == c.paymentOperation)
}

// nextFault also reports whether chance chose the fault, in which case nobody knows to release it.
func (s *Sandbox) nextFault(c *call) (kind FaultKind, random bool) {
	f := &s.faults
	if i := slices.IndexFunc(f.script, func(fault Fault) bool { return fault.fits(c) }); i >= 0 {
		kind = f.script[i].Kind
		if spend(&f.script[i].Times) {
			f.script = slices.Delete(f.script, i, i+1)
		}
		return kind, false
	}
	if f.rate > 0 && s.faultSource.Float64() < f.rate {
		return f.kinds[s.faultSource.IntN(len(f.kinds))], true
	}
	return "", false
}

// spend counts one use and reports whether it was the last.
func spend(times *int) bool {
	if *times < 0 {
		return false
	}
	*times--
	return *times <= 0
}
