package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// scrubRest is the least time between two readings of a stream. The server
// keeps a file in memory for ten seconds after it was read, and would answer from there.
const scrubRest = 12 * time.Second

// scrubber reads the log and the feeds over and over, a page of each at a time.
// The server notices a damaged message only when it is read, and then skips it in silence.
type scrubber struct {
	log        *Log
	unreadable func(Sequence) (mended bool)
	passes     []*pass
}

// pass is one reading of a stream.
type pass struct {
	pager
	// at is the last sequence passed, and previous the last message read.
	at, through Sequence
	previous    message
	ended       time.Time
}

func newScrubber(l *Log, unreadable func(Sequence) bool) *scrubber {
	s := &scrubber{log: l, unreadable: unreadable, passes: []*pass{{pager: l.pager()}}}
	for _, feed := range Feeds() {
		s.passes = append(s.passes, &pass{pager: pager{wire: l.wire, stream: string(feed)}})
	}
	return s
}

func (s *scrubber) close() {
	for _, p := range s.passes {
		p.close()
	}
}

func (s *scrubber) round(ctx context.Context) error {
	// Nothing can be mended from a log that is in doubt.
	if _, err := s.log.witness.admit(ctx); errors.Is(err, ErrLost) {
		return nil
	} else if err != nil {
		return err
	}
	var failures error
	for _, p := range s.passes {
		if err := s.step(ctx, p); err != nil {
			failures = errors.Join(failures, fmt.Errorf("read %s: %w", cmp.Or(p.stream, "the log"), err))
		}
	}
	return failures
}

func (s *scrubber) step(ctx context.Context, p *pass) error {
	relay, look := s.log.relays[Feed(p.stream)], func(ctx context.Context) (extent, error) { return s.log.witness.look(ctx, "", false) }
	if relay != nil {
		look = relay.check
	}
	replica, err := look(ctx)
	if err != nil {
		return err
	}
	if p.through = min(p.through, Sequence(replica.Last)); p.at >= p.through {
		if time.Since(p.ended) < scrubRest || replica.Messages == 0 {
			return nil
		}
		p.at, p.through, p.previous = 0, Sequence(replica.Last), message{}
	}
	// The archive's files have digests, against which KeepRolling checks them.
	if archived := Sequence(s.log.Archived().Last); relay == nil && p.at < archived {
		if p.at = archived; p.at >= p.through {
			return nil
		}
	}
	page, err := p.fetch(ctx, p.at, min(p.through-p.at, pageRecords))
	// A feed of version 1 cannot be read in pages until it has been changed, which names a right that is missing.
	if errors.Is(err, nats.ErrNoResponders) && relay != nil {
		if info, unknown := p.wire.info(ctx, p.stream); unknown == nil {
			return cmp.Or(readyFeed(ctx, p.wire, &info), err)
		}
	}
	if err == nil && len(page) == 0 {
		page, err = p.readable(ctx, p.at, p.through)
	}
	if err != nil {
		return err
	}
	// A message past the pass's end stands for the end itself.
	if len(page) == 0 {
		page = []message{{Sequence: uint64(p.through) + 1}}
	}
	return s.advance(ctx, p, replica, page)
}

// advance moves a pass over a page, and deals with each gap before one of its messages.
func (s *scrubber) advance(ctx context.Context, p *pass, replica extent, page []message) (err error) {
	relay := s.log.relays[Feed(p.stream)]
	for _, msg := range page {
		if gap := (Gap{p.at + 1, Sequence(msg.Sequence) - 1}); gap.First <= gap.Last {
			if relay != nil {
				err = relay.mendGap(ctx, replica, gap, p.previous, msg)
			} else {
				err = s.explain(ctx, p, gap)
			}
			if err != nil {
				return err
			}
		}
		if relay == nil && msg.placeholder() && !s.unreadable(Sequence(msg.Sequence)) {
			s.raiseDamage(replica.segment.stream(), replica.Node, "it was restored from a backup that lacked a record of "+string(subjectEntity(msg.Subject)))
		}
		p.at, p.previous = Sequence(msg.Sequence), msg
	}
	p.ended = time.Now()
	return nil
}

// explain finds out which copies of the log cannot read a gap that one of them showed.
func (s *scrubber) explain(ctx context.Context, p *pass, gap Gap) error {
	l := s.log
	seg, live := l.segments.known.Load().holding(gap.First)
	if !live || len(newGaps([]Gap{gap}, l.witness.standing().known.Gaps)) == 0 {
		return nil
	}
	stream := seg.stream()
	leader, err := l.wire.extent(ctx, stream, "")
	if err != nil {
		return err
	}
	_, found, err := l.wire.get(ctx, stream, query{Sequence: uint64(gap.First)})
	if err != nil {
		return err
	}
	what := "it cannot read " + describeGaps([]Gap{gap})
	if found {
		l.faults.raise(badFollower(stream, leader, what), lingering)
		return nil
	}
	if len(leader.Peers) > 0 {
		if page, err := p.fromAnyCopy(ctx, gap.First-1); err != nil {
			return err
		} else if len(page) > 0 {
			l.faults.raise(badCopy(stream, leader.Node, what), lingering)
			return l.leave(ctx, stream, leader)
		}
	}
	// If the server has dropped the records, this stops the ledger.
	if _, err := l.witness.lookAt(ctx, seg, ""); err != nil {
		return err
	}
	mended := true
	for at := gap.First; at <= gap.Last; at++ {
		mended = s.unreadable(at) && mended
	}
	if !mended {
		s.raiseDamage(stream, leader.Node, what)
	}
	return nil
}

func (s *scrubber) raiseDamage(stream, node, what string) {
	s.log.faults.raise(Fault{FaultDamage, stream, node, fmt.Sprintf(
		"the log on %s is damaged: %s. Check the disk; an order whose record it is stays quarantined", node, what)}, lingering)
}

// badFollower names every follower, since a read does not say which copy answered it.
func badFollower(stream string, leader extent, what string) Fault {
	var names []string
	for _, peer := range leader.Peers {
		names = append(names, peer.Name)
	}
	return badCopy(stream, strings.Join(names, " or "), what)
}
