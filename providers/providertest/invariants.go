package providertest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

var code = regexp.MustCompile(`^[\w.-]{0,255}$`)

// CheckClassification asserts what holds of any reply's classification.
func CheckClassification(t *testing.T, call providers.Call, result events.Classification) {
	t.Helper()
	require.Contains(t, []events.Class{
		events.ClassSucceeded, events.ClassFailed, events.ClassAccepted,
		events.ClassRejected, events.ClassNotSent, events.ClassAmbiguous,
	}, result.Class)
	require.NotEmpty(t, result.Rule)
	require.Regexp(t, code, string(result.Reason))
	if result.Class.Answered() {
		require.True(t, slices.ContainsFunc(result.Findings, func(f events.Finding) bool {
			return f.Operation == call.Operation && f.Kind == call.Intent.Type
		}), "an answer says nothing of its operation: %+v", result)
		require.Empty(t, result.Advice)
	}
	checkFindings(t, result.Findings)
	CheckStorable(t, events.AttemptClassified{Classification: result})
}

// CheckReceipts asserts what holds of any accepted webhook's receipts.
func CheckReceipts(t *testing.T, receipts []events.Receipt) {
	t.Helper()
	require.NotEmpty(t, receipts)
	for _, receipt := range receipts {
		require.NotEmpty(t, receipt.ID)
		require.NotEmpty(t, receipt.Name)
		require.NotEmpty(t, receipt.BodyDigest)
		require.True(t, receipt.Operation == "" || receipt.Operation.Valid())
		for _, text := range []string{string(receipt.ID), receipt.Name, string(receipt.Payment), receipt.Report} {
			require.Regexp(t, code, text)
		}
		checkFindings(t, receipt.Findings)
		CheckStorable(t, events.WebhookReceived{Receipt: receipt})
	}
}

func checkFindings(t *testing.T, findings []events.Finding) {
	t.Helper()
	for _, found := range findings {
		require.NotEmpty(t, found.Kind)
		require.NotEmpty(t, found.Status)
		require.True(t, found.Operation == "" || found.Operation.Valid())
		require.GreaterOrEqual(t, found.Amount, events.Amount(0))
		require.Equal(t, found.Amount == 0, found.Currency == "", "half an amount: %+v", found)
		for _, text := range []string{string(found.Reference), string(found.Payment), string(found.Reason)} {
			require.Regexp(t, code, text)
		}
	}
}

// Summary gives, for a table of replies, the class, the rule, the advice and the
// status found of the call's own operation, with "-" for what is absent.
func Summary(call providers.Call, result events.Classification) string {
	status := events.Status("-")
	for _, f := range slices.Backward(result.Findings) {
		if f.Operation == call.Operation && f.Kind == call.Intent.Type {
			status = f.Status
		}
	}
	return fmt.Sprintf("%s %s %s %s", result.Class, result.Rule, cmp.Or(result.Advice, "-"), status)
}
