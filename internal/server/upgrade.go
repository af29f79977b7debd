package server

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const (
	// Every running ledger listens on rollCall, whatever its release.
	rollCall     = "$SRV.PING.ledger"
	rollCallWait = 3 * time.Second
)

// refuseOlderLedgers keeps one node that is upgraded early from stopping the others, which could not read what it writes.
func (s *Server) refuseOlderLedgers(ctx context.Context, store *streams.Log) error {
	if store == nil || s.options.Config.NATS.Embedded() {
		return nil
	}
	if older, err := storeIsOlder(ctx, store); !older {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, rollCallWait)
	defer cancel()
	_, err := s.conn.RequestWithContext(asking, rollCall, nil)
	switch denial := s.conn.LastError(); {
	case errors.Is(denial, nats.ErrPermissionViolation) && strings.Contains(denial.Error(), strconv.Quote(rollCall)):
		return fmt.Errorf("to upgrade the store, this NATS user must be allowed to publish to %q, as in this release's nats.conf", rollCall)
	case errors.Is(err, nats.ErrNoResponders):
		return nil
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		// A ledger is listening, and is frozen or may not answer: nats.conf lets it reply only to other accounts.
	case err != nil:
		return fmt.Errorf("ask whether an older ledger is running: %w", err)
	}
	// A ledger of this release raises the level before it answers.
	if older, err := storeIsOlder(ctx, store); !older {
		return err
	}
	return errors.New("a ledger of an earlier release is still running on this store, and could not go on after an upgrade: " +
		"stop every one, and any other subscriber to " + rollCall + ", as docs/upgrading.md says")
}

func storeIsOlder(ctx context.Context, store *streams.Log) (bool, error) {
	history, err := store.Load(ctx, events.NewEntityID(events.EntityLedger), streams.Tip{})
	level := ledger.FormatLevel(history)
	return err == nil && level > 0 && level < events.Format, err
}
