package sandbox

import (
	"cmp"
	"net/http"
	"time"
)

type durationInput struct {
	Duration duration `json:"duration"`
}

type behaviorInput struct {
	Behavior
	Search      duration `json:"search_lag"`
	Slow        duration `json:"slow_delay"`
	RollForward duration `json:"roll_forward_delay"`
	Hold        duration `json:"hold_lifetime"`
	Abandon     duration `json:"abandon_after"`
	Checkout    duration `json:"checkout_lifetime"`
}

func (s *Sandbox) routeSettings(mux *http.ServeMux) {
	command(mux, "advance", func(in durationInput) (map[string]time.Time, error) {
		s.Advance(time.Duration(in.Duration))
		return map[string]time.Time{"now": s.Now()}, nil
	})
	instruction(mux, "behavior", func(in behaviorInput) error {
		in.SearchLag, in.SlowDelay = time.Duration(in.Search), time.Duration(in.Slow)
		in.RollForwardDelay, in.HoldLifetime = time.Duration(in.RollForward), time.Duration(in.Hold)
		in.AbandonAfter, in.CheckoutLifetime = time.Duration(in.Abandon), time.Duration(in.Checkout)
		return s.SetBehavior(in.Behavior)
	})
}

type faultRateInput struct {
	Rate  float64     `json:"rate"`
	Kinds []FaultKind `json:"kinds"`
}

func (s *Sandbox) routeFaults(mux *http.ServeMux) {
	instruction(mux, "faults", func(script []Fault) error { return s.Script(script...) })
	instruction(mux, "faults/rate", func(in faultRateInput) error { return s.SetFaultRate(in.Rate, in.Kinds...) })
	instruction(mux, "faults/clear", func(none) error {
		s.ClearFaults()
		return nil
	})
	instruction(mux, "latency", func(in durationInput) error {
		s.SetLatency(time.Duration(in.Duration))
		return nil
	})
	command(mux, "release", func(none) (map[string]int, error) { return map[string]int{"released": s.Release()}, nil })
}

type (
	webhookURLInput struct {
		Provider Provider `json:"provider"`
		URL      string   `json:"url"`
	}
	webhookFaultInput struct {
		WebhookFault
		After duration `json:"delay"`
	}
	webhookRateInput struct {
		Rate     float64            `json:"rate"`
		DelayMax duration           `json:"delay_max"`
		Kinds    []WebhookFaultKind `json:"kinds"`
	}
	orderInput struct {
		Order Order `json:"order"`
	}
	// webhookOutput has the body as text, because the signature covers its exact bytes.
	webhookOutput struct {
		Provider Provider    `json:"provider"`
		Event    string      `json:"event"`
		Header   http.Header `json:"header"`
		Body     string      `json:"body"`
	}
)

func (s *Sandbox) routeWebhooks(mux *http.ServeMux) {
	instruction(mux, "webhooks/url", func(in webhookURLInput) error { return s.SetWebhookURL(in.Provider, in.URL) })
	instruction(mux, "webhooks/faults", func(in []webhookFaultInput) error {
		script := make([]WebhookFault, len(in))
		for i, fault := range in {
			fault.Delay = time.Duration(fault.After)
			script[i] = fault.WebhookFault
		}
		return s.ScriptWebhooks(script...)
	})
	instruction(mux, "webhooks/rate", func(in webhookRateInput) error {
		return s.SetWebhookFaultRate(in.Rate, time.Duration(in.DelayMax), in.Kinds...)
	})
	instruction(mux, "webhooks/hold", func(none) error {
		s.HoldWebhooks()
		return nil
	})
	instruction(mux, "webhooks/release", func(in orderInput) error {
		if err := oneOf("order", in.Order, "", InOrder, Reversed, Shuffled); err != nil {
			return err
		}
		s.ReleaseWebhooks(cmp.Or(in.Order, InOrder))
		return nil
	})
	command(mux, "webhooks/due", func(none) ([]webhookOutput, error) {
		due := []webhookOutput{}
		for _, hook := range s.DueWebhooks() {
			due = append(due, webhookOutput{hook.Provider, hook.Event, hook.Header, string(hook.Body)})
		}
		return due, nil
	})
}

type (
	refInput struct {
		Ref string `json:"ref"`
	}
	amountInput struct {
		refInput
		Amount int64 `json:"amount"`
	}
	methodInput struct {
		refInput
		Method string `json:"payment_method"`
	}
	disputeInput struct {
		refInput
		Won bool `json:"won"`
	}
	reviewInput struct {
		refInput
		Accepted bool `json:"accepted"`
	}
	misreportInput struct {
		refInput
		Misreport
	}
	providerInput struct {
		Provider Provider `json:"provider"`
	}
	referenceOutput struct {
		Reference string `json:"reference"`
	}
	detailsOutput struct {
		Details map[string]string `json:"details"`
	}
)

func (s *Sandbox) routeWorld(mux *http.ServeMux) {
	for name, run := range map[string]func(string) error{
		"succeed-late": s.SucceedLate, "fail-refund": s.FailRefund, "reverse-refund": s.ReverseRefund,
		"fail-capture": s.FailCapture, "recover-capture": s.RecoverCapture, "expire-hold": s.ExpireHold,
		"open-dispute": s.OpenDispute, "cancel-outside": s.CancelOutside,
		"second-chargeback": s.SecondChargeback, "recover-refund": s.RecoverRefund,
	} {
		instruction(mux, name, func(in refInput) error { return run(in.Ref) })
	}
	for name, run := range map[string]func(string) (map[string]string, error){
		"complete-action": s.CompleteAction, "fail-action": s.FailAction,
	} {
		command(mux, name, func(in refInput) (detailsOutput, error) {
			details, err := run(in.Ref)
			return detailsOutput{details}, err
		})
	}
	for name, run := range map[string]func(string, int64) (string, error){
		"refund-outside": s.RefundOutside, "capture-outside": s.CaptureOutside, "dispute-part": s.DisputePart,
	} {
		command(mux, name, func(in amountInput) (referenceOutput, error) {
			reference, err := run(in.Ref, in.Amount)
			return referenceOutput{reference}, err
		})
	}
	command(mux, "charge-outside", func(in OutsideCharge) (referenceOutput, error) {
		reference, err := s.ChargeOutside(in)
		return referenceOutput{reference}, err
	})
	instruction(mux, "confirm-in-browser", func(in methodInput) error { return s.ConfirmInBrowser(in.Ref, in.Method) })
	instruction(mux, "pay-at-checkout", func(in methodInput) error { return s.PayAtCheckout(in.Ref, in.Method) })
	instruction(mux, "close-dispute", func(in disputeInput) error { return s.CloseDispute(in.Ref, in.Won) })
	instruction(mux, "close-review", func(in reviewInput) error { return s.CloseReview(in.Ref, in.Accepted) })
	instruction(mux, "misreport", func(in misreportInput) error { return s.Misreport(in.Ref, in.Misreport) })
	command(mux, "payout", func(in providerInput) ([]Payout, error) { return s.Payout(in.Provider) })
}
