package events

// Mismatch says why a signed webhook is not its account's own.
type Mismatch string

// The mismatches.
const (
	// MismatchMode is a live event on a test account, or the reverse.
	MismatchMode Mismatch = "other_mode"
	// MismatchMerchant is an event of another merchant account, or of a connected account.
	MismatchMerchant Mismatch = "other_merchant"
)

var _ = enumerate(
	MismatchMode,
	MismatchMerchant,
)

// ForeignWebhook is a signed event that names an operation, but is of another merchant
// or mode than the account that received it. It has no findings: it is no evidence.
type ForeignWebhook struct {
	Account    AccountName `json:"account"`
	Mismatch   Mismatch    `json:"mismatch"`
	ID         ReceiptID   `json:"id"`
	Name       string      `json:"name"`
	BodyDigest Hash        `json:"body_digest,omitempty"`
	Operation  OperationID `json:"operation,omitempty"`
	Payment    Reference   `json:"payment,omitempty"`
}

func (ForeignWebhook) eventType() Type { return "webhook.foreign" }

var _ = register[ForeignWebhook]()

// Foreign returns what is kept of a receipt that is not its account's own.
func (r Receipt) Foreign(mismatch Mismatch) ForeignWebhook {
	return ForeignWebhook{Mismatch: mismatch, ID: r.ID, Name: r.Name, BodyDigest: r.BodyDigest, Operation: r.Operation, Payment: r.Payment}
}
