package client

// Code says why the ledger refused. Each is an error that errors.Is can look for.
type Code string //nolint:errname // The API calls these codes.

// The codes of the API.
const (
	ErrInvalidRequest    Code = "invalid_request"
	ErrParametersChanged Code = "parameters_changed"
	ErrNotSupersedable   Code = "not_supersedable"
	ErrAmountExceeded    Code = "amount_exceeded"
	ErrInvalidState      Code = "invalid_state"
	ErrNotFound          Code = "not_found"
	ErrForbidden         Code = "forbidden"
	ErrOverloaded        Code = "overloaded"
	// ErrUnavailable also stands for a ledger that did not answer. The request may have been recorded.
	ErrUnavailable Code = "unavailable"
)

func (c Code) Error() string { return string(c) }

// Error is the ledger's refusal of a request.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Field names the part of the request at fault, if one is.
	Field string `json:"field,omitempty"`
	// Right is the NATS subject on which money out must be asked for, by a user who may publish to it.
	Right string `json:"right,omitempty"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// Temporary reports whether the same request may succeed later. Repeating it is safe.
func (e *Error) Temporary() bool { return e.Code == ErrOverloaded || e.Code == ErrUnavailable }
