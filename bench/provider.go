package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// provider approves every payment, at little cost. It honours idempotency keys
// and counts charges by customer: each order has a customer of its own, so the
// count does not rest on a contender's ids.
type provider struct {
	delay atomic.Int64

	mu      sync.Mutex
	objects map[string]string // Ids, by the key that made them.
	intents map[string]stripeIntent
	charges tally
}

type stripeIntent struct{ customer, amount, currency string }

func newProvider() http.Handler {
	p := &provider{objects: map[string]string{}, intents: map[string]stripeIntent{}, charges: tally{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v72/payments", p.adyenPayment)
	mux.HandleFunc("POST /v1/payment_intents", p.stripeCreate)
	mux.HandleFunc("POST /v1/payment_intents/{id}/confirm", p.stripeConfirm)
	mux.HandleFunc("GET /v1/account", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"id":"acct_bench","object":"account"}`) })
	mux.HandleFunc("POST /delay/{duration}", p.setDelay)
	mux.HandleFunc("GET /charged", p.charged)
	mux.HandleFunc("POST /tally", p.takeTally)
	return mux
}

func serveProvider(_ context.Context, args []string) error {
	return http.ListenAndServe(args[0], bloatable(newProvider()))
}

// once runs effect for the first request under a key, and returns that request's id.
func (p *provider) once(r *http.Request, effect func(id string)) string {
	time.Sleep(time.Duration(p.delay.Load()))
	key, id := r.Header.Get("Idempotency-Key"), rand.Text()[:16]
	p.mu.Lock()
	defer p.mu.Unlock()
	if first, seen := p.objects[key]; seen && key != "" {
		return first
	}
	p.objects[key] = id
	effect(id)
	return id
}

func (p *provider) adyenPayment(w http.ResponseWriter, r *http.Request) {
	var payment struct {
		Amount           json.RawMessage `json:"amount"`
		Reference        string          `json:"reference"`
		ShopperReference string          `json:"shopperReference"`
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &payment) != nil {
		http.Error(w, "unreadable payment", http.StatusBadRequest)
		return
	}
	id := p.once(r, func(string) { p.charges[payment.ShopperReference]++ })
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"pspReference":%q,"resultCode":"Authorised","amount":%s,"merchantReference":%q}`, id, payment.Amount, payment.Reference)
}

func (p *provider) stripeCreate(w http.ResponseWriter, r *http.Request) {
	intent := stripeIntent{r.PostFormValue("customer"), r.PostFormValue("amount"), r.PostFormValue("currency")}
	id := p.once(r, func(id string) { p.intents["pi_"+id] = intent })
	intent.write(w, "pi_"+id, "requires_confirmation", "0")
}

func (p *provider) stripeConfirm(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	intent, known := p.intents[r.PathValue("id")]
	p.mu.Unlock()
	if !known {
		http.NotFound(w, r)
		return
	}
	p.once(r, func(string) { p.charges[intent.customer]++ })
	intent.write(w, r.PathValue("id"), "succeeded", intent.amount)
}

func (i stripeIntent) write(w http.ResponseWriter, id, status, received string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":%q,"object":"payment_intent","status":%q,"amount":%s,"amount_received":%s,"currency":%q,"capture_method":"automatic"}`,
		id, status, i.amount, received, i.currency)
}

func (p *provider) setDelay(w http.ResponseWriter, r *http.Request) {
	delay, err := time.ParseDuration(r.PathValue("duration"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.delay.Store(int64(delay))
}

func (p *provider) charged(w http.ResponseWriter, _ *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprint(w, strconv.Itoa(len(p.charges)))
}

// takeTally hands the count over and forgets everything, so every round finds the same provider.
func (p *provider) takeTally(w http.ResponseWriter, _ *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = json.NewEncoder(w).Encode(p.charges) // The reader notices a short reply.
	clear(p.charges)
	clear(p.objects)
	clear(p.intents)
}
