package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// control serves the Go API as JSON. It has no authentication, so it refuses commands from other sites' pages.
func (s *Sandbox) control() http.Handler {
	mux := http.NewServeMux()
	s.routeQueries(mux)
	s.routeSettings(mux)
	s.routeFaults(mux)
	s.routeWebhooks(mux)
	s.routeWorld(mux)
	s.routeMoneyOut(mux)
	return http.NewCrossOriginProtection().Handler(mux)
}

type none struct{}

// duration is written as Go writes it, such as "25h".
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err == nil && parsed < 0 {
		err = fmt.Errorf("duration %s is negative", text)
	}
	*d = duration(parsed)
	return err
}

// command serves POST /sandbox/<name>. An empty body is an empty object.
func command[In, Out any](mux *http.ServeMux, name string, run func(In) (Out, error)) {
	mux.HandleFunc("POST /sandbox/"+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		body, err := readBody(w, r)
		if err == nil && len(body) > 0 {
			decoder := json.NewDecoder(bytes.NewReader(body))
			decoder.DisallowUnknownFields()
			if err = decoder.Decode(&in); err == nil && !json.Valid(body) {
				err = errors.New("text after the JSON value")
			}
		}
		if err != nil {
			controlError(fmt.Errorf("%w: %w", ErrInvalid, err)).write(w)
			return
		}
		out, err := run(in)
		if err != nil {
			controlError(err).write(w)
			return
		}
		jsonReply(http.StatusOK, out).write(w)
	})
}

// instruction is a command without a result.
func instruction[In any](mux *http.ServeMux, name string, run func(In) error) {
	command(mux, name, func(in In) (none, error) { return none{}, run(in) })
}

func query[Out any](mux *http.ServeMux, name string, run func(operationID string) Out) {
	mux.HandleFunc("GET /sandbox/"+name, func(w http.ResponseWriter, r *http.Request) {
		jsonReply(http.StatusOK, run(r.URL.Query().Get("operation_id"))).write(w)
	})
}

func controlError(err error) reply {
	status := http.StatusBadRequest
	switch {
	case errors.Is(err, ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, ErrState):
		status = http.StatusConflict
	}
	return jsonReply(status, map[string]string{"error": err.Error()})
}

func (s *Sandbox) routeQueries(mux *http.ServeMux) {
	query(mux, "clock", func(string) map[string]time.Time { return map[string]time.Time{"now": s.Now()} })
	query(mux, "position", s.Position)
	query(mux, "totals", func(string) Totals { return s.Totals() })
	query(mux, "effects", func(string) []Effect { return s.Effects() })
	query(mux, "requests", s.Requests)
	query(mux, "counts", func(id string) map[string]int {
		return map[string]int{"charges": s.Charges(id), "refunds": s.Refunds(id), "money_out": s.MoneyOut(id)}
	})
	mux.HandleFunc("GET /sandbox/reports/{report}", func(w http.ResponseWriter, r *http.Request) {
		batch, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("batch"), "0"))
		if err != nil {
			controlError(fmt.Errorf("%w: batch must be a number", ErrInvalid)).write(w)
			return
		}
		content, err := s.report(Report(r.PathValue("report")), batch)
		if err != nil {
			controlError(err).write(w)
			return
		}
		reply{status: http.StatusOK, body: content}.with("Content-Type", "text/csv").write(w)
	})
}
