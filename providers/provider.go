// Package providers defines what the ledger needs from a payment provider.
// Each provider's folder implements it from that provider's own contract.
package providers

import (
	"context"
	"net/http"
	"time"

	"github.com/opledger/opledger/events"
)

// Provider is the adapter of one provider account. Only its secrets ever change,
// and it reaches the network only through the Transport that it is handed.
type Provider interface {
	Inspector
	// SetSecrets takes the settings' keys and secrets into use, at any time. On an error it changes nothing.
	SetSecrets(settings Settings) error
	// Contract gives the provider's limits and abilities.
	Contract() Contract
	// Check refuses, with a *FieldError, an intent that the provider could not
	// be asked to perform. For a capture, cancel or refund, the intent's account
	// and currency are already its payment's.
	Check(intent events.Intent) error
	// Prepare builds a call's request. The same call always gives the same bytes.
	Prepare(call Call) (events.Request, error)
	// Address turns a frozen request into what goes on the wire, with credentials.
	Address(request events.Request, key events.Key) Outgoing
	// Classify reads a reply. What no rule recognises is ambiguous.
	Classify(call Call, reply Reply) events.Classification
	// Query asks where an operation stands. It sends nothing that moves money.
	Query(ctx context.Context, transport Transport, target Target) events.StatusQueried
	// NextAction fetches what the shopper needs to go on, secrets included. It
	// is empty for a provider whose replies carry the action.
	NextAction(ctx context.Context, transport Transport, payment events.Reference) (events.JSON, error)
	// Existing reads a payment that was made without the ledger, as far as the provider can be asked.
	// It refuses with a *FieldError one that cannot be adopted. It sends nothing that moves money.
	Existing(ctx context.Context, transport Transport, payment events.Reference) (Existing, error)
	// Reports says how the account's money is reported.
	Reports() Reports
	// ReadWebhook verifies a delivery and returns its receipts. It fails with ErrBadSignature or,
	// for a body it cannot read, another error. Events of another merchant or mode come in a
	// *ForeignError, beside the receipts of any that are the account's own.
	ReadWebhook(header http.Header, body []byte, now time.Time) ([]events.Receipt, error)
	// Complete gives findings to a receipt that has Fetched set, by reading that object.
	Complete(ctx context.Context, transport Transport, receipt events.Receipt) (events.Receipt, error)
}

// Settings configures the adapter of one account.
type Settings struct {
	// BaseURL is empty for the provider's own address.
	BaseURL string
	// Live is nil to go by what the key or the address shows.
	Live            *bool
	APIKey          string
	MerchantAccount string
	ReturnURL       string
	WebhookSecrets  []string
	// ReportURL and ReportAPIKey are where and how announced reports are downloaded.
	ReportURL    string
	ReportAPIKey string
	// TimeZone is the zone of the times in the account's reports.
	TimeZone *time.Location
}

// Contract is what the ledger must know of a provider to keep its promises.
type Contract struct {
	// Provider is its name in the settings.
	Provider string
	Mode     events.Mode
	// Scope names the place where this account's keys are remembered: provider,
	// mode and host. A key is never sent under another scope than its first.
	Scope string
	// KeyRetention is the least time for which the provider remembers a key.
	KeyRetention time.Duration
	// HoldLifetime is how long an authorisation usually lasts.
	HoldLifetime time.Duration
	// CancelWindow is how long after its first send a payment can be cancelled
	// without the provider's reference. It is zero where that cannot be done.
	CancelWindow time.Duration
	// TwoStep means that a payment is created and then executed, that a browser
	// can execute it instead, and that it stays confirmable until it is closed.
	TwoStep bool
	// Queryable means that Query can learn something.
	Queryable bool
	// TakesDetails means that a shopper's action ends with a details call.
	TakesDetails bool
	// Rate, in requests a second, and Concurrency are defaults inside the provider's limits.
	Rate        int
	Concurrency int
	// WebhookAck is the body that acknowledges a webhook.
	WebhookAck string
}

// Target is an operation as a provider needs to see it.
type Target struct {
	Operation events.OperationID
	Intent    events.Intent
	// Reference is the provider's id for the operation, if it is known.
	Reference events.Reference
	// Payment is the payment concerned: for a payment, the operation itself. Money out has none.
	Payment Payment
	// Source is the provider's id for the charge that a transfer comes out of, if any, or for the transfer that a reversal takes back.
	Source events.Reference
	// Since, for money out, is a time before which none of its attempts began. It is zero if that is not known.
	Since time.Time
}

// Payment is the payment that a call concerns.
type Payment struct {
	Operation events.OperationID
	Intent    events.Intent
	// Reference is empty until the provider's id is known.
	Reference events.Reference
	// Checkout is the provider's id for a hosted payment's checkout, if it is known.
	Checkout events.Reference
	// Processing and Review tell a query what the ledger is waiting for: the end of a try, or of that risk review.
	Processing bool
	Review     events.Reference
}

// Call is one step of an operation.
type Call struct {
	Target
	Step events.Step
	// Details is the shopper's result, when preparing a details step.
	Details events.JSON
	// Sent is the request's body, when classifying its reply.
	Sent string
}

// FieldError names the field of a request that a provider cannot take.
type FieldError struct {
	Field   string
	Message string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Message }
