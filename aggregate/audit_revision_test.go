package aggregate_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// auditEarlierRules audits a history that rules since corrected wrote: a create, a
// cancel, then the create refused. They called the payment failed, and today's call it canceled.
func auditEarlierRules(t *testing.T, edit func(*events.Record)) []aggregate.Violation {
	t.Helper()
	stored, err := os.ReadFile("testdata/earlier-rules.jsonl")
	require.NoError(t, err)
	var order aggregate.Order
	var decision []events.Record
	for line := range bytes.Lines(stored) {
		record, err := events.Decode(line)
		require.NoError(t, err)
		edit(&record)
		if decision = append(decision, record); record.Continued {
			continue
		}
		if violations := order.Audit(namespace, decision); len(violations) > 0 {
			return violations
		}
		decision = nil
	}
	return nil
}

func TestACorrectedRuleDoesNotFailAnHonestOldLog(t *testing.T) {
	t.Parallel()
	require.Empty(t, auditEarlierRules(t, func(*events.Record) {}))
	require.NotEmpty(t, auditEarlierRules(t, func(r *events.Record) { r.Revision = events.Revision }),
		"today's rules would not have decided so")
}

func TestAnOldLogIsStillHeldToTheStructuralRules(t *testing.T) {
	t.Parallel()
	violations := auditEarlierRules(t, func(r *events.Record) {
		if frozen, ok := r.Events[0].(events.RequestFrozen); ok {
			frozen.Key = "another"
			r.Events[0] = frozen
		}
	})
	require.Len(t, violations, 1)
	require.Equal(t, 2, violations[0].Rule)
}
