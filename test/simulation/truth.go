package simulation

import (
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// truth is what really happened to one order, as the providers recorded it.
type truth []sandbox.Effect

var (
	// moving are the effects that an operation may have once.
	moving = append([]sandbox.EffectKind{sandbox.EffectAuthorisation, sandbox.EffectCharge, sandbox.EffectCapture, sandbox.EffectRefund}, outgoing...)
	taking = []sandbox.EffectKind{sandbox.EffectCharge, sandbox.EffectCapture}
)

func (t truth) where(keep func(*sandbox.Effect) bool) truth {
	var kept truth
	for i := range t {
		if keep(&t[i]) {
			kept = append(kept, t[i])
		}
	}
	return kept
}

func (t truth) ofKind(kinds ...sandbox.EffectKind) truth {
	return t.where(func(e *sandbox.Effect) bool { return slices.Contains(kinds, e.Kind) })
}

func (t truth) standing() truth { return t.where(func(e *sandbox.Effect) bool { return e.Stands }) }

func (t truth) until(at instant) truth {
	return t.where(func(e *sandbox.Effect) bool { return e.Time.Sub(epoch) <= at })
}

// by returns the effects that carry an operation's id.
func (t truth) by(op *operation) truth {
	return t.where(func(e *sandbox.Effect) bool { return e.OperationID == string(op.id) })
}

// on returns every effect on an operation's payment, whoever caused it.
func (t truth) on(op *operation) truth {
	own := t.by(op.payment)
	return t.where(func(e *sandbox.Effect) bool { return len(own) > 0 && e.PaymentReference == own[0].PaymentReference })
}

func (t truth) sum() events.Amount {
	var sum int64
	for i := range t {
		sum += t[i].Amount
	}
	return events.Amount(sum)
}

// stands returns the effects by which an operation now holds or has moved money.
func (t truth) stands(op *operation) truth {
	if op.intent.Type != events.KindPayment {
		return t.by(op).ofKind(moving...).standing()
	}
	if taken := t.on(op).ofKind(taking...); len(taken) > 0 {
		return taken.standing()
	}
	return t.by(op).ofKind(sandbox.EffectAuthorisation).standing()
}

// shows says whether an operation took effect, and under which reference.
func (t truth) shows(op *operation) (events.Reference, bool) {
	if op.intent.Type == events.KindCancel {
		return "", len(t.on(op).ofKind(sandbox.EffectCancel)) > 0 || len(t.by(op)) > 0
	}
	switch effects := t.stands(op); {
	case len(effects) == 0:
		return "", false
	case op.intent.Type == events.KindPayment:
		return events.Reference(effects[0].PaymentReference), true
	case effects[0].Reference == effects[0].PaymentReference:
		return "", true
	default:
		return events.Reference(effects[0].Reference), true
	}
}
