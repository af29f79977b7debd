package drill

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// heldMax is far above the webhooks of one drill. A busy test account's further ones are dropped.
const heldMax = 256

type webhook struct {
	header   http.Header
	body     []byte
	receipts []events.Receipt
}

// mailbox takes the provider's webhooks, and keeps them from the ledger until they are delivered.
type mailbox struct {
	provider providers.Provider

	mu       sync.Mutex
	held     []webhook
	unsigned int
}

func (m *mailbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, requestBytesMax))
	if err != nil {
		http.Error(w, "unreadable", http.StatusBadRequest)
		return
	}
	receipts, err := m.provider.ReadWebhook(r.Header, body, time.Now())
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.unsigned++
	} else if m.held = append(m.held, webhook{r.Header, body, receipts}); len(m.held) > heldMax {
		m.held = m.held[1:]
	}
	_, _ = io.WriteString(w, m.provider.Contract().WebhookAck) // The provider would only send it again.
}

// about returns the webhooks that name an operation, newest first, and the count of all that could not be verified.
func (m *mailbox) about(id events.OperationID) (found []webhook, unsigned int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, held := range slices.Backward(m.held) {
		if slices.ContainsFunc(held.receipts, func(r events.Receipt) bool { return r.Operation == id }) {
			found = append(found, held)
		}
	}
	return found, m.unsigned
}

func (w webhook) deliver(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(w.body))
	if err != nil {
		return err
	}
	request.Header, request.Close = w.header, true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
