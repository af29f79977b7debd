package events

import "time"

// Flow says who takes a payment from the shopper. It is empty for one that the ledger or the caller's own form confirms.
type Flow string

// FlowHosted is a payment that the provider's own checkout takes.
const FlowHosted Flow = "hosted"

var _ = enumerate(FlowHosted)

// CheckoutStatus is what a provider says of a checkout. None of them says that it was paid.
type CheckoutStatus string

// The statuses of a checkout.
const (
	// CheckoutOpen takes tries.
	CheckoutOpen CheckoutStatus = "open"
	// CheckoutComplete has taken its last try, whose outcome may follow days later.
	CheckoutComplete CheckoutStatus = "complete"
	// CheckoutFailed takes no more tries, and its last one has failed.
	CheckoutFailed CheckoutStatus = "failed"
	// CheckoutExpired ended without being completed.
	CheckoutExpired CheckoutStatus = "expired"
)

var _ = enumerate(
	CheckoutOpen,
	CheckoutComplete,
	CheckoutFailed,
	CheckoutExpired,
)

// Checkout is a provider's page or form at which a shopper pays, in as many tries as it takes.
type Checkout struct {
	// ID is the provider's. It is no secret, unlike the link to the checkout.
	ID     Reference      `json:"id"`
	Status CheckoutStatus `json:"status"`
	// OpenedAt and ExpiresAt bound the time in which a try can begin. They are the provider's, in UTC.
	OpenedAt  time.Time `json:"opened_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// RunsOut means that the provider has no call that closes the checkout, and says nothing when it expires.
	RunsOut bool `json:"runs_out,omitempty"`
}

// Finding returns the news of a checkout. payment is the provider's id for the try that completed it, if any.
func (c Checkout) Finding(operation OperationID, payment Reference) Finding {
	return Finding{Kind: KindPayment, Status: StatusCreated, Operation: operation, Reference: payment, Checkout: c}
}

// CheckoutCovered says that the provider's reports of every attempt cover the whole
// life of a checkout that runs out. So the order has heard of each try that was made at it.
type CheckoutCovered struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

func (CheckoutCovered) eventType() Type { return "checkout.covered" }

var _ = register[CheckoutCovered]()

// The reasons that only a hosted checkout gives.
const (
	// ReasonCheckoutExpired is why a payment is processing while nothing yet rules out a try that is still under way.
	ReasonCheckoutExpired Reason = "checkout_expired"
	// ReasonCheckoutClosing is why a cancel, or a payment that is no longer wanted, is processing: the checkout can still take money.
	ReasonCheckoutClosing Reason = "checkout_closing"
	// ReasonLinkLost is why a payment was cancelled: no reply brought the link to its checkout, so nobody can pay there.
	ReasonLinkLost Reason = "checkout_link_lost"
	// ReasonCheckoutCompleted is why a cancel failed: the shopper had finished first.
	ReasonCheckoutCompleted Reason = "checkout_completed"
)
