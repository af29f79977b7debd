package aggregate

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// change is all that was heard about one capture, cancel or refund.
type change struct {
	// op is nil for a change that was made outside the ledger.
	op         *Operation
	kind       events.Kind
	references []events.Reference
	// successes are the references that succeeded: one, unless it ran twice.
	successes []events.Reference

	processing, failed, undone, precluded bool
	// A refund object may only release a hold: that is known, or presumed unless it is known to return money.
	release, presumedRelease, returnsMoney bool
	// mayBeCancel marks a refund that is a cancel if nothing was captured.
	mayBeCancel bool
	// paired marks a failure that was found to be another change's.
	paired bool

	succeededAt, undoneAt time.Time
	money                 events.Money
	reason                events.Reason
}

func (c *change) named(f events.Finding) bool {
	return c.op != nil && f.Operation == c.op.ID && f.Kind == c.kind
}

func (c *change) addReference(ref events.Reference) {
	if ref != "" && !slices.Contains(c.references, ref) {
		c.references = append(c.references, ref)
	}
}

func (c *change) weigh(f events.Finding) {
	c.money = larger(c.money, f.Money)
	c.mayBeCancel = c.mayBeCancel || f.Reason == events.ReasonCancelOrRefund
	c.returnsMoney = c.returnsMoney || !f.MayBeRelease
	switch f.Status {
	case events.StatusReleased:
		c.release = true
		return
	case events.StatusSucceeded:
		c.succeededAt = later(c.succeededAt, f.At)
		if !slices.Contains(c.successes, f.Reference) {
			c.successes = append(c.successes, f.Reference)
		}
		return
	case events.StatusUndone:
		c.undone, c.undoneAt = true, later(c.undoneAt, f.At)
	case events.StatusFailed, events.StatusCanceled:
		c.failed = true
	case events.StatusPrecluded:
		c.precluded = true
	case events.StatusCreated, events.StatusRequiresAction, events.StatusProcessing, events.StatusAuthorized, events.StatusAbandoned, events.StatusConceded,
		events.StatusLost, events.StatusWon, events.StatusHeld, events.StatusInReview, events.StatusReviewAccepted, events.StatusReviewRejected,
		events.StatusUnrecognized, "":
		c.processing = true
		return
	}
	c.reason = firstReason(c.reason, f.Reason)
}

// stands reports whether the change took effect and has not been undone since.
// Only a success that the provider dates after the failure is a recovery.
func (c *change) stands() bool {
	return len(c.successes) > 0 && (!c.undone || (!c.undoneAt.IsZero() && c.succeededAt.After(c.undoneAt)))
}

// reversed reports whether the change took effect and was then undone.
func (c *change) reversed() bool { return len(c.successes) > 0 && !c.stands() }

// onlyReleases reports whether a refund object returns no money.
func (c *change) onlyReleases() bool { return c.release || c.presumedRelease }

// times counts how often the provider performed the change.
func (c *change) times() int {
	if c.kind != events.KindRefund {
		// A recovered capture may have a new reference, and is still one capture.
		return 1
	}
	named := 0
	for _, ref := range c.successes {
		if ref != "" {
			named++
		}
	}
	if c.undone {
		// The one that failed may have been made again under a new reference.
		named--
	}
	return max(1, named)
}

func (c *change) reference() events.Reference {
	if len(c.references) == 0 {
		return ""
	}
	return slices.Min(c.references)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
