//go:build linux

package torture

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

const couriers = 32

// courier delivers the providers' webhooks as a load balancer would, to any
// ledger, and never again once one has acknowledged them.
type courier struct {
	from   *sandbox.Sandbox
	to     [size]string
	faults *findings
	// readers only name the events in a delivery.
	readers map[events.AccountName]config.OpenAccount
	waiting atomic.Int64

	mu           sync.Mutex
	acknowledged map[events.ReceiptID]bool
}

func (c *courier) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	queue := make(chan sandbox.Webhook)
	defer close(queue)
	for range couriers {
		workers.Go(func() {
			for hook := range queue {
				c.deliver(ctx, hook, c.readers[accounts[hook.Provider]].Provider)
				c.waiting.Add(-1)
			}
		})
	}
	for sleep(ctx, 20*time.Millisecond) == nil {
		c.waiting.Add(1)
		due := c.from.DueWebhooks()
		c.waiting.Add(int64(len(due)) - 1)
		for _, hook := range due {
			queue <- hook
		}
	}
}

func (c *courier) deliver(ctx context.Context, hook sandbox.Webhook, reader providers.Provider) {
	receipts, err := reader.ReadWebhook(hook.Header, hook.Body, time.Now())
	if err != nil {
		c.faults.add("unreadable webhook", "%s: %v", hook.Event, err)
		return
	}
	status := c.post(ctx, hook)
	for ; status == 0 || status == http.StatusServiceUnavailable; status = c.post(ctx, hook) {
		if sleep(ctx, 200*time.Millisecond) != nil {
			return
		}
	}
	if status != http.StatusOK {
		c.faults.add("refused webhook", "%s was answered with %d", hook.Event, status)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, receipt := range receipts {
		c.acknowledged[receipt.ID] = true
	}
}

// post returns zero if there was no answer.
func (c *courier) post(ctx context.Context, hook sandbox.Webhook) int {
	url := fmt.Sprintf("%s/webhooks/%s", c.to[rand.IntN(size)], accounts[hook.Provider])
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(hook.Body))
	if err != nil {
		return 0
	}
	request.Header = hook.Header.Clone()
	response, err := loopback.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // Reading lets the connection be reused.
	return response.StatusCode
}

func (c *courier) undelivered() int { return c.from.Totals().WebhooksWaiting + int(c.waiting.Load()) }
