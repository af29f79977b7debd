package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
	"github.com/opledger/opledger/streams/embedded"
)

// addPast gives a ledger an archived past of many payments, in a fraction of the time that serving them would take.
// It writes the segments that the ledger would have written straight into its archive, and moves the log on past them.
// Their notices are never announced: by now the feeds would have been trimmed of them.
func (b *bench) addPast(ctx context.Context, l *ledger, end order) error {
	if err := b.fill(ctx, l, 1); err != nil {
		return err
	}
	if _, err := l.client.Archive(ctx); err != nil {
		return err
	}
	l.server.stop()
	began := time.Now()
	if err := writePast(ctx, l, end); err != nil {
		return fmt.Errorf("write the past: %w", err)
	}
	b.note("%d payments were written straight into the archive, in %.0f s", end-l.next(), time.Since(began).Seconds())
	l.unannounced = end - l.next()
	l.orders.Store(int64(end))
	return b.serve(ctx, l)
}

func writePast(ctx context.Context, l *ledger, end order) error {
	settings, err := config.Load(l.settings)
	if err != nil {
		return err
	}
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: settings.NATS.DataDir})
	if err != nil {
		return err
	}
	defer server.Close()
	conn, err := streams.Connect(streams.Connection{}, server.ConnectOption())
	if err != nil {
		return err
	}
	defer conn.Close()
	files, err := settings.OpenArchive()
	if err != nil {
		return err
	}
	defer files.Close()
	log := streams.Open(conn)
	defer log.Close()
	log.UseArchive(files)
	status, err := log.Segments(ctx)
	if err != nil {
		return err
	}
	p := past{files: files, size: l.segment, number: status.Current, last: status.Archived.Last}
	p.newest = events.SegmentArchived{Segment: p.number - 1, First: status.Archived.First, Last: p.last, Digest: status.Archived.Digest}
	// The current segment has only the records with which each begins, and so becomes the first of the past.
	err = log.Read(ctx, streams.Sequence(p.last), streams.Sequence(p.last+status.Unarchived), func(batch []streams.Stored) error {
		for _, stored := range batch {
			p.opening = append(p.opening, streams.Write{Record: stored.Record, Data: stored.Data})
		}
		return nil
	})
	if err != nil {
		return err
	}
	payments := make(chan []streams.Write, 4096)
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(payments)
		return payPast(working, &settings, log, streams.NewDataKeys(conn), l.next(), end, payments)
	})
	group.Go(func() error { return p.archiveAll(working, payments) })
	if err := group.Wait(); err != nil {
		return err
	}
	if err := p.openSegment(ctx, conn, status.Current); err != nil {
		return err
	}
	return moveCheckpoint(ctx, conn, files)
}

// past follows the ledger's own layout of segments, which the ledger checks when it starts on the result.
type past struct {
	files *archive.Archive
	size  int
	// number is that of the segment being written, opening its first records, and last the log's last sequence.
	number  int
	opening []streams.Write
	last    uint64
	// newest is the last archived segment, and earlier the one before it.
	newest, earlier events.SegmentArchived
}

func step(segment int, name string, event events.Event) streams.Write {
	// Such a record always encodes.
	write, _ := streams.Tip{}.Next(events.Record{
		ID: rand.Text(), Entity: events.NewEntityID(events.EntitySegment, strconv.Itoa(segment), name),
		Time: time.Now().UTC().Truncate(time.Millisecond), Actor: events.ActorLedger, Events: []events.Event{event},
	})
	return write
}

func subject(prefix string, entity events.EntityID) string {
	return "ledger.events." + prefix + entity.Shard() + "." + string(entity)
}

func (p *past) archiveAll(ctx context.Context, payments <-chan []streams.Write) error {
	for more := true; more; {
		var messages []archive.Message
		add := func(writes ...streams.Write) {
			for _, write := range writes {
				p.last++
				m := archive.Message{Sequence: p.last, Subject: subject("", write.Record.Entity), Time: time.Now(), Data: write.Data}
				if write.After > 0 {
					m.Previous = p.last - 1
				}
				messages = append(messages, m)
			}
		}
		for add(p.opening...); more && len(messages) < p.size; {
			var writes []streams.Write
			writes, more = <-payments
			add(writes...)
		}
		add(step(p.number, "closed", events.SegmentClosed{Segment: p.number, Earlier: p.newest}))
		previous := archive.Segment{First: p.newest.First, Last: p.newest.Last, Digest: p.newest.Digest}
		segment, err := p.files.Write(ctx, previous, p.last, func(yield func(archive.Message, error) bool) {
			for _, m := range messages {
				if !yield(m, nil) {
					return
				}
			}
		})
		if err != nil {
			return err
		}
		if err := p.files.Cover(ctx, segment); err != nil {
			return err
		}
		p.earlier, p.newest = p.newest, events.SegmentArchived{Segment: p.number, First: segment.First, Last: segment.Last, Digest: segment.Digest}
		p.number++
		p.opening = []streams.Write{step(p.number, "opened", events.SegmentOpened{Segment: p.number}), step(p.number-1, "archived", p.newest)}
		fmt.Printf("  archived segment %d, up to record %d\n", p.newest.Segment, p.last)
	}
	return nil
}

// openSegment replaces the log's streams, of which the newest has a number, with the one that follows the past.
func (p *past) openSegment(ctx context.Context, conn *nats.Conn, newest int) error {
	const key = "ledger.heading"
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	old, err := js.Stream(ctx, fmt.Sprint("LEDGER_", newest))
	if err != nil {
		return err
	}
	c, prefix := old.CachedInfo().Config, fmt.Sprint(p.number, ".")
	var heading map[string]any
	if err := json.Unmarshal([]byte(c.Metadata[key]), &heading); err != nil {
		return err
	}
	heading["first"], heading["previous_first"], heading["archived"] = p.last+1, p.newest.First, p.earlier
	text, err := json.Marshal(heading)
	if err != nil {
		return err
	}
	if err := errors.Join(js.DeleteStream(ctx, c.Name), js.DeleteStream(ctx, "LEDGER")); err != nil {
		return err
	}
	maps.DeleteFunc(c.Metadata, func(key, _ string) bool { return strings.HasPrefix(key, "_nats") })
	c.Name, c.Subjects, c.FirstSeq, c.Metadata[key] = fmt.Sprint("LEDGER_", p.number), []string{"ledger.events." + prefix + "*.*"}, p.last+1, string(text)
	if _, err := js.CreateStream(ctx, c); err != nil {
		return err
	}
	for _, write := range p.opening {
		if _, err := js.Publish(ctx, subject(prefix, write.Record.Entity), write.Data, jetstream.WithExpectLastSequencePerSubject(0)); err != nil {
			return err
		}
	}
	return nil
}

// moveCheckpoint has the ledger start after the past. No payment of it is open, so the checkpoint's content stays right.
func moveCheckpoint(ctx context.Context, conn *nats.Conn, files *archive.Archive) error {
	log := streams.Open(conn)
	defer log.Close()
	log.UseArchive(files)
	if err := log.Guard(ctx); err != nil {
		return err
	}
	_, data, err := log.LoadCheckpoint(ctx)
	if data == nil {
		return errors.Join(err, errors.New("the ledger left no checkpoint"))
	}
	last, err := log.Last(ctx)
	if err != nil {
		return err
	}
	return log.SaveCheckpoint(ctx, last, data)
}
