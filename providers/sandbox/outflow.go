package sandbox

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// The statuses of a payout, besides statusPending and statusFailed.
const (
	statusInTransit movementStatus = "in_transit"
	statusPaid      movementStatus = "paid"
	statusCanceled  movementStatus = "canceled"
)

// outflow is a Stripe transfer, a reversal of one, or a payout that was asked for.
type outflow struct {
	identity
	kind      EffectKind
	operation string
	// account is the connected account that a transfer went to, or a payout came from. It is nil for the platform's payout.
	account  *connectedAccount
	amount   money
	metadata map[string]string
	effect   *Effect
	// line and undoLine are its entries in the platform's books.
	line, undoLine *line

	source    *charge // of a transfer
	reversals []*outflow
	reversed  int64

	transfer *outflow // of a reversal
	refund   *movement

	status movementStatus // of a payout
	bank   string
}

// connectedAccount exists from the first time that it is named.
type connectedAccount struct {
	identity
	balance      map[string]int64
	payouts      []*outflow
	disconnected bool
}

// connect is the platform's side of Stripe Connect.
type connect struct {
	accounts           []*connectedAccount // in order of id
	transfers, payouts []*outflow
	outflows           map[string]*outflow // by reference, and by operation id (the latest)
}

func (c *connectedAccount) name() string {
	if c == nil {
		return ""
	}
	return c.id
}

// connected returns nil for an id that is no connected account's.
func (a *stripeAccount) connected(id string) *connectedAccount {
	if !strings.HasPrefix(id, "acct_") || strings.Contains(id, "invalid") {
		return nil
	}
	i, found := position(a.accounts, id)
	if !found {
		a.accounts = slices.Insert(a.accounts, i, &connectedAccount{identity: identity{strings.Clone(id), a.s.clock.now}, balance: map[string]int64{}})
	}
	if a.accounts[i].disconnected {
		return nil
	}
	return a.accounts[i]
}

// balance is a connected account's or, for nil, all that the platform has booked since its last scheduled payout.
func (a *stripeAccount) balance(account *connectedAccount, currency string) (units int64) {
	if account != nil {
		return account.balance[currency]
	}
	for _, l := range a.books.lines[a.books.closed:] {
		if l.batch == nil && !l.void && l.settled.currency == currency {
			units += l.net().units
		}
	}
	return units
}

func (a *stripeAccount) lacks(account *connectedAccount, amount money) bool {
	return a.s.behavior.StripeChecksBalances && a.balance(account, amount.currency) < amount.units
}

// perform records a new outflow, and moves its money.
func (a *stripeAccount) perform(o *outflow, prefix string) {
	s := a.s
	o.identity, o.operation = identity{s.newID(Stripe, prefix), s.clock.now}, o.metadata[operationKey]
	if a.outflows == nil {
		a.outflows = map[string]*outflow{}
	}
	a.outflows[o.id], a.outflows[cmp.Or(o.operation, o.id)] = o, o
	o.effect = &Effect{
		Provider: Stripe, Kind: o.kind, OperationID: o.operation, Reference: o.id, Destination: o.account.name(),
		Amount: Stripe.toISO(o.amount), Currency: o.amount.currency, Stands: true, Time: s.clock.now,
	}
	count := s.truth.byOperation[o.operation]
	count.moneyOut++
	s.truth.effects, s.truth.byOperation[o.operation] = append(s.truth.effects, o.effect), count
	switch totals, units := &s.truth.totals, o.amount.units; o.kind {
	case EffectTransfer:
		totals.Transfers++
		o.line = a.move(o, lineTransfer, -units, units)
	case EffectTransferReversal:
		totals.TransferReversals++
		o.line = a.move(o, lineTransferReversed, units, -units)
	default:
		totals.Payouts++
		o.line = a.movePayout(o, lineManualPayout, -units)
	}
}

// move changes the balances of the platform and of the outflow's connected account, and returns the platform's line.
func (a *stripeAccount) move(o *outflow, kind lineKind, platform, connected int64) *line {
	if o.account != nil {
		o.account.balance[o.amount.currency] += connected
	}
	if platform == 0 {
		return nil
	}
	l := a.s.addLine(Stripe, kind, money{platform, o.amount.currency})
	l.outflow = o
	return l
}

func (a *stripeAccount) movePayout(o *outflow, kind lineKind, units int64) *line {
	if o.account != nil {
		return a.move(o, kind, 0, units)
	}
	return a.move(o, kind, units, 0)
}

func (a *stripeAccount) transfer(o *outflow) {
	o.kind = EffectTransfer
	a.perform(o, "tr")
	a.transfers = append(a.transfers, o)
	if o.source != nil {
		o.source.transfers = append(o.source.transfers, o)
	}
	a.transferEvent("created", o, o)
}

func (a *stripeAccount) reverse(transfer *outflow, units int64, metadata map[string]string, refund *movement) *outflow {
	reversal := &outflow{
		kind: EffectTransferReversal, account: transfer.account, amount: money{units, transfer.amount.currency},
		metadata: metadata, transfer: transfer, refund: refund,
	}
	a.perform(reversal, "trr")
	transfer.reversals, transfer.reversed = append(transfer.reversals, reversal), transfer.reversed+units
	a.transferEvent("reversed", transfer, reversal)
	return reversal
}

// passOn makes the transfer that comes with the first capture of a destination charge.
func (a *stripeAccount) passOn(capture *movement) {
	details := capture.payment.intent
	if account := a.connected(details.destination); account != nil && details.transfer == nil {
		details.transfer = &outflow{
			account: account, amount: money{min(cmp.Or(details.transferAmount, capture.amount), capture.amount), capture.payment.currency},
			metadata: map[string]string{}, source: details.charge,
		}
		a.transfer(details.transfer)
	}
}

// shareOfTransfer returns what a refund with reverse_transfer takes back. Separate transfers are left alone.
func (p *payment) shareOfTransfer(refund int64) money {
	transfer := p.intent.transfer
	if transfer == nil {
		return money{}
	}
	share := big.NewInt(transfer.amount.units)
	share.Mul(share, big.NewInt(refund)).Quo(share, big.NewInt(p.captured))
	return Stripe.whole(money{min(share.Int64(), transfer.amount.units-transfer.reversed), p.currency})
}

func (a *stripeAccount) payOut(o *outflow, declined bool) {
	o.kind, o.status = EffectPayout, statusPending
	a.perform(o, "po")
	if o.account != nil {
		o.account.payouts = append(o.account.payouts, o)
	} else {
		a.payouts = append(a.payouts, o)
	}
	a.payoutEvent("created", o)
	end := statusPaid
	if declined {
		end = statusFailed
	}
	a.s.after(a.s.slowDelay()/2, func() { _ = a.advancePayout(o, statusInTransit, statusPending) })
	a.s.after(a.s.slowDelay(), func() { _ = a.advancePayout(o, end, statusPending, statusInTransit) })
}

// advancePayout moves a payout on, if it is in one of some statuses.
func (a *stripeAccount) advancePayout(o *outflow, to movementStatus, from ...movementStatus) error {
	if !slices.Contains(from, o.status) {
		return fmt.Errorf("%w: payout %s is %s", ErrState, o.id, o.status)
	}
	if o.status = to; to == statusFailed || to == statusCanceled {
		o.effect.Stands, o.undoLine = false, a.movePayout(o, lineManualPayoutUndone, o.amount.units)
	}
	if a.payoutEvent("updated", o); to != statusInTransit {
		a.payoutEvent(string(to), o)
	}
	return nil
}
