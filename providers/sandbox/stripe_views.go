package sandbox

import (
	"encoding/json"
	"strings"
)

// shopperPage is where a shopper would be sent. The name is reserved, so nothing can be reached under it.
const shopperPage = "https://shopper.sandbox.invalid/"

// nullable is text that Stripe writes as null when it is empty.
type nullable string

func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

type objectView struct {
	ID       string `json:"id"`
	Object   string `json:"object"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	Created  int64  `json:"created"`
	Status   string `json:"status"`
}

func viewObject(object string, i identity, amount money, status string) objectView {
	return objectView{i.id, object, amount.units, strings.ToLower(amount.currency), i.created.Unix(), status}
}

type intentView struct {
	objectView
	AmountCapturable   int64             `json:"amount_capturable"`
	AmountReceived     int64             `json:"amount_received"`
	ApplicationFee     int64             `json:"application_fee_amount,omitempty"`
	CancellationReason nullable          `json:"cancellation_reason"`
	CaptureMethod      string            `json:"capture_method"`
	ClientSecret       string            `json:"client_secret"`
	Customer           nullable          `json:"customer"`
	LastPaymentError   *stripeError      `json:"last_payment_error"`
	LatestCharge       json.RawMessage   `json:"latest_charge"`
	Livemode           bool              `json:"livemode"`
	Metadata           map[string]string `json:"metadata"`
	NextAction         *nextActionView   `json:"next_action"`
	OnBehalfOf         string            `json:"on_behalf_of,omitempty"`
	PaymentMethod      nullable          `json:"payment_method"`
	Review             nullable          `json:"review"`
	SetupFutureUsage   nullable          `json:"setup_future_usage"`
	TransferData       *transferDataView `json:"transfer_data,omitempty"`
}

type transferDataView struct {
	Destination string `json:"destination"`
	Amount      int64  `json:"amount,omitempty"`
}

type nextActionView struct {
	Type     string            `json:"type"`
	Redirect map[string]string `json:"redirect_to_url,omitempty"`
	SDK      map[string]string `json:"use_stripe_sdk,omitempty"`
}

func (a *stripeAccount) viewIntent(p *payment) *intentView { return a.expandIntent(p, false) }

func (a *stripeAccount) expandIntent(p *payment, expandCharge bool) *intentView {
	details := p.intent
	view := &intentView{
		objectView:       viewObject("payment_intent", p.identity, money{p.amount, p.currency}, string(p.state)),
		AmountCapturable: p.capturable(), AmountReceived: p.captured, ApplicationFee: details.applicationFee,
		CancellationReason: nullable(p.cancelReason), CaptureMethod: details.captureMethod,
		ClientSecret: p.id + "_secret_" + details.secret, Customer: nullable(details.customer),
		LastPaymentError: declineError(p), Livemode: a.s.behavior.Live, Metadata: p.metadata, OnBehalfOf: details.onBehalfOf,
	}
	if view.Review = p.openReviewID(); p.saves {
		view.SetupFutureUsage = "off_session"
	}
	if p.state != stateNeedsMethod {
		view.PaymentMethod = nullable(p.method)
	}
	if details.destination != "" {
		view.TransferData = &transferDataView{details.destination, details.transferAmount}
	}
	if p.state == stateNeedsAction {
		view.NextAction = viewNextAction(p, view.ClientSecret)
	}
	if details.charge != nil && expandCharge {
		view.LatestCharge = mustJSON(a.viewCharge(details.charge))
	} else if details.charge != nil {
		view.LatestCharge = mustJSON(details.charge.id)
	}
	return view
}

// viewNextAction puts the client secret in the redirect, as Stripe does, so that storing the address shows as a leak.
func viewNextAction(p *payment, secret string) *nextActionView {
	if p.awaitsVoucher() {
		return &nextActionView{Type: "oxxo_display_details"}
	}
	if p.intent.returnURL == "" {
		return &nextActionView{Type: "use_stripe_sdk", SDK: map[string]string{"type": "three_d_secure_redirect"}}
	}
	return &nextActionView{Type: "redirect_to_url", Redirect: map[string]string{
		"url":        shopperPage + "3d_secure?payment_intent=" + p.id + "&payment_intent_client_secret=" + secret,
		"return_url": p.intent.returnURL,
	}}
}

type chargeView struct {
	objectView
	AmountCaptured     int64             `json:"amount_captured"`
	AmountRefunded     int64             `json:"amount_refunded"`
	BalanceTransaction nullable          `json:"balance_transaction"`
	Captured           bool              `json:"captured"`
	Disputed           bool              `json:"disputed"`
	FailureCode        nullable          `json:"failure_code"`
	Livemode           bool              `json:"livemode"`
	Metadata           map[string]string `json:"metadata"`
	Paid               bool              `json:"paid"`
	PaymentIntent      nullable          `json:"payment_intent"`
	Refunded           bool              `json:"refunded"`
	Review             nullable          `json:"review"`
}

func (a *stripeAccount) viewCharge(c *charge) *chargeView {
	p := c.payment
	view := &chargeView{
		objectView: viewObject("charge", c.identity, money{p.amount, p.currency}, string(c.status)),
		Livemode:   a.s.behavior.Live, Metadata: c.metadata, PaymentIntent: p.intentID(),
	}
	if c.status == statusFailed {
		view.FailureCode = declinedByIssuer
		return view
	}
	view.Paid, view.Disputed, view.Review = c.status == statusSucceeded, len(p.disputes) > 0, p.openReviewID()
	if p.captured > 0 {
		view.Captured, view.AmountCaptured = true, p.captured
		view.Refunded, view.AmountRefunded = p.refundable() == 0, p.refunded
		view.BalanceTransaction = p.captures[0].line.transactionID()
	}
	return view
}

type refundView struct {
	objectView
	BalanceTransaction        json.RawMessage   `json:"balance_transaction"`
	Charge                    string            `json:"charge"`
	FailureBalanceTransaction nullable          `json:"failure_balance_transaction,omitempty"`
	FailureReason             string            `json:"failure_reason,omitempty"`
	Reason                    nullable          `json:"reason"`
	Metadata                  map[string]string `json:"metadata"`
	PaymentIntent             nullable          `json:"payment_intent"`
	TransferReversal          json.RawMessage   `json:"transfer_reversal"`
}

func (a *stripeAccount) viewRefund(m *movement) *refundView {
	view := &refundView{
		objectView:         viewObject("refund", m.identity, m.money(), string(m.status)),
		BalanceTransaction: mustJSON(m.line.transactionID()), FailureBalanceTransaction: m.undoLine.transactionID(),
		Charge: m.payment.intent.charge.id, Metadata: m.metadata, PaymentIntent: m.payment.intentID(),
	}
	if m.transferReversal != nil {
		view.TransferReversal = mustJSON(m.transferReversal.id)
	}
	if m.ofReview {
		view.Reason = "fraudulent"
	}
	if m.status == statusFailed {
		view.FailureReason = "expired_or_canceled_card"
	}
	return view
}

type disputeView struct {
	objectView
	Charge        string            `json:"charge"`
	Livemode      bool              `json:"livemode"`
	Metadata      map[string]string `json:"metadata"`
	PaymentIntent nullable          `json:"payment_intent"`
	Reason        string            `json:"reason"`
	Evidence      map[string]int64  `json:"evidence_details"`
}

func (a *stripeAccount) viewDispute(m *movement) *disputeView {
	return &disputeView{
		objectView: viewObject("dispute", m.identity, m.money(), string(m.status)),
		Charge:     m.payment.intent.charge.id, Livemode: a.s.behavior.Live, Metadata: map[string]string{},
		PaymentIntent: m.payment.intentID(), Reason: "fraudulent", Evidence: map[string]int64{"due_by": m.created.Add(defenceTime).Unix()},
	}
}
