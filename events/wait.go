package events

// Wait marks a request that the order's state does not allow yet. The operation
// reserves nothing and is not sent until a WaitEnded admits it.
type Wait struct {
	// InOrder means that the intent was published, and acts after those published before it.
	InOrder bool `json:"in_order,omitempty"`
	// Payment is the one that a change is presumed to act on.
	Payment OperationID `json:"payment,omitempty"`
	// These name what the caller left out, and the request has only presumed.
	NoAccount  bool `json:"no_account,omitempty"`
	NoCurrency bool `json:"no_currency,omitempty"`
	NoAmount   bool `json:"no_amount,omitempty"`
}

// WaitEnded admits a waiting operation, and replaces what its request presumed.
type WaitEnded struct {
	Payment OperationID `json:"payment,omitempty"`
	DrawnOn OperationID `json:"drawn_on,omitempty"`
	Account AccountName `json:"account"`
	Money
	OfRest bool `json:"of_rest,omitempty"`
	// Found means that the provider already has the operation, from before a loss.
	Found bool `json:"found,omitempty"`
}

func (WaitEnded) eventType() Type { return "wait.ended" }

var _ = register[WaitEnded]()

// WaitRefused ends a waiting operation with the refusal that a caller would have been given.
type WaitRefused struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (WaitRefused) eventType() Type { return "wait.refused" }

var _ = register[WaitRefused]()
