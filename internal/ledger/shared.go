package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

var errAdopterUntold = errors.New("another order has adopted the payment")

// sharing finds a payment of ours that another order adopted while we did not know its provider reference.
// The adopter is told first, since nothing would look again once the reference is stored.
type sharing struct {
	ledger *Ledger
	told   []events.OperationID
	untold aggregate.FlagShared
}

// check flags each such payment in a decision. It returns errAdopterUntold if tell must run first.
func (s *sharing) check(ctx context.Context, d *aggregate.Decision) error {
	for _, learned := range d.LearnedPayments() {
		if owner, err := s.ledger.config.Index.Lookup(ctx, learned.Account, learned.Reference); err != nil {
			return err
		} else if owner == "" || owner == learned.Operation {
			continue
		}
		claim, claimed, err := s.standingClaim(ctx, learned)
		if errors.Is(err, streams.ErrDamaged) || err == nil && !claimed {
			continue
		}
		if err != nil {
			return err
		}
		if !slices.Contains(s.told, claim.Operation) {
			s.untold = aggregate.FlagShared{Operation: claim.Operation, Claim: claim, Maker: learned.Operation}
			return errAdopterUntold
		}
		if err := d.Decide(aggregate.FlagShared{Operation: learned.Operation, Claim: claim, Maker: learned.Operation}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sharing) standingClaim(ctx context.Context, learned aggregate.Learned) (claim events.PaymentClaimed, stands bool, err error) {
	stored, claimed, err := s.ledger.config.Log.Latest(ctx, events.AdoptionID(learned.Account, learned.Reference))
	if err != nil || !claimed {
		return claim, false, err
	}
	claim, _ = stored.Record.Events[0].(events.PaymentClaimed)
	withdrawn, err := s.ledger.withdrawn(ctx, claim.Operation)
	if errors.Is(err, streams.ErrDamaged) {
		return claim, true, nil
	}
	return claim, !withdrawn, err
}

// tell flags the adopter. An order that is lost or quarantined must not hold up the other one's evidence.
func (s *sharing) tell(ctx context.Context, caller Caller) error {
	if _, err := s.ledger.change(ctx, s.untold.Operation, caller, s.untold); err != nil && !notFound(err) && !Quarantined(err) {
		return err
	}
	s.told = append(s.told, s.untold.Operation)
	return nil
}
