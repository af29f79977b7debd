package cli

import (
	"fmt"
	"io"

	"github.com/opledger/opledger/client"
)

// PrintPage prints a list of operations for a person.
func PrintPage(w io.Writer, page client.Page) error {
	t := NewTable(w)
	if len(page.Operations) == 0 {
		t.Row("No open operation matches.")
		return t.Flush()
	}
	t.Row("OPERATION", "ORDER", "WHAT", "ACCOUNT", "STATE", "CREATED", "NEXT")
	for _, op := range page.Operations {
		next := ""
		if op.NextStep != nil {
			next = op.NextStep.What
		}
		t.Row(string(op.ID), string(op.OrderID), describe(op), string(op.Account), state(op), op.CreatedAt.UTC().Format(timeLayout), next)
	}
	if page.Next != "" {
		t.Row(fmt.Sprintf("These are %d of %d. Go on with --after %s", len(page.Operations), page.Total, page.Next))
	}
	return t.Flush()
}
