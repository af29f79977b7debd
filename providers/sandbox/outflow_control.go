package sandbox

import (
	"fmt"
	"net/http"
)

// Funds is money in a Stripe balance: a connected account's or, without Account, the platform's.
type Funds struct {
	Account string `json:"account"`
	// Amount is in ISO 4217 minor units.
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

// TopUp adds funds to a Stripe balance. Behavior.StripeChecksBalances makes balances matter.
func (s *Sandbox) TopUp(funds Funds) error {
	s.lock()
	defer s.mu.Unlock()
	account, err := s.stripe.holder(funds.Account, funds.Currency)
	switch amount := Stripe.fromISO(funds.Amount, funds.Currency); {
	case err != nil:
		return err
	case funds.Amount < 1 || funds.Amount > amountMax:
		return fmt.Errorf("%w: amount must be between 1 and %d", ErrInvalid, amountMax)
	case account == nil:
		s.addLine(Stripe, lineTopUp, amount)
	default:
		account.balance[amount.currency] += amount.units
	}
	return nil
}

// Balance returns a connected account's Stripe balance or, for an empty account, the platform's.
func (s *Sandbox) Balance(account, currency string) (Funds, error) {
	s.lock()
	defer s.mu.Unlock()
	holder, err := s.stripe.holder(account, currency)
	if err != nil {
		return Funds{}, err
	}
	return Funds{account, Stripe.toISO(money{s.stripe.balance(holder, currency), currency}), currency}, nil
}

func (a *stripeAccount) holder(id, currency string) (*connectedAccount, error) {
	switch account := a.connected(id); {
	case !isCurrency(currency):
		return nil, fmt.Errorf("%w: currency must be three capital letters", ErrInvalid)
	case account == nil && id != "":
		return nil, fmt.Errorf("%w: no connected account %q", ErrNotFound, id)
	default:
		return account, nil
	}
}

// Disconnect has a connected account leave the platform. Calls that name it are refused from then on.
func (s *Sandbox) Disconnect(account string) error {
	s.lock()
	defer s.mu.Unlock()
	connected := s.stripe.connected(account)
	if connected == nil {
		return fmt.Errorf("%w: no connected account %q", ErrNotFound, account)
	}
	connected.disconnected = true
	return nil
}

// MoneyOut counts the transfers, reversals and payouts made for an operation, including any undone since.
func (s *Sandbox) MoneyOut(operationID string) int {
	s.lock()
	defer s.mu.Unlock()
	return s.truth.byOperation[operationID].moneyOut
}

// Reversed returns how much of a transfer has been reversed, in ISO 4217 minor units.
func (s *Sandbox) Reversed(ref string) (amount int64) {
	_ = s.withOutflow(ref, EffectTransfer, func(o *outflow) error { // There is nothing to reverse of no transfer.
		amount = Stripe.toISO(money{o.reversed, o.amount.currency})
		return nil
	})
	return amount
}

func (s *Sandbox) withOutflow(ref string, kind EffectKind, action func(*outflow) error) error {
	s.lock()
	defer s.mu.Unlock()
	if o := s.stripe.outflows[ref]; o != nil && o.kind == kind {
		return action(o)
	}
	return fmt.Errorf("%w: no %s for %q", ErrNotFound, kind, ref)
}

func (s *Sandbox) advancePayout(ref string, to movementStatus, from ...movementStatus) error {
	return s.withOutflow(ref, EffectPayout, func(o *outflow) error { return s.stripe.advancePayout(o, to, from...) })
}

// PayPayout has a payout reach its bank now, without waiting for Behavior.SlowDelay.
func (s *Sandbox) PayPayout(ref string) error {
	return s.advancePayout(ref, statusPaid, statusPending, statusInTransit)
}

// FailPayout has the bank send a payout back, even one that was paid.
func (s *Sandbox) FailPayout(ref string) error {
	return s.advancePayout(ref, statusFailed, statusPending, statusInTransit, statusPaid)
}

// CancelPayout cancels a pending payout, as a person can in the Dashboard.
func (s *Sandbox) CancelPayout(ref string) error {
	return s.advancePayout(ref, statusCanceled, statusPending)
}

// ReverseOutside reverses an amount of a transfer as a person can in the Dashboard, and returns the reversal's reference.
func (s *Sandbox) ReverseOutside(ref string, amount int64) (reference string, err error) {
	err = s.withOutflow(ref, EffectTransfer, func(o *outflow) error {
		units := Stripe.fromISO(amount, o.amount.currency).units
		if amount > amountMax || units < 1 || units > o.amount.units-o.reversed {
			return fmt.Errorf("%w: transfer %s has not that much left", ErrState, o.id)
		}
		reference = s.stripe.reverse(o, units, map[string]string{}, nil).id
		return nil
	})
	return reference, err
}

type accountInput struct {
	Account string `json:"account"`
}

func (s *Sandbox) routeMoneyOut(mux *http.ServeMux) {
	for name, run := range map[string]func(string) error{"pay-payout": s.PayPayout, "fail-payout": s.FailPayout, "cancel-payout": s.CancelPayout} {
		instruction(mux, name, func(in refInput) error { return run(in.Ref) })
	}
	instruction(mux, "top-up", s.TopUp)
	instruction(mux, "disconnect", func(in accountInput) error { return s.Disconnect(in.Account) })
	command(mux, "reverse-outside", func(in amountInput) (referenceOutput, error) {
		reference, err := s.ReverseOutside(in.Ref, in.Amount)
		return referenceOutput{reference}, err
	})
	mux.HandleFunc("GET /sandbox/balance", func(w http.ResponseWriter, r *http.Request) {
		funds, err := s.Balance(r.URL.Query().Get("account"), r.URL.Query().Get("currency"))
		if err != nil {
			controlError(err).write(w)
			return
		}
		jsonReply(http.StatusOK, funds).write(w)
	})
}
