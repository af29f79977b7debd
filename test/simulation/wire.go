package simulation

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

// webhookPoll is how often webhooks that no request set off are fetched.
const webhookPoll = time.Hour

// wire is the network between a process and a provider.
type wire struct {
	w        *world
	account  events.AccountName
	readOnly bool
}

// Send puts the request on its way before it first waits. A process that
// freezes in the instant between its last look at the clock and its write to
// the socket cannot be fenced by anyone, so pauses go anywhere but there.
func (n wire) Send(_ context.Context, request providers.Outgoing) providers.Reply {
	w, o := n.w, n.w.task.order
	ping := n.isPing(request)
	if n.readOnly && request.Method != http.MethodGet && !ping {
		w.fail(o, CheckLookingIsFree, "a query sent %s %s", request.Method, request.URL)
	}
	timeout := w.settings.Retry.Timeout.Duration
	there, back := w.between(5*time.Millisecond, 300*time.Millisecond), w.between(5*time.Millisecond, 2*time.Second)
	if down := w.outageAt(n.account); down != nil && (down.fault == "" || ping) {
		w.wait(there)
		return providers.Reply{Failure: providers.FailureNotSent}
	}
	var failure providers.Failure
	truncated := false
	if w.chance(w.weather.network) {
		w.tally.Faults.Network++
		switch w.IntN(5) {
		case 0:
			w.wait(there)
			return providers.Reply{Failure: providers.FailureNotSent}
		case 1:
			// The request arrives after its sender has given up.
			there, failure = w.between(timeout, maxLateness), providers.FailureTimeout
		case 2:
			back, failure = timeout, providers.FailureTimeout
		case 3:
			failure = providers.FailureConnection
		default:
			truncated = true
		}
	}
	var sent *key
	if !ping {
		sent = w.observeSend(o, request)
	}
	var reply providers.Reply
	w.after(there, func() { reply = n.arrive(o, sent, request) })
	w.wait(min(there+back, timeout))
	switch {
	case failure != "":
		return providers.Reply{Failure: failure}
	case reply.Status == http.StatusGatewayTimeout && w.chance(0.8):
		// In process, that is how the sandbox hangs or cuts the connection.
		return providers.Reply{Failure: pick(w.dice, providers.FailureTimeout, providers.FailureConnection)}
	case truncated:
		reply.Body = reply.Body[:len(reply.Body)/2]
	}
	return reply
}

func (n wire) arrive(o *order, sent *key, request providers.Outgoing) providers.Reply {
	w := n.w
	incoming, err := http.NewRequestWithContext(context.Background(), request.Method, request.URL, strings.NewReader(request.Body))
	must(err)
	incoming.Header = request.Header
	out := &response{Reply: providers.Reply{Header: http.Header{}}}
	if down := w.outageAt(n.account); down != nil && down.fault != "" && !n.isPing(request) {
		must(w.sandbox.Script(sandbox.Fault{Kind: down.fault}))
	}
	w.handlers[n.account].ServeHTTP(out, incoming)
	w.tally.Requests++
	if w.tracing(o) {
		w.note(o, "%s answers %d to %s %s", n.account, out.Status, request.Method, incoming.URL.Path)
	}
	if sent != nil {
		w.observeArrival(sent, out.Status)
		w.fetchWebhooks()
	}
	return out.Reply
}

type response struct{ providers.Reply }

func (r *response) Header() http.Header    { return r.Reply.Header }
func (r *response) WriteHeader(status int) { r.Status = status }

func (r *response) Write(data []byte) (int, error) {
	r.Body = append(r.Body, data...)
	return len(data), nil
}

func (w *world) pollWebhooks() {
	w.fetchWebhooks()
	w.after(webhookPoll, w.pollWebhooks)
}

// fetchWebhooks delivers each webhook until a process has stored it, as the providers do.
func (w *world) fetchWebhooks() {
	for _, webhook := range w.sandbox.DueWebhooks() {
		account := stripeAccount
		if webhook.Provider == sandbox.Adyen {
			account = adyenAccount
		}
		receipts, err := w.releases[0][account].Provider.ReadWebhook(webhook.Header, webhook.Body, w.time())
		if err != nil {
			w.fail(nil, CheckNoPanic, "a webhook cannot be read: %v: %s", err, webhook.Body)
		}
		delay, lost := w.webhookDelay(account)
		if lost {
			continue
		}
		for _, receipt := range receipts {
			w.tally.Webhooks++
			o := w.orderOf(receipt.Operation)
			w.after(delay+w.between(time.Millisecond, 20*time.Second), func() {
				w.request(o, func(ctx context.Context, p *process) error { return p.Receive(ctx, account, receipt) })
			})
		}
	}
}
