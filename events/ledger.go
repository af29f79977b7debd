package events

// LedgerInitialized is the first record of a store.
type LedgerInitialized struct {
	Namespace Namespace `json:"namespace"`
	Store     StoreID   `json:"store_id,omitempty"`
	// Format is the store's first format level. It is zero in a store of format 1.
	Format int `json:"format,omitempty"`
	// Lost is set where the store replaces one that was lost with no backup.
	Lost *Loss `json:"lost,omitempty"`
}

func (LedgerInitialized) eventType() Type { return "ledger.initialized" }

var _ = register[LedgerInitialized]()

// FormatRaised lifts the store's format level. No older release may use the store after it.
type FormatRaised struct {
	Format int `json:"format"`
}

func (FormatRaised) eventType() Type { return "format.raised" }

var _ = register[FormatRaised]()

// AccountPaused stops the sending of an account's calls. Intents are still recorded.
type AccountPaused struct {
	Account AccountName `json:"account"`
	Reason  string      `json:"reason"`
}

func (AccountPaused) eventType() Type { return "account.paused" }

var _ = register[AccountPaused]()

// ResumeProposed asks to end a pause during a recovery, and waits for a second person.
type ResumeProposed struct {
	Account AccountName `json:"account"`
	Reason  string      `json:"reason"`
}

func (ResumeProposed) eventType() Type { return "resume.proposed" }

var _ = register[ResumeProposed]()

// AccountResumed ends a pause.
type AccountResumed struct {
	Account AccountName `json:"account"`
	Reason  string      `json:"reason"`
	// ProposedBy is the first of the two people who resumed during a recovery.
	ProposedBy Actor `json:"proposed_by,omitempty"`
}

func (AccountResumed) eventType() Type { return "account.resumed" }

var _ = register[AccountResumed]()

// WebhookMatched notes that the unmatched receipts before it reached an operation.
type WebhookMatched struct {
	Operation OperationID `json:"operation"`
}

func (WebhookMatched) eventType() Type { return "webhook.matched" }

var _ = register[WebhookMatched]()

// IntentRefused answers a published intent that could not become an operation.
// The intent itself is not kept: it may hold a card number.
type IntentRefused struct {
	Source     string  `json:"source"`
	MessageID  string  `json:"message_id,omitempty"`
	Sequence   uint64  `json:"sequence"`
	BodyDigest Hash    `json:"body_digest"`
	OrderID    OrderID `json:"order_id,omitempty"`
	Code       string  `json:"code"`
	Field      string  `json:"field,omitempty"`
	Message    string  `json:"message"`
}

func (IntentRefused) eventType() Type { return "intent.refused" }

var _ = register[IntentRefused]()
