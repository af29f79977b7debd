package streams

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// keptNotices is how many a feed keeps before the first that is unarchived or unacknowledged. A new
	// consumer starts with them, and they are all that new notices can push out while a trim's limit stands.
	keptNotices = 100_000
	// trimStep bounds one trim, in multiples of what is kept, since the feed takes no notice meanwhile.
	trimStep            = 4
	archivedTrimSpacing = 10 * time.Second
	// metaMaxMsgs marks a max_msgs that the ledger has set for a moment, and holds the one to put back.
	metaMaxMsgs = "opledger.max_msgs"
)

// trimArchived keeps the feeds of an archived log from growing, however busy the ledger is.
func (l *Log) trimArchived(ctx context.Context, began time.Time, kept uint64) error {
	archived, abandoned := Sequence(l.Archived().Last), noticeRetention+trimSlack
	if archived == 0 {
		return nil
	}
	if justBegun(began) {
		abandoned = math.MaxInt64
	}
	for _, feed := range Feeds() {
		if err := trimByCount(ctx, l.wire, feed, archived, kept, abandoned); err != nil {
			return fmt.Errorf("trim %s: %w", feed, err)
		}
	}
	return nil
}

func trimByCount(ctx context.Context, w *wire, feed Feed, archived Sequence, kept uint64, abandoned time.Duration) error {
	info, err := w.info(ctx, string(feed))
	if err != nil {
		return err
	}
	if info.Config.Metadata[metaMaxMsgs] != "" {
		return readyFeed(ctx, w, &info)
	}
	// An administrator who has asked for a longer time gets it.
	keep, _ := time.ParseDuration(info.Config.Metadata[metaKeep]) // The trim by age reports a bad one.
	first, worthwhile := info.State.FirstSeq, kept+kept/2
	if info.State.Msgs <= worthwhile || keep > noticeRetention || info.Config.MaxAge > 0 {
		return nil
	}
	needed, err := firstNeeded(ctx, w, info, abandoned)
	if err != nil {
		return err
	}
	spared, through, err := firstUnarchived(ctx, w, feed, first, min(needed.Sequence, first+kept+trimStep*kept), archived)
	if err != nil || spared < first+worthwhile {
		return err
	}
	// Should more than this go, the scrubber takes it for a loss and announces it again.
	if err := noteTrim(ctx, w, feed, trimming{First: spared, Through: through}); err != nil {
		return err
	}
	// The stream denies purges, so the server is given a limit and relieved of it again.
	limited := &info.Config
	if limited.Metadata == nil {
		limited.Metadata = map[string]string{}
	}
	limited.Metadata[metaMaxMsgs] = strconv.FormatInt(limited.MaxMsgs, 10)
	limited.Discard, limited.MaxMsgs = jetstream.DiscardOld, int64(info.State.LastSeq+1-spared+kept)
	err = call(ctx, w, "STREAM.UPDATE", limited.Name, *limited, &response{})
	return errors.Join(err, readyFeed(context.WithoutCancel(ctx), w, &info))
}

// firstUnarchived returns the first of a feed's sequences whose record is not archived, or else end, and the position before it.
func firstUnarchived(ctx context.Context, w *wire, feed Feed, from, end uint64, archived Sequence) (uint64, position, error) {
	var through position
	for from < end {
		middle := from + (end-from)/2
		msg, _, err := w.get(ctx, string(feed), query{Sequence: middle, NextOf: ">"})
		if err != nil {
			return 0, through, err
		}
		if source := msg.position.Source; source == 0 || source > archived || msg.Sequence >= end {
			end = middle
		} else {
			from, through = msg.Sequence+1, msg.position
		}
	}
	return from, through, nil
}

// withoutCountLimit returns a feed's settings as they are between trims.
func withoutCountLimit(config jetstream.StreamConfig) jetstream.StreamConfig {
	if former, err := strconv.ParseInt(config.Metadata[metaMaxMsgs], 10, 64); err == nil {
		config.Discard, config.MaxMsgs, config.Metadata = jetstream.DiscardNew, former, maps.Clone(config.Metadata)
		delete(config.Metadata, metaMaxMsgs)
	}
	return config
}
