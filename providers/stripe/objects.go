package stripe

import (
	"encoding/json"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// object has the fields that the ledger uses of an intent, charge, refund,
// dispute or review. They are alike in every API version, which stripe-go's models are
// not, and the client secret is not among them.
type object struct {
	ID       string            `json:"id"`
	Object   string            `json:"object"`
	Status   string            `json:"status"`
	Amount   int64             `json:"amount"`
	Currency string            `json:"currency"`
	Metadata map[string]string `json:"metadata"`

	// Of an intent.
	AmountCapturable   int64      `json:"amount_capturable"`
	AmountReceived     int64      `json:"amount_received"`
	CaptureMethod      string     `json:"capture_method"`
	CancellationReason string     `json:"cancellation_reason"`
	LastPaymentError   *apiError  `json:"last_payment_error"`
	LatestCharge       expandable `json:"latest_charge"`
	NextAction         struct {
		Type string `json:"type"`
	} `json:"next_action"`
	TransferData     transferData `json:"transfer_data"`
	SetupFutureUsage string       `json:"setup_future_usage"`
	MethodOptions    map[string]struct {
		SetupFutureUsage string `json:"setup_future_usage"`
	} `json:"payment_method_options"`

	// Of an intent or a charge.
	PaymentMethod expandable `json:"payment_method"`
	Review        expandable `json:"review"`

	session
	outflow
	// Of the others.
	PaymentIntent      expandable       `json:"payment_intent"`
	Charge             expandable       `json:"charge"` // It names the payment where there is no intent.
	Captured           bool             `json:"captured"`
	AmountCaptured     int64            `json:"amount_captured"`
	Refunds            *page[object]    `json:"refunds"`
	Reason             string           `json:"reason"`
	FailureReason      string           `json:"failure_reason"`
	BalanceTransaction category         `json:"balance_transaction"`
	TransferReversal   reversalOfRefund `json:"transfer_reversal"`
	EvidenceDetails    struct {
		DueBy int64 `json:"due_by"`
	} `json:"evidence_details"`
	Open         bool   `json:"open"`
	ClosedReason string `json:"closed_reason"`
}

// The values of an object's "object" field.
const (
	objectIntent  = "payment_intent"
	objectCharge  = "charge"
	objectRefund  = "refund"
	objectDispute = "dispute"
	objectReview  = "review"
)

func (o *object) is(kind string) bool { return o != nil && o.Object == kind && adapter.IsToken(o.ID) }

func (o *object) reference() events.Reference { return adapter.Reference(o.ID) }

func (o *object) operation() events.OperationID {
	return adapter.Operation(o.Metadata[metadataOperation])
}

func (o *object) intentStatus() sdk.PaymentIntentStatus { return sdk.PaymentIntentStatus(o.Status) }

// expandable is the id of an object that may have been sent whole.
type expandable string

func (e *expandable) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(e))
	}
	var whole struct {
		ID string `json:"id"`
	}
	err := json.Unmarshal(data, &whole)
	*e = expandable(whole.ID)
	return err
}

func (e expandable) reference() events.Reference { return adapter.Reference(string(e)) }

// category is the reporting category of a balance transaction that was sent whole, and otherwise empty.
type category string

func (c *category) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	var whole struct {
		Category string `json:"reporting_category"`
	}
	err := json.Unmarshal(data, &whole)
	*c = category(whole.Category)
	return err
}

// page is one page of a list or a search.
type page[Item any] struct {
	Data     []Item `json:"data"`
	HasMore  bool   `json:"has_more"`
	NextPage string `json:"next_page"`
}

type apiError struct {
	Type          sdk.ErrorType `json:"type"`
	Code          sdk.ErrorCode `json:"code"`
	DeclineCode   string        `json:"decline_code"`
	Charge        expandable    `json:"charge"`
	PaymentMethod expandable    `json:"payment_method"`
	PaymentIntent *object       `json:"payment_intent"`
}

// readError returns the error in a body. Without a Type, the body is not Stripe's.
func readError(body []byte) apiError {
	var envelope struct {
		Error apiError `json:"error"`
	}
	if adapter.Decode(body, &envelope) != nil {
		return apiError{}
	}
	return envelope.Error
}

func (e apiError) try() events.Try {
	return events.Try{Method: e.PaymentMethod.reference(), Charge: e.Charge.reference()}
}

// reason returns the most telling of an error's codes.
func (e apiError) reason() events.Reason {
	if e.DeclineCode == string(sdk.DeclineCodeGenericDecline) {
		return adapter.Reason(string(e.Code), e.DeclineCode)
	}
	return adapter.Reason(e.DeclineCode, string(e.Code), string(e.Type))
}
