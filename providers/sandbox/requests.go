package sandbox

import "time"

const requestLogMax = 50_000

// Request is an API request as it arrived, whatever became of it. It holds no credentials.
type Request struct {
	Provider       Provider  `json:"provider"`
	Call           Call      `json:"call"`
	OperationID    string    `json:"operation_id"`
	Method         string    `json:"method"`
	Path           string    `json:"path"` // with the query, if any
	IdempotencyKey string    `json:"idempotency_key"`
	Body           string    `json:"body"`
	Fault          FaultKind `json:"fault,omitempty"`
	Time           time.Time `json:"time"`
}

type requestLog []Request

func (l *requestLog) add(request Request) {
	if len(*l) == requestLogMax {
		*l = (*l)[1:]
	}
	*l = append(*l, request)
}

// Requests returns an operation's requests among the latest 50,000, oldest first; for an empty id, all of them.
// A Stripe confirm, cancel or query carries no id, and is listed under its payment's.
func (s *Sandbox) Requests(operationID string) []Request {
	s.lock()
	defer s.mu.Unlock()
	found := []Request{}
	for i := range s.requests {
		if operationID == "" || s.requests[i].OperationID == operationID {
			found = append(found, s.requests[i])
		}
	}
	return found
}
