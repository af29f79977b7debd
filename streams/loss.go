package streams

import (
	"context"
	"errors"
	"fmt"
)

const droppedMark = "dropped"

// Loss counts the records that the server no longer knows it had. A server that
// recovers from a crash cuts each damaged file off at the damage, and carries on.
type Loss struct {
	// Dropped counts them all, and Noted those that NoteLoss was told of.
	Dropped, Noted uint64
}

// Loss fails with ErrDamaged if the log has lost its end. Its sequences would
// be used again, and the feeds would take the new records' notices for repeats.
func (l *Log) Loss(ctx context.Context) (loss Loss, err error) {
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	err = patiently(ctx, func() (err error) {
		if err := l.checkEnd(ctx); err != nil {
			return err
		}
		info, err := l.wire.info(ctx, streamLog)
		if err != nil {
			return err
		}
		loss.Dropped = info.State.LastSeq - info.State.Msgs
		loss.Noted, _, err = readMark[uint64](ctx, l.wire, droppedMark)
		return err
	})
	return loss, err
}

func (l *Log) checkEnd(ctx context.Context) error {
	var announced Sequence
	for _, feed := range Feeds() {
		writer := feedWriter{wire: l.wire, feed: feed}
		// A damaged feed is for its relay to report.
		if err := writer.locate(ctx); err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		announced = max(announced, writer.end.Position.Source)
	}
	// A new leader may still be applying what the old one acknowledged.
	for try := 0; ; try++ {
		last, err := l.Last(ctx)
		if err != nil || last >= announced {
			return err
		}
		if try == 5 {
			return fmt.Errorf("%w: the log ends at record %d, but record %d was announced; restore a backup into an empty store", ErrDamaged, last, announced)
		}
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
}

// NoteLoss remembers that a number of dropped records have been acted on.
func (l *Log) NoteLoss(ctx context.Context, dropped uint64) error {
	return settleMark(ctx, l.wire, droppedMark, dropped)
}
