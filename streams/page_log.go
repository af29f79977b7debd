package streams

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
)

// pager returns one for the log, in both its homes.
func (l *Log) pager() pager { return pager{wire: l.wire, segments: l.segments} }

// fetchLog returns a page from the archive or from one segment. It has no void message.
func (p *pager) fetchLog(ctx context.Context, after, limit Sequence) ([]message, error) {
	if err := p.begin(ctx); err != nil {
		return nil, err
	}
	for range maxRolls {
		now, err := p.segments.current(ctx)
		if err != nil {
			return nil, err
		}
		seg, live := now.holding(after + 1)
		if !live {
			return p.segments.archivedPage(ctx, now.archived, after, after+limit, limit)
		}
		page, err := p.fetchFrom(ctx, seg.stream(), after, limit)
		if errors.Is(err, nats.ErrNoResponders) && p.segments.lookElsewhere(ctx, now) {
			continue
		}
		if seg.closed() {
			return slices.DeleteFunc(page, func(m message) bool { return seg.void(Sequence(m.Sequence)) }), err
		}
		return p.upToClosing(ctx, now, page), err
	}
	return nil, errRolling
}

// begin brings the series up to date for a new reader, which may start after a closing record that this process has not seen.
func (p *pager) begin(ctx context.Context) (err error) {
	if now := p.segments.known.Load(); !p.begun && now != nil && !p.segments.undisturbed(now.head) {
		_, err = p.segments.extent(ctx, "")
	}
	p.begun = err == nil
	return err
}

// upToClosing ends a page of the head at its closing record. It withholds that until
// the series shows it, since the reader's next page would come from the same stream.
func (p *pager) upToClosing(ctx context.Context, seen *series, page []message) []message {
	if len(page) == 0 {
		return page
	}
	subject := seen.head.closingSubject()
	i := slices.IndexFunc(page, func(m message) bool { return m.Subject == subject })
	if i < 0 {
		return page
	}
	if now, err := p.segments.discover(ctx, seen); err == nil && (now.head.closed() || now.head.number > seen.head.number) {
		return page[:i+1]
	}
	return page[:i]
}

// following asks the leader for the first message after a sequence that it can read.
func (p *pager) following(ctx context.Context, after Sequence) (message, bool, error) {
	if p.segments == nil {
		return p.wire.get(ctx, p.stream, query{Sequence: uint64(after) + 1, NextOf: ">"})
	}
	for range maxRolls {
		now, err := p.segments.current(ctx)
		if err != nil {
			return message{}, false, err
		}
		seg, live := now.holding(after + 1)
		if !live {
			page, err := p.segments.archivedPage(ctx, now.archived, after, anyLater, 1)
			if err != nil {
				return message{}, false, err
			} else if len(page) > 0 {
				return page[0], true, nil
			}
			after = Sequence(now.archived.Last)
			continue
		}
		msg, found, err := p.wire.get(ctx, seg.stream(), query{Sequence: uint64(after) + 1, NextOf: ">"})
		found = found && !seg.void(Sequence(msg.Sequence))
		switch {
		case (gone(err) || err == nil && seg != now.head && Sequence(msg.Sequence) != after+1) && p.segments.lookElsewhere(ctx, now):
		case err == nil && !found && seg != now.head:
			after = seg.last
		case !found || !seg.closed() && len(p.upToClosing(ctx, now, []message{msg})) == 0:
			return message{}, false, errors.Join(err, withheld(found))
		default:
			return msg, true, nil
		}
	}
	return message{}, false, errRolling
}

func withheld(found bool) error {
	if found {
		return errRolling
	}
	return nil
}
