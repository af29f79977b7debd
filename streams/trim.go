package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A feed's metadata.
const (
	// metaKeep is how long the feed keeps a notice that every consumer has acknowledged.
	metaKeep = "opledger.keep"
	// metaTrimming marks a max_age that the ledger has set for a moment.
	metaTrimming = "opledger.trimming"
)

// trimSlack covers clocks that differ, and the time that a trim takes.
const trimSlack = 24 * time.Hour

// trimming says how much of a feed was removed on purpose.
type trimming struct {
	// Before is the time up to which notices may be gone.
	Before time.Time `json:"before"`
	// First is the first message that had to be kept.
	First uint64 `json:"first"`
	// Through is the last of the archived notices that may be gone.
	Through position `json:"through,omitzero"`
}

func trimMark(feed Feed) string { return "trimmed." + string(feed) }

// trim removes the old notices that every durable consumer and subscriber has acknowledged.
// A standing max_age would also remove those of a consumer that is away.
func (l *Log) trim(ctx context.Context, began time.Time) error {
	if justBegun(began) {
		return nil
	}
	for _, feed := range Feeds() {
		if err := l.trimFeed(ctx, feed, trimSlack); err != nil {
			return fmt.Errorf("trim %s: %w", feed, err)
		}
	}
	return nil
}

// justBegun covers the time after a long stop in which every bookmark looks abandoned, until its subscriber is served again.
func justBegun(began time.Time) bool { return time.Since(began) < trimInterval/2 }

func (l *Log) trimFeed(ctx context.Context, feed Feed, slack time.Duration) error {
	info, err := l.wire.info(ctx, string(feed))
	if err != nil {
		return err
	}
	if err := readyFeed(ctx, l.wire, &info); err != nil || info.Config.Metadata[metaKeep] == "" {
		return err
	}
	keep, err := time.ParseDuration(info.Config.Metadata[metaKeep])
	if err != nil {
		return fmt.Errorf("its metadata %s: %w", metaKeep, err)
	}
	if info.State.Msgs == 0 || time.Since(info.State.FirstTime) < keep+slack {
		return nil
	}
	needed, err := firstNeeded(ctx, l.wire, info, keep+slack)
	if err != nil {
		return err
	}
	// The stream denies purges, so the server is given an age limit and relieved of it again.
	age := max(keep, time.Since(needed.Time)+slack)
	if time.Since(info.State.FirstTime) < age {
		return nil
	}
	if err := noteTrim(ctx, l.wire, feed, trimming{Before: time.Now().Add(-age)}); err != nil {
		return err
	}
	limited := info.Config
	limited.MaxAge, limited.Duplicates, limited.Metadata = age, min(age, limited.Duplicates), maps.Clone(limited.Metadata)
	limited.Metadata[metaTrimming] = "true"
	err = call(ctx, l.wire, "STREAM.UPDATE", limited.Name, limited, &response{})
	if err == nil {
		err = l.awaitExpiry(ctx, feed, age)
	}
	info.Config = limited
	return errors.Join(err, readyFeed(context.WithoutCancel(ctx), l.wire, &info))
}

// firstNeeded returns the first notice that a durable consumer or a subscriber has
// not acknowledged, or else the last one, which says where the feed has come to.
func firstNeeded(ctx context.Context, w *wire, info jetstream.StreamInfo, abandoned time.Duration) (message, error) {
	consumers, err := listConsumers(ctx, w, info.Config.Name)
	needed := message{Sequence: info.State.LastSeq, Time: info.State.LastTime}
	for _, consumer := range consumers {
		if err != nil || consumer.Config.Durable == "" || consumer.NumPending == 0 && consumer.NumAckPending == 0 {
			continue
		}
		next := query{Sequence: consumer.AckFloor.Stream + 1, NextOf: ">"}
		if consumer.Config.FilterSubject != "" {
			next.NextOf = consumer.Config.FilterSubject
		}
		var msg message
		if msg, _, err = w.get(ctx, info.Config.Name, next); msg.Subject != "" && msg.Sequence < needed.Sequence {
			needed = msg
		}
	}
	if err != nil {
		return needed, err
	}
	return firstUnpushed(ctx, w, Feed(info.Config.Name), needed, abandoned)
}

// firstUnpushed returns the first notice that a subscriber has not acknowledged, if that is before needed.
// A ledger keeps saving the bookmark of a subscriber that is down, so one that it has long left alone is no longer configured.
func firstUnpushed(ctx context.Context, w *wire, feed Feed, needed message, abandoned time.Duration) (message, error) {
	for next := uint64(1); ; {
		saved, found, err := w.get(ctx, streamBookmarks, query{Sequence: next, NextOf: prefixBookmarks + feed.Name() + ".*"})
		if !found {
			return needed, err
		}
		var bookmark Bookmark
		if err := json.Unmarshal(saved.Data, &bookmark); err != nil {
			return needed, fmt.Errorf("%w: the bookmark %s: %w", ErrDamaged, saved.Subject, err)
		}
		first, found, err := w.get(ctx, string(feed), query{Sequence: slices.Min(append(bookmark.Open, bookmark.Through+1)), NextOf: ">"})
		if err != nil {
			return needed, err
		}
		if found && first.Sequence < needed.Sequence && time.Since(saved.Time) < abandoned {
			needed = first
		}
		next = saved.Sequence + 1
	}
}

func (l *Log) awaitExpiry(ctx context.Context, feed Feed, age time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	for limit := time.Now().Add(-age); ; {
		info, err := l.wire.info(ctx, string(feed))
		if err != nil || info.State.Msgs == 0 || info.State.FirstTime.After(limit) {
			return err
		}
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
}

// readyFeed lets a feed be read in pages, and lifts the limits of a trim. An age limit that an
// earlier release or an administrator set becomes the time for which notices are kept.
func readyFeed(ctx context.Context, w *wire, info *jetstream.StreamInfo) error {
	config, age := withoutCountLimit(info.Config), info.Config.MaxAge
	if age == 0 && config.AllowDirect && info.Config.Metadata[metaMaxMsgs] == "" {
		return nil
	}
	metadata := config.Metadata
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, metadata)
	if age > 0 && config.Metadata[metaTrimming] == "" {
		config.Metadata[metaKeep] = age.String()
	}
	delete(config.Metadata, metaTrimming)
	config.MaxAge, config.AllowDirect = 0, true
	var reply struct {
		response
		jetstream.StreamInfo
	}
	if err := call(ctx, w, "STREAM.UPDATE", config.Name, config, &reply); err != nil {
		return err
	}
	if *info = reply.StreamInfo; age == 0 {
		return nil
	}
	return noteTrim(ctx, w, Feed(config.Name), trimming{Before: time.Now().Add(-age), First: info.State.FirstSeq})
}

func noteTrim(ctx context.Context, w *wire, feed Feed, now trimming) error {
	_, err := updateMark(ctx, w, trimMark(feed), func(old trimming) (trimming, bool) {
		if old.Before.After(now.Before) {
			now.Before = old.Before
		}
		if old.Through.after(now.Through) {
			now.Through = old.Through
		}
		now.First = max(now.First, old.First)
		return now, true
	})
	return err
}

// lostAtFront narrows a gap in a feed to what no trim explains.
func lostAtFront(ctx context.Context, w *wire, feed Feed, gap Gap) (Gap, error) {
	info, err := w.info(ctx, string(feed))
	if err != nil {
		return gap, err
	}
	trimmed, _, err := readMark[trimming](ctx, w, trimMark(feed))
	if info.Config.MaxAge > 0 {
		trimmed.First = info.State.FirstSeq
	}
	gap.First = max(gap.First, Sequence(trimmed.First))
	return gap, err
}
