package aggregate

import (
	"time"

	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

// Limits on one order. News from a provider is taken even past them.
const (
	maxOperations    = 250
	spareCancels     = 50
	maxVersion       = 20_000
	maxDetailsRounds = 10
	maxCloseRounds   = 60
	maxQueries       = 100
	maxQueryInterval = 6 * time.Hour
)

// Policy is an account's settings and its provider's contract.
type Policy struct {
	calls.Limits
	HoldLifetime time.Duration
	// CancelWindow is how long a payment can be cancelled by our id alone.
	CancelWindow time.Duration
	// TwoStep means that a payment is created, then confirmed, and stays
	// confirmable until it is closed.
	TwoStep      bool
	Queryable    bool
	TakesDetails bool

	FirstQuery time.Duration
	// SendWithin is how long a payment that names no deadline may be in doubt or held by an outage.
	SendWithin time.Duration
	// CancelAfter and AbandonAfter are how long a payment may stay unknown with no
	// resend to come, or wait for its shopper, before the ledger closes it.
	CancelAfter  time.Duration
	AbandonAfter time.Duration

	FulfilOnAuthorization bool

	// Recovery is no setting: it comes from the log.
	Recovery Recovery
	// MultipleCaptures means that the account keeps the rest of a hold after a partial capture.
	MultipleCaptures bool
}

// Env is all that a decision may know beyond the order itself.
type Env struct {
	Namespace events.Namespace
	Now       time.Time
	Actor     events.Actor
	// Trace is the W3C traceparent to record, if any.
	Trace string
	// PublishedAt is when the intent being submitted was published, if it came by the queue.
	PublishedAt time.Time
	Policy      func(events.AccountName) Policy
}
