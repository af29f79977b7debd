package sandbox

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"strconv"
	"strings"
	"time"
)

type notificationItem struct {
	AdditionalData    map[string]string `json:"additionalData"`
	Amount            adyenAmount       `json:"amount"`
	EventCode         string            `json:"eventCode"`
	EventDate         string            `json:"eventDate"`
	MerchantAccount   string            `json:"merchantAccountCode"`
	MerchantReference string            `json:"merchantReference"`
	OriginalReference string            `json:"originalReference,omitempty"`
	PaymentMethod     string            `json:"paymentMethod,omitempty"`
	PSPReference      string            `json:"pspReference"`
	Reason            string            `json:"reason"`
	Success           bool              `json:"success,string"`
}

// announce books a change and sends its webhook. An automatic capture has none.
func (a *adyenAccount) announce(what change, m *movement) {
	p := m.payment
	switch what {
	case changeDeclined:
		a.note(recordRefused, m)
		item := paymentItem("AUTHORISATION", p)
		item.Success = false
		item.Reason, _ = adyenRefusal(p)
		a.send(m, item)
	case changeHeld, changeCharged:
		a.note(recordAuthorised, p.whole())
		if m.automatic {
			a.book(recordSentForSettle, lineCapture, m)
		}
		item := paymentItem("AUTHORISATION", p)
		item.AdditionalData = p.adyenRemarks()
		a.send(m, item)
	case changeFraudCanceled:
		a.note(recordAuthorised, m)
		a.note(recordCancelled, m)
		item := paymentItem("AUTHORISATION", p)
		item.Success, item.Reason = false, "FRAUD-CANCELLED"
		a.send(m, item)
	case changeReviewClosed:
		item := paymentItem(map[bool]string{true: "MANUAL_REVIEW_ACCEPT", false: "MANUAL_REVIEW_REJECT"}[p.review.accepted], p)
		item.PSPReference, item.OriginalReference = p.review.id, p.id
		a.send(m, item)
	case changeAbandoned:
		a.note(recordExpired, m)
		a.send(m, paymentItem("OFFER_CLOSED", p))
	case changeExpired:
		a.note(recordExpired, m)
		item := paymentItem("EXPIRE", p)
		item.PSPReference, item.OriginalReference = a.s.newID(Adyen, ""), p.id
		a.send(m, item)
	case changeCanceled:
		a.note(recordCancelled, m)
		a.send(m, a.modificationItem(m.cancelCode(), m))
	case changeCaptured:
		a.book(recordSentForSettle, lineCapture, m)
		a.send(m, a.modificationItem("CAPTURE", m))
	case changeRefundCreated:
		a.book(recordSentForRefund, lineRefund, m)
		a.send(m, a.modificationItem(map[bool]string{true: "CANCEL_OR_REFUND", false: "REFUND"}[m.ofReview], m))
	default:
		a.announceAftermath(what, m)
	}
}

// announceAftermath covers what can follow a success, days later.
func (a *adyenAccount) announceAftermath(what change, m *movement) {
	switch what {
	case changeCaptureFailed:
		a.unbook(recordCaptureFailed, lineCaptureUndone, m)
		a.followUp("CAPTURE_FAILED", m)
	case changeCaptureRecovered:
		a.book(recordSentForSettle, lineCapture, m)
		a.followUp("CAPTURE", m)
	case changeRefundFailed:
		a.unbook(recordRefundFailed, lineRefundUndone, m)
		a.followUp("REFUND_FAILED", m)
	case changeRefundReversed:
		a.note(recordRefundedReversed, m)
		m.undoLine = a.s.book(lineRefundUndone, m)
		a.followUp("REFUNDED_REVERSED", m)
	case changeDisputed:
		a.book(recordChargeback, lineDispute, m)
		for _, code := range []string{"NOTIFICATION_OF_CHARGEBACK", "CHARGEBACK"} {
			item := disputeItem(code, m)
			item.AdditionalData = map[string]string{"chargebackReasonCode": " 4853", "defensePeriodEndsAt": m.created.Add(defenceTime).Format(time.RFC3339)}
			a.send(m, item)
		}
	case changeDisputeLost:
		a.send(m, disputeItem("DISPUTE_DEFENSE_PERIOD_ENDED", m))
	case changeDisputedAgain:
		a.book(recordSecondChargeback, lineDisputeAgain, m)
		a.send(m, disputeItem("SECOND_CHARGEBACK", m))
	case changeRefundRecovered:
		a.book(recordSentForRefund, lineRefund, m)
		a.followUp("REFUND", m)
	case changeDisputeWon:
		a.note(recordChargebackReversed, m)
		m.undoLine = a.s.book(lineDisputeUndone, m)
		a.send(m, disputeItem("CHARGEBACK_REVERSED", m))
	default:
	}
}

func paymentItem(code string, p *payment) notificationItem {
	return notificationItem{
		Amount: adyenAmount{p.currency, p.amount}, EventCode: code, MerchantReference: p.operation,
		PaymentMethod: "visa", PSPReference: p.id, Success: true,
	}
}

func disputeItem(code string, m *movement) notificationItem {
	item := paymentItem(code, m.payment)
	item.Amount.Value, item.PSPReference, item.OriginalReference = m.amount, m.id, m.payment.id
	return item
}

func (a *adyenAccount) modificationItem(code string, m *movement) notificationItem {
	item := disputeItem(code, m)
	switch whose := a.s.behavior.AdyenMerchantReference; {
	case whose == "none":
		item.MerchantReference = ""
	case whose == "modification", whose == "" && !m.technical && m.reference != "":
		item.MerchantReference = m.reference
	}
	return item
}

func (a *adyenAccount) refuse(code string, m *movement, reason string) {
	item := a.modificationItem(code, m)
	item.Success, item.Reason = false, reason
	a.send(m, item)
}

func (a *adyenAccount) followUp(code string, m *movement) {
	item := a.modificationItem(code, m)
	if a.s.behavior.AdyenNewReferences {
		item.PSPReference = a.s.newID(Adyen, "")
	}
	// Only its date, in whole seconds, tells a recovery from a repeat of the first success.
	if m.followedUpAt = m.followedUpAt.Add(time.Second); m.followedUpAt.Before(a.s.clock.now) {
		m.followedUpAt = a.s.clock.now
	}
	item.EventDate = m.followedUpAt.Format(time.RFC3339)
	a.send(m, item)
}

// send queues a webhook about m, which may be nil. It is signed and encoded only if it is delivered.
func (a *adyenAccount) send(m *movement, item notificationItem) {
	item.MerchantAccount, item.EventDate = a.s.options.AdyenMerchantAccount, cmp.Or(item.EventDate, a.s.clock.now.Format(time.RFC3339))
	live := a.s.behavior.Live
	var metadata map[string]string
	if item.EventCode == "AUTHORISATION" {
		metadata = m.payment.metadata
	}
	a.s.emit(Adyen, item.EventCode, m, func() []byte {
		signed := item
		signed.AdditionalData = map[string]string{"hmacSignature": item.signature(a.s.adyenKey)}
		maps.Copy(signed.AdditionalData, item.AdditionalData)
		for key, value := range metadata {
			signed.AdditionalData["metadata."+key] = value
		}
		return mustJSON(struct {
			Live  bool                          `json:"live,string"`
			Items []map[string]notificationItem `json:"notificationItems"`
		}{live, []map[string]notificationItem{{"NotificationRequestItem": signed}}})
	})
}

func (i notificationItem) signature(key []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join([]string{
		i.PSPReference, i.OriginalReference, i.MerchantAccount, i.MerchantReference,
		strconv.FormatInt(i.Amount.Value, 10), i.Amount.Currency, i.EventCode, strconv.FormatBool(i.Success),
	}, ":")))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
