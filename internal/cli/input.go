package cli

import (
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
)

// Text reads a file as an editor saved it: UTF-8, or what its byte order mark says.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// AsAPIError makes a refusal that a command found by itself read like the ledger's.
func AsAPIError(err error) error {
	if refusal, ok := errors.AsType[*aggregate.RefusalError](err); ok {
		return &client.Error{Code: client.Code(refusal.Code), Field: refusal.Field, Message: refusal.Message}
	}
	return err
}
