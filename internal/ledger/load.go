package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// snapshot is an order as of its root's tip. It is never changed once shared.
type snapshot struct {
	root  events.OperationID
	order *aggregate.Order
	tip   streams.Tip
	// others holds the tips of the operations other than the root.
	others map[events.OperationID]streams.Tip
}

func emptySnapshot(root events.OperationID) *snapshot {
	return &snapshot{root: root, order: &aggregate.Order{}}
}

func (s *snapshot) view(id events.OperationID) View {
	return View{Order: s.order, Operation: s.order.Find(id), Sequence: s.tip.Sequence}
}

func (s *snapshot) tipOf(id events.OperationID) streams.Tip {
	if id == s.root {
		return s.tip
	}
	return s.others[id]
}

// successor starts the next snapshot, whose tips may then be set.
func (s *snapshot) successor(order *aggregate.Order) *snapshot {
	return &snapshot{root: s.root, order: order, tip: s.tip, others: maps.Clone(s.others)}
}

func (s *snapshot) setTip(id events.OperationID, tip streams.Tip) {
	switch {
	case id == s.root:
		s.tip = tip
	case s.others == nil:
		s.others = map[events.OperationID]streams.Tip{id: tip}
	default:
		s.others[id] = tip
	}
}

// Get returns an operation from the log.
func (l *Ledger) Get(ctx context.Context, id events.OperationID) (View, error) {
	s, err := l.current(ctx, id)
	if err != nil {
		return l.getSetAside(ctx, id, err)
	}
	return s.view(id), nil
}

// Order returns an order from the log.
func (l *Ledger) Order(ctx context.Context, id events.OrderID) (*aggregate.Order, error) {
	s, err := l.refresh(ctx, l.cached(aggregate.RootID(l.config.Namespace, id)))
	if err != nil {
		return nil, err
	}
	if len(s.order.Operations) == 0 {
		return nil, &aggregate.RefusalError{Code: aggregate.CodeNotFound, Field: "order_id", Message: "there is no such order"}
	}
	return s.order, nil
}

// History returns an operation's records.
func (l *Ledger) History(ctx context.Context, id events.OperationID) ([]streams.Stored, error) {
	history, err := l.config.Log.Load(ctx, id.Entity(), streams.Tip{})
	if err != nil {
		return nil, err
	}
	if len(history) == 0 || isGuard(history) {
		return nil, &aggregate.RefusalError{Code: aggregate.CodeNotFound, Field: "id", Message: fmt.Sprintf("there is no operation %s", id)}
	}
	return history, nil
}

// isGuard reports whether a history only holds the place of its order's plain payment. It has an operation's form of id, but is none.
func isGuard(history []streams.Stored) bool {
	_, opened := firstEvent[events.OrderOpened](history[0].Record)
	_, requested := requestIn(history)
	return opened && !requested
}

func requestIn(history []streams.Stored) (events.OperationRequested, bool) {
	for _, stored := range history {
		if requested, ok := firstEvent[events.OperationRequested](stored.Record); ok {
			return requested, true
		}
	}
	return events.OperationRequested{}, false
}

// cached returns what this process last knew of an order, which may be nothing.
func (l *Ledger) cached(root events.OperationID) *snapshot {
	if s, ok := l.orders.Get(root); ok {
		return s
	}
	return emptySnapshot(root)
}

func (l *Ledger) remember(s *snapshot) {
	l.orders.Add(s.root, s)
	for _, op := range s.order.All() {
		l.orders.Add(op.ID, s)
	}
}

// current returns the up-to-date order of an operation that must exist.
func (l *Ledger) current(ctx context.Context, id events.OperationID) (*snapshot, error) {
	if s, ok := l.orders.Get(id); ok && s.order.Find(id) != nil {
		return l.refresh(ctx, s)
	}
	history, err := l.History(ctx, id)
	if err != nil {
		return nil, err
	}
	requested, ok := requestIn(history)
	if !ok {
		return nil, l.inconsistent(id, "lacks its request")
	}
	root := aggregate.RootID(l.config.Namespace, requested.OrderID)
	if root == id {
		return l.extend(ctx, emptySnapshot(root), history)
	}
	s := l.cached(root)
	found, err := l.seek(ctx, func() (_ bool, err error) {
		s, err = l.refresh(ctx, s)
		return err == nil && s.order.Find(id) != nil, err
	})
	if err == nil && !found {
		return nil, l.inconsistent(root, "has no link to "+string(id))
	}
	return s, err
}

func (l *Ledger) inconsistent(id events.OperationID, fault string) error {
	err := fmt.Errorf("%s %s: %w", id, fault, streams.ErrDamaged)
	if l.config.Inconsistent != nil {
		l.config.Inconsistent(id.Entity(), err)
	}
	return err
}

// seek looks twice for a record that another one names, as a deposed leader may have answered.
func (l *Ledger) seek(ctx context.Context, look func() (bool, error)) (bool, error) {
	if found, err := look(); found || err != nil {
		return found, err
	}
	if err := l.config.Clock.Sleep(ctx, streams.StepDown); err != nil {
		return false, err
	}
	return look()
}

// refresh brings a snapshot up to date. One read is enough if it already is.
func (l *Ledger) refresh(ctx context.Context, s *snapshot) (*snapshot, error) {
	next := s
	news, err := l.config.Log.Load(ctx, s.root.Entity(), s.tip)
	if err == nil {
		next, err = l.extend(ctx, s, news)
	}
	if errors.Is(err, streams.ErrReinstated) && s.tip.Sequence > 0 {
		return l.refresh(ctx, emptySnapshot(s.root))
	} else if err != nil {
		return nil, err
	}
	return next, nil
}

// extend applies the root's new records, and those that they link.
func (l *Ledger) extend(ctx context.Context, s *snapshot, news []streams.Stored) (*snapshot, error) {
	if len(news) == 0 {
		return s, nil
	}
	next := s.successor(s.order.Clone())
	for _, stored := range news {
		next.order.Evolve(stored.Record)
		next.tip = stored.Tip()
	}
	for _, link := range next.order.Links {
		if err := l.follow(ctx, next, link); err != nil {
			return nil, err
		}
	}
	l.remember(next)
	return next, nil
}

// follow applies a linked operation's records up to the link and no further,
// so the snapshot is whole even while another writer is ahead of it.
func (l *Ledger) follow(ctx context.Context, s *snapshot, link events.OperationLinked) error {
	id := link.Operation
	if s.tipOf(id).Version == link.Version {
		return nil
	}
	found, err := l.seek(ctx, func() (bool, error) {
		news, err := l.config.Log.Load(ctx, id.Entity(), s.tipOf(id))
		for _, stored := range news {
			if stored.Record.Version <= link.Version {
				s.order.Evolve(stored.Record)
				s.setTip(id, stored.Tip())
			}
		}
		return s.tipOf(id).Version == link.Version, err
	})
	if err == nil && !found {
		return l.inconsistent(id, fmt.Sprintf("has %d events where its order expects %d", s.tipOf(id).Version, link.Version))
	}
	return err
}
