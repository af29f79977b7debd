package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/opledger/opledger/events"
)

// outcome is a peer's reply.
type outcome struct {
	State             events.State `json:"state"`
	ProviderReference string       `json:"provider_reference"`
}

// startPeer runs the table or DBOS, on a database of its own.
func (b *bench) startPeer(ctx context.Context, role string, pool int) (*contender, error) {
	database, err := b.newDatabase(ctx)
	if err != nil {
		return nil, err
	}
	addresses, err := freeAddresses(ctx, 1)
	if err != nil {
		return nil, err
	}
	p, err := b.start(role, self, role, addresses[0], fmt.Sprintf("%s&pool_max_conns=%d", database, pool), b.provider.url)
	if err != nil {
		return nil, err
	}
	url, callers := "http://"+addresses[0], keepAlive()
	return &contender{
		name: role, processes: []*process{p, b.postgres.process},
		pay: func(ctx context.Context, o order) (approval, error) {
			var result outcome
			if err := post(ctx, callers, url+"/payments", http.Header{}, o.intent(adyenAccount), &result); err != nil {
				return approval{}, err
			}
			return approval{result.ProviderReference, string(o.id())}, wantSuccess(result.State)
		},
		webhookURL: url + "/webhooks",
		catchUp:    func(context.Context) error { return nil },
		tidy:       func(ctx context.Context) error { return execute(ctx, database, "VACUUM ANALYZE") },
	}, p.awaitURL(ctx, url+"/readyz")
}

func wantSuccess(state events.State) error {
	if state != events.StateSucceeded {
		return fmt.Errorf("the payment is %s", state)
	}
	return nil
}

// servePeer is the HTTP front that both peers share. It adds to their own routes.
func servePeer(address string, mux *http.ServeMux, pay func(events.Intent) (outcome, error)) error {
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /payments", func(w http.ResponseWriter, r *http.Request) {
		var intent events.Intent
		if err := json.NewDecoder(r.Body).Decode(&intent); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		result, err := pay(intent)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // The caller notices a short reply.
	})
	return http.ListenAndServe(address, mux)
}

// adyen makes the call that opledger's adapter makes.
type adyen struct {
	client *http.Client
	url    string
}

type adyenPayment struct {
	Amount struct {
		Value    events.Amount   `json:"value"`
		Currency events.Currency `json:"currency"`
	} `json:"amount"`
	MerchantAccount string `json:"merchantAccount"`
	Reference       string `json:"reference"`
	PaymentMethod   struct {
		Type string `json:"type"`
		ID   string `json:"storedPaymentMethodId"`
	} `json:"paymentMethod"`
	ShopperReference         string `json:"shopperReference"`
	ShopperInteraction       string `json:"shopperInteraction"`
	RecurringProcessingModel string `json:"recurringProcessingModel"`
	ReturnURL                string `json:"returnUrl"`
	CaptureDelayHours        int    `json:"captureDelayHours"`
}

func (a adyen) charge(ctx context.Context, key string, intent events.Intent) (outcome, error) {
	payment := adyenPayment{
		MerchantAccount: merchantAccount, Reference: key, ShopperReference: intent.Customer,
		ShopperInteraction: "ContAuth", RecurringProcessingModel: "CardOnFile", ReturnURL: returnURL,
	}
	payment.Amount.Value, payment.Amount.Currency = intent.Amount, intent.Currency
	payment.PaymentMethod.Type, payment.PaymentMethod.ID = "scheme", intent.PaymentMethod
	var answer struct {
		PSPReference string `json:"pspReference"`
		ResultCode   string `json:"resultCode"`
	}
	if err := post(ctx, a.client, a.url+"/v72/payments", http.Header{"Idempotency-Key": {key}, "X-Api-Key": {"bench"}}, payment, &answer); err != nil {
		return outcome{}, err
	}
	if answer.ResultCode != "Authorised" {
		return outcome{events.StateFailed, answer.PSPReference}, nil
	}
	return outcome{events.StateSucceeded, answer.PSPReference}, nil
}

func post(ctx context.Context, client *http.Client, url string, header http.Header, body, reply any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	if data, err = exchange(client, request); err != nil {
		return err
	}
	return json.Unmarshal(data, reply)
}
