package aggregate

import "fmt"

// Code says why a command was refused. The API uses the same words.
type Code string

// The codes of refusal.
const (
	CodeInvalidRequest    Code = "invalid_request"
	CodeParametersChanged Code = "parameters_changed"
	CodeNotSupersedable   Code = "not_supersedable"
	CodeAmountExceeded    Code = "amount_exceeded"
	CodeInvalidState      Code = "invalid_state"
	CodeNotFound          Code = "not_found"
	CodeForbidden         Code = "forbidden"
)

// RefusalError is a command that the rules do not allow. It records nothing.
type RefusalError struct {
	Code    Code
	Field   string
	Message string
}

func (e *RefusalError) Error() string { return e.Message }

func refuse(code Code, field, message string) error {
	return &RefusalError{Code: code, Field: field, Message: message}
}

func refuseState(op *Operation, remedy string) error {
	return refuse(CodeInvalidState, "", fmt.Sprintf("the %s is %s: %s", op.Type, op.State, remedy))
}
