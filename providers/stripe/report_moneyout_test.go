package stripe

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
)

func TestWhatASourceSaysOfMoneyOut(t *testing.T) {
	t.Parallel()
	const (
		id   = "op_01_00000000000000000000000000000001"
		ours = `"amount":500,"currency":"eur","metadata":{"opledger_operation":"` + id + `"}`
	)
	type named struct {
		operation           events.OperationID
		reference, transfer events.Reference
		outside, pending    bool
	}
	for name, c := range map[string]struct {
		category, source string
		want             named
	}{
		"our transfer":         {"transfer", `{"id":"tr_1","object":"transfer",` + ours + `}`, named{operation: id, reference: "tr_1"}},
		"another's transfer":   {"transfer", `{"id":"tr_1","object":"transfer"}`, named{reference: "tr_1", outside: true}},
		"a destination charge": {"transfer", `{"id":"tr_1","object":"transfer","source_transaction":"ch_1"}`, named{reference: "tr_1"}},
		"a refund's reversal": {
			"transfer_reversal", `{"id":"trr_1","object":"transfer_reversal","transfer":"tr_1","source_refund":"re_1"}`, named{reference: "trr_1", transfer: "tr_1"},
		},
		"a reversal within its transfer": {
			"transfer_reversal", `{"id":"tr_1","object":"transfer","reversals":{"data":[{"id":"trr_2"},{"id":"trr_1","balance_transaction":"txn_1",` + ours + `}]}}`,
			named{operation: id, reference: "trr_1", transfer: "tr_1"},
		},
		"a reversal that its transfer no longer lists": {"transfer_reversal", `{"id":"tr_1","object":"transfer",` + ours + `}`, named{reference: "tr_1", transfer: "tr_1"}},
		"our payout":         {"payout", `{"id":"po_1","object":"payout","status":"in_transit",` + ours + `}`, named{operation: id, reference: "po_1", pending: true}},
		"a scheduled payout": {"payout", `{"id":"po_1","object":"payout","automatic":true,` + ours + `}`, named{reference: "po_1"}},
	} {
		transaction := balanceTransaction{ID: "txn_1", Amount: -500, Net: -500, Currency: "eur", Created: 1, Category: c.category, Source: json.RawMessage(c.source)}
		line, ok := transaction.line()
		assert.True(t, ok, name)
		assert.Equal(t, c.want, named{line.Operation, line.Reference, line.Transfer, line.Outside, line.Pending}, name)
	}
	_, ok := balanceTransaction{ID: "txn_1", Currency: "eur", Created: 1, Category: "transfer", Source: json.RawMessage(`"tr_1"`)}.line()
	assert.False(t, ok, "without its source, our transfer would seem absent")
}
