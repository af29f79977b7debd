package adyen_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

// signedFields are pspReference, originalReference, merchantAccountCode,
// merchantReference, value, currency, eventCode and success.
type signedFields [8]string

func eventFields(code, success string) signedFields {
	return signedFields{"PSP2", "PSP1", "ShopECOM", string(refundCall.Operation), "1000", "EUR", code, success}
}

func (s signedFields) signature() string {
	key, _ := hex.DecodeString(sandboxKey)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join(s[:], ":")))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (s signedFields) item(signature, more string) string {
	quote := func(i int) []byte {
		text, _ := json.Marshal(s[i])
		return text
	}
	return fmt.Sprintf(`{"pspReference":%s,"originalReference":%s,"merchantAccountCode":%s,"merchantReference":%s,
		"amount":{"value":%s,"currency":%s},"eventCode":%s,"success":%s,"additionalData":{"hmacSignature":%q}%s}`,
		quote(0), quote(1), quote(2), quote(3), s[4], quote(5), quote(6), quote(7), signature, more)
}

func (s signedFields) signed(more string) string { return s.item(s.signature(), more) }

func deliver(p providers.Provider, items ...string) ([]events.Receipt, error) {
	const open = `{"NotificationRequestItem":`
	body := `{"live":"false","notificationItems":[` + open + strings.Join(items, "},"+open) + `}]}`
	return p.ReadWebhook(nil, []byte(body), time.Time{})
}

func receive(t *testing.T, item string) events.Receipt {
	t.Helper()
	receipts, err := deliver(offline(t), item)
	require.NoError(t, err)
	providertest.CheckReceipts(t, receipts)
	receipts[0].BodyDigest = ""
	return receipts[0]
}

func TestPublishedVectorsVerifyUnescapedAndCoverEightFields(t *testing.T) {
	t.Parallel()
	for _, vector := range []struct {
		key, signature string
		fields         signedFields
	}{
		{
			"44782DEF547AAA06C910C43932B1EB0C71FC68D9D0C057550C48EC2ACF6BA056", "coqCmt/IZ4E3CzPvMY8zTjQVL5hYJUiBRg8UU+iCWo0=",
			signedFields{"7914073381342284", "", "TestMerchant", "TestPayment-1407325143704", "1130", "EUR", "AUTHORISATION", "true"},
		},
		{
			publicKey, "CZErGCNQaSsxbaQfZaJlakqo7KPP+mIa8a+wx3yNs9A=",
			signedFields{"ZVWN7D3WSMK2WN82", "", "AntoniStroinski", `\:/\/slashes are fun`, "1000", "EUR", "AUTHORISATION", "true"},
		},
	} {
		p := offline(t, func(s *providers.Settings) {
			s.MerchantAccount, s.WebhookSecrets = vector.fields[2], []string{vector.key}
		})
		_, err := deliver(p, vector.fields.item(vector.signature, ""))
		require.NoError(t, err)
		for i := range vector.fields {
			changed := vector.fields
			changed[i] += "1"
			_, err := deliver(p, changed.item(vector.signature, ""))
			require.ErrorIs(t, err, providers.ErrBadSignature, i)
		}
	}
}

func TestASignatureFitsOnlyOneSplitOfItsFields(t *testing.T) {
	t.Parallel()
	genuine := eventFields("REFUND", "true")
	genuine[3] = "x:ShopECOM:" + string(refundCall.Operation)
	require.Empty(t, receive(t, genuine.signed("")).Operation)
	shifted := eventFields("REFUND", "true")
	shifted[1] = "PSP1:ShopECOM:x"
	require.Equal(t, genuine.signature(), shifted.signature())
	_, err := deliver(offline(t), shifted.signed(""))
	require.ErrorIs(t, err, providers.ErrBadSignature)
}

func TestWhatEachEventShows(t *testing.T) {
	t.Parallel()
	for event, want := range map[string]string{
		"AUTHORISATION true": "payment authorized PSP2 ", "AUTHORISATION false": "payment failed PSP2 ",
		"OFFER_CLOSED true": "payment abandoned PSP1 ", "EXPIRE true": "payment canceled PSP1 ", "EXPIRE false": "",
		"CAPTURE true": "capture succeeded PSP2 PSP1", "CAPTURE false": "capture failed PSP2 PSP1",
		"CAPTURE_FAILED true": "capture undone PSP2 PSP1", "CANCELLATION true": "cancel succeeded PSP2 PSP1",
		"TECHNICAL_CANCEL false": "cancel failed PSP2 PSP1", "REFUND false": "refund failed PSP2 PSP1",
		"REFUND_FAILED true": "refund undone PSP2 PSP1", "REFUNDED_REVERSED true": "refund undone PSP2 PSP1",
		"CANCEL_OR_REFUND true": "refund succeeded PSP2 PSP1", "NOTIFICATION_OF_CHARGEBACK true": "dispute processing PSP2 PSP1",
		"CHARGEBACK true": "dispute succeeded PSP2 PSP1", "CHARGEBACK_REVERSED true": "dispute undone PSP2 PSP1",
		"SECOND_CHARGEBACK true": "dispute lost PSP2 PSP1", "REFUND maybe": "", "ISSUER_COMMENTS true": "",
	} {
		code, success, _ := strings.Cut(event, " ")
		receipt, got := receive(t, eventFields(code, success).signed("")), ""
		for _, f := range receipt.Findings {
			got += fmt.Sprintf("%s %s %s %s", f.Kind, f.Status, f.Reference, f.Payment)
			require.Equal(t, refundCall.Intent.Money(), f.Money)
		}
		require.Equal(t, want, got, event)
		require.Equal(t, refundCall.Operation, receipt.Operation)
		require.NotEmpty(t, receipt.Payment)
	}
}

func TestUnsignedFieldsChangeNothing(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"AUTHORISATION", "CANCELLATION", "CHARGEBACK"} {
		fields := eventFields(code, "true")
		require.Equal(t, receive(t, fields.signed("")), receive(t, fields.signed(`,"eventDate":"2026-01-01T00:00:00Z","reason":"x"`)))
	}
	capture := eventFields("CAPTURE", "true")
	require.Equal(t, receive(t, capture.signed(`,"eventDate":"2026-01-01T00:00:00Z"`)),
		receive(t, capture.signed(`,"eventDate":"2026-01-01T01:00:00+01:00"`)))
}

func TestAReportIsAnnouncedByItsSignedNameOnly(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"settlement_detail_report_batch_7.csv": "settlement_detail_report_batch_7.csv", "../x.csv": "", "..": ""} {
		fields := signedFields{name, "", "ShopECOM", "", "0", "EUR", "REPORT_AVAILABLE", "true"}
		receipt := receive(t, fields.signed(`,"reason":"https://elsewhere.invalid/x.csv"`))
		require.Equal(t, events.Receipt{ID: receipt.ID, Name: "REPORT_AVAILABLE", Report: want}, receipt)
	}
}

func TestSeveralItems(t *testing.T) {
	t.Parallel()
	p, own, foreign := offline(t), eventFields("REFUND", "true"), eventFields("REFUND", "true")
	foreign[2] = "OtherECOM"
	receipts, err := deliver(p, foreign.signed(""), own.signed(""))
	require.Len(t, receipts, 1)
	var others *providers.ForeignError
	require.ErrorAs(t, err, &others)
	require.Len(t, others.Webhooks, 1)
	require.Equal(t, events.MismatchMerchant, others.Webhooks[0].Mismatch)
	_, err = deliver(p, foreign.signed(""))
	require.ErrorIs(t, err, providers.ErrNotOurs)
	_, err = deliver(p, own.signed(""), own.item("", ""))
	require.ErrorIs(t, err, providers.ErrBadSignature)
	_, err = deliver(p, strings.Fields(strings.Repeat("{} ", 101))...)
	require.ErrorContains(t, err, "100 items")
	_, err = deliver(p, strings.Repeat("[", 70)+strings.Repeat("]", 70))
	require.ErrorContains(t, err, "nested")
}

func FuzzWebhook(f *testing.F) {
	f.Add("PSP2", "PSP1", "order", "1000", "ISK", "CAPTURE", "true", `,"eventDate":"2026-01-01T01:00:00+01:00"`)
	f.Add("PSP1", "", "", "-1", "", "AUTHORISATION", "false", "")
	p := offline(f)
	f.Fuzz(func(t *testing.T, psp, original, reference, value, currency, code, success, more string) {
		fields := signedFields{psp, original, "ShopECOM", reference, value, currency, code, success}
		if receipts, err := deliver(p, fields.signed(more)); err == nil {
			providertest.CheckReceipts(t, receipts)
		}
		_, err := deliver(p, fields.item("AAAA", more))
		require.Error(t, err)
	})
}
