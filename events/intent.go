package events

import (
	"cmp"
	"strconv"
)

// Kind is the type of an operation, or of a provider's object.
type Kind string

// The kinds of operation. A dispute is only ever found, never requested.
const (
	KindPayment Kind = "payment"
	KindCapture Kind = "capture"
	KindCancel  Kind = "cancel"
	KindRefund  Kind = "refund"
	KindDispute Kind = "dispute"

	KindTransfer         Kind = "transfer"
	KindTransferReversal Kind = "transfer_reversal"
	KindPayout           Kind = "payout"
)

var _ = enumerate(
	KindPayment,
	KindCapture,
	KindCancel,
	KindRefund,
	KindDispute,
	KindTransfer,
	KindTransferReversal,
	KindPayout,
)

// CaptureMode says whether a payment takes the money or only holds it.
type CaptureMode string

// The capture modes.
const (
	CaptureAutomatic CaptureMode = "automatic"
	CaptureManual    CaptureMode = "manual"
)

var _ = enumerate(
	CaptureAutomatic,
	CaptureManual,
)

// JSON is the text of one JSON value, carried without being interpreted.
type JSON string

// MarshalJSON writes the value itself rather than a quoted string.
func (j JSON) MarshalJSON() ([]byte, error) {
	if j == "" {
		return []byte("null"), nil
	}
	return []byte(j), nil
}

// UnmarshalJSON keeps the value's text. A null is no value.
func (j *JSON) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*j = JSON(data)
	}
	return nil
}

// Intent is what a caller asks for. OrderID, Type and Reference are its
// identity; the rest are parameters, which never change under that identity.
type Intent struct {
	// OrderID is the caller's id for the order: any text of up to 255 bytes.
	OrderID OrderID `json:"order_id"`
	Type    Kind    `json:"type"`
	// Reference tells an order's operations of one type apart. A refund, a transfer and a part need one.
	Reference string `json:"reference,omitempty"`
	// Account is the name of a provider account in the settings. A payment, transfer or payout needs one, an Amount and a Currency.
	Account  AccountName `json:"account,omitempty"`
	Amount   Amount      `json:"amount,omitempty"`
	Currency Currency    `json:"currency,omitempty"`
	// Customer and PaymentMethod are the provider's ids, never a card number.
	Customer      string `json:"customer,omitempty"`
	PaymentMethod string `json:"payment_method,omitempty"`
	// Destination is the connected account that a payment or transfer is for, or whose balance a payout sends to its bank.
	Destination string      `json:"destination,omitempty"`
	ReturnURL   string      `json:"return_url,omitempty"`
	Capture     CaptureMode `json:"capture,omitempty"`
	// Flow is "hosted" for a payment that the provider's own checkout takes.
	Flow Flow `json:"flow,omitempty"`
	// Supersedes is the rejected, failed or canceled operation that this one replaces.
	Supersedes OperationID `json:"supersedes,omitempty"`
	// ProviderParams is an object of further fields for the provider.
	ProviderParams JSON `json:"provider_params,omitempty"`
	// SendWithin is how long after it was submitted or published a payment may still
	// be sent. It is no parameter: a repeat keeps the deadline of the first.
	SendWithin Duration `json:"send_within,omitzero"`
	// OrderAmount, with a Reference, makes a payment one part of an order of that amount.
	OrderAmount Amount `json:"order_amount,omitempty"`
	// PaymentID names the payment that a capture, cancel or refund acts on, or that a transfer is drawn on.
	PaymentID OperationID `json:"payment_id,omitempty"`
	// Transfer names the transfer that a reversal takes back.
	Transfer OperationID `json:"transfer,omitempty"`

	// The ledger stores these in place of ReturnURL and ProviderParams. A caller leaves them empty.
	EncryptedReturnURL      Encrypted `json:"encrypted_return_url,omitzero"`
	EncryptedProviderParams Encrypted `json:"encrypted_provider_params,omitzero"`
}

// Money returns the intent's amount and currency.
func (i Intent) Money() Money { return Money{Amount: i.Amount, Currency: i.Currency} }

type parameter struct{ field, value string }

func (i Intent) parameters() []parameter {
	var orderAmount string
	if i.OrderAmount != 0 {
		orderAmount = strconv.FormatInt(int64(i.OrderAmount), 10)
	}
	return []parameter{
		{"amount", strconv.FormatInt(int64(i.Amount), 10)},
		{"currency", string(i.Currency)},
		{"account", string(i.Account)},
		{"customer", i.Customer},
		{"payment_method", i.PaymentMethod},
		{"destination", i.Destination},
		{"return_url", cmp.Or(i.ReturnURL, i.EncryptedReturnURL.Digest)},
		{"capture", string(i.Capture)},
		{"provider_params", cmp.Or(string(i.ProviderParams), i.EncryptedProviderParams.Digest)},
		{"order_amount", orderAmount},
		{"payment_id", string(i.PaymentID)},
		{"transfer", string(i.Transfer)},
		{"flow", string(i.Flow)},
	}
}

// Fingerprint digests the parameters. Empty ones are left out, so that a
// parameter added later leaves earlier fingerprints as they were.
func (i Intent) Fingerprint() Hash {
	text := make([]byte, 0, 256)
	for _, p := range i.parameters() {
		if p.value != "" {
			text = append(append(text, p.field...), '=')
			text = strconv.AppendInt(text, int64(len(p.value)), 10)
			text = append(append(text, ':'), p.value...)
		}
	}
	return Sum(text)
}

// ChangedField names the first parameter in which other differs, or is empty.
func (i Intent) ChangedField(other Intent) string {
	theirs := other.parameters()
	for index, ours := range i.parameters() {
		if ours != theirs[index] {
			return ours.field
		}
	}
	return ""
}
