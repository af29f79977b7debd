package api

import (
	"context"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/present"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const versionOfOrder = "must be a time or a date: a version counts the events of one operation, not of an order"

type orderRequest struct {
	OrderID events.OrderID `json:"order_id"`
	// AsOf asks for the order as the ledger knew it at a time, or as a date began in its account's time zone.
	AsOf request.AsOf `json:"as_of,omitzero"`
}

func (r orderRequest) Check(f *request.Fields) {
	if r.AsOf.Version > 0 {
		f.Refuse("as_of", versionOfOrder)
	}
}

func (s *Service) order(ctx context.Context, _ ledger.Caller, r orderRequest) (client.Order, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	if r.AsOf == (request.AsOf{}) {
		order, err := s.Engine.Order(ctx, r.OrderID)
		if err != nil {
			return client.Order{}, err
		}
		return present.Order(order, s.outlook), nil
	}
	records, err := s.Engine.Timeline(ctx, r.OrderID)
	if err != nil {
		return client.Order{}, err
	}
	at := r.AsOf.In(s.zoneOf(records))
	order, existed := present.OrderAt(records, at)
	if !existed {
		return order, &client.Error{Code: client.ErrNotFound, Field: "as_of", Message: "the order was first submitted at " +
			records[0].Record.Time.In(at.Location()).Format(time.RFC3339) + ", which is after " + at.Format(time.RFC3339)}
	}
	return order, nil
}

type historyRequest struct {
	// ID names one operation. Give it or OrderID.
	ID events.OperationID `json:"id,omitempty"`
	// OrderID asks for the events of all an order's operations, in one timeline.
	OrderID events.OrderID `json:"order_id,omitempty"`
	AsOf    request.AsOf   `json:"as_of,omitzero"`
	// After is the `next` of the page before.
	After int `json:"after,omitempty"`
	// Limit is the most events that a page may have.
	Limit int `json:"limit,omitempty" min:"1" max:"1000"`
}

func (r historyRequest) Check(f *request.Fields) {
	switch {
	case r.ID == "" && r.OrderID == "":
		f.Refuse("id", "or order_id is required")
	case r.ID != "" && r.OrderID != "":
		f.Refuse("order_id", "cannot be given together with id")
	case r.OrderID != "" && r.AsOf.Version > 0:
		f.Refuse("as_of", versionOfOrder)
	}
}

func (s *Service) history(ctx context.Context, caller ledger.Caller, r historyRequest) (client.History, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	var records []streams.Stored
	var err error
	if r.OrderID != "" {
		records, err = s.Engine.Timeline(ctx, r.OrderID)
	} else {
		records, err = s.Engine.History(ctx, r.ID)
	}
	if err != nil {
		return client.History{}, err
	}
	window := present.Window{
		After: r.After, Limit: r.Limit, Until: r.AsOf.In(s.zoneOf(records)), Through: r.AsOf.Version, WholeOrder: r.OrderID != "",
	}
	if s.isActionUser(caller) {
		window.Reveal = func(event events.Event) (events.Event, error) { return s.Engine.Reveal(ctx, event) }
	}
	return present.History(records, window)
}

// zoneOf is the time zone of the account of the first operation in some records.
func (s *Service) zoneOf(records []streams.Stored) *time.Location {
	for _, stored := range records {
		if requested, ok := stored.Record.Events[0].(events.OperationRequested); ok {
			return s.Reports.Zone(requested.Account)
		}
	}
	return time.UTC
}
