package aggregate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

func TestASalvageIsAuditedAsTwoPeoplesNewBeginning(t *testing.T) {
	t.Parallel()
	const space = "shop"
	salvage := func(second events.Actor, part string) []events.Record {
		payment := events.Intent{OrderID: "A", Type: events.KindPayment, Reference: part, Account: "main", Amount: 100, Currency: "EUR"}
		if part != "" {
			payment.OrderAmount = 100
		}
		d := aggregate.NewDecision(&aggregate.Order{}, aggregate.Env{
			Namespace: space, Now: time.Unix(1e9, 0), Actor: second, Policy: func(events.AccountName) aggregate.Policy { return aggregate.Policy{} },
		})
		require.NoError(t, d.Decide(aggregate.Salvage{
			Requests: []events.OperationRequested{{Intent: payment}, {Intent: events.Intent{OrderID: "A", Type: events.KindRefund, Reference: "r", Amount: 10}}},
			Grounds:  events.OrderSalvaged{ProposedBy: "operator1"},
		}))
		records := d.Records()
		for i := range records {
			records[i].Revision = events.Revision
		}
		return records
	}
	assert.True(t, slices.ContainsFunc(salvage("operator2", "")[0].Events, func(event events.Event) bool {
		changed, _ := event.(events.StateChanged)
		return changed.VersionBase == 1e15
	}), "its notices outrank those of the damaged history")
	for _, part := range []string{"", "card"} {
		var order aggregate.Order
		assert.Empty(t, order.Audit(space, salvage("operator2", part)))
		assert.NotEmpty(t, order.Audit(space, salvage("operator2", part)), "the order does not begin anew")
		alone := new(aggregate.Order).Audit(space, salvage("operator1", part))
		require.NotEmpty(t, alone)
		assert.Contains(t, alone[0].Message, "without two different approvers")
	}
}
