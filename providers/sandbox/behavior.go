package sandbox

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Behavior selects among the ways in which the providers may act. A zero field has its default.
type Behavior struct {
	// SearchLag is how long a Stripe intent stays out of search results. The default is no lag.
	SearchLag time.Duration `json:"-"`
	// SlowDelay is how long a "slow" method stays processing, and a payout takes to arrive. The default is an hour.
	SlowDelay time.Duration `json:"-"`
	// RollForwardDelay is how long after StoredErrorThenEffect the effect follows. The default is ten minutes.
	RollForwardDelay time.Duration `json:"-"`
	// HoldLifetime is how long an authorisation lasts. The default is 7 days at Stripe and 28 at Adyen.
	HoldLifetime time.Duration `json:"-"`
	// AbandonAfter is how long Adyen waits for a shopper before OFFER_CLOSED. The default is an hour.
	AbandonAfter time.Duration `json:"-"`

	// CheckoutLifetime is how long a checkout stays open. The default is 24 hours at Stripe and one at Adyen.
	CheckoutLifetime time.Duration `json:"-"`
	// Live marks objects and webhooks as live instead of test.
	Live bool `json:"live"`
	// SettlementCurrency, if set, is the currency into which money booked from now on is converted.
	SettlementCurrency string `json:"settlement_currency"`
	// ExchangeRateMillionths is the price of one unit of any other currency, in millionths. The default is 1,100,000.
	ExchangeRateMillionths int64 `json:"exchange_rate_millionths"`

	// StripeAPIVersion is the api_version of events. The default is 2026-03-25.dahlia.
	StripeAPIVersion string `json:"stripe_api_version"`
	// StripeEventRequest is the shape of an event's request field: "object" (the default), "string" or "null".
	StripeEventRequest string `json:"stripe_event_request"`
	// StripeThinEvents sends events that only name their object.
	StripeThinEvents bool `json:"stripe_thin_events"`
	// StripePageSize caps every page of a list or search, so that a few objects exercise paging.
	StripePageSize int `json:"stripe_page_size"`
	// StripeReleasesByRefund has CaptureOutside act as under versions before 2025-03-31: the rest of the hold becomes a refund object.
	StripeReleasesByRefund bool `json:"stripe_releases_by_refund"`
	// StripeChecksBalances refuses money out that its balance does not cover. By default a balance may go below zero.
	StripeChecksBalances bool `json:"stripe_checks_balances"`
	// StripeForgetsShortBalance does not store that refusal under its key.
	StripeForgetsShortBalance bool `json:"stripe_forgets_short_balance"`

	// AdyenInProgressStatus is the HTTP status of error 704: 409 (the default) or 422.
	AdyenInProgressStatus int `json:"adyen_in_progress_status"`
	// AdyenNewReferences gives *_FAILED, REFUNDED_REVERSED and a recovered CAPTURE a pspReference of their own.
	AdyenNewReferences bool `json:"adyen_new_references"`
	// AdyenMerchantReference is whose reference a modification's webhook carries: "modification", "payment" or "none".
	// The default is the modification's, and the payment's on TECHNICAL_CANCEL.
	AdyenMerchantReference string `json:"adyen_merchant_reference"`
	// AdyenCancelOfNothing is how a technical cancel ends when no payment exists: "fails" (the default), "succeeds" or
	// "silent".
	AdyenCancelOfNothing string `json:"adyen_cancel_of_nothing"`
	// AdyenMultipleCaptures keeps the rest of a hold after a partial capture.
	AdyenMultipleCaptures bool `json:"adyen_multiple_captures"`
}

// SetBehavior replaces the whole behaviour. What is already scheduled keeps its time.
func (s *Sandbox) SetBehavior(behavior Behavior) error {
	if err := behavior.validate(); err != nil {
		return err
	}
	s.lock()
	defer s.mu.Unlock()
	s.behavior = behavior
	return nil
}

func (b Behavior) validate() error {
	const rateMax = 1000 * million
	switch {
	case min(b.SearchLag, b.SlowDelay, b.RollForwardDelay, b.HoldLifetime, b.AbandonAfter, b.CheckoutLifetime) < 0 || b.StripePageSize < 0:
		return fmt.Errorf("%w: durations and the page size cannot be negative", ErrInvalid)
	case b.ExchangeRateMillionths < 0 || b.ExchangeRateMillionths > rateMax:
		return fmt.Errorf("%w: exchange_rate_millionths must be between 0 and %d", ErrInvalid, rateMax)
	case b.SettlementCurrency != "" && !isCurrency(b.SettlementCurrency):
		return fmt.Errorf("%w: settlement_currency must be three capital letters", ErrInvalid)
	}
	return errors.Join(
		oneOf("stripe_event_request", b.StripeEventRequest, "", "object", "string", "null"),
		oneOf("adyen_in_progress_status", b.AdyenInProgressStatus, 0, http.StatusConflict, http.StatusUnprocessableEntity),
		oneOf("adyen_merchant_reference", b.AdyenMerchantReference, "", "modification", "payment", "none"),
		oneOf("adyen_cancel_of_nothing", b.AdyenCancelOfNothing, "", "fails", "succeeds", "silent"),
	)
}

func oneOf[T comparable](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	var zero T
	named := slices.DeleteFunc(slices.Clone(allowed), func(v T) bool { return v == zero })
	return fmt.Errorf("%w: %s is %#v, not one of %v", ErrInvalid, field, value, named)
}
