package aggregate

import (
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// WithdrawAdoption takes back an adoption that rests on a person's word alone. A repeat records nothing.
type WithdrawAdoption struct {
	Operation events.OperationID
	Reason    string
}

func (c WithdrawAdoption) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil || op.withdrawn() {
		return err
	}
	if obstacle := d.order.keepsAdopted(op); obstacle != "" {
		return refuseState(op, obstacle)
	}
	if d.recovery(op).UnderWay {
		return refuseState(op, "the log may have lost a capture or a refund of it, so wait until its account's recovery has ended")
	}
	d.emit(op.ID, events.AdoptionWithdrawn{OrderID: op.OrderID, Account: op.Account, Reference: op.Adoption.Reference, Reason: c.Reason})
	return nil
}

func (op *Operation) withdrawn() bool { return op.Adoption != nil && op.Adoption.Withdrawn }

// keepsAdopted says why an adoption cannot be withdrawn, or is empty.
func (o *Order) keepsAdopted(op *Operation) string {
	switch {
	case op.Adoption == nil || op.withdrawn():
		return "it has no adoption to withdraw"
	case !op.Adoption.Stated || op.Adoption.Confirmed:
		return "the provider has confirmed its adoption"
	}
	if i := slices.IndexFunc(o.Waiting, (*Operation).Waits); i >= 0 {
		return fmt.Sprintf("%s waits, and may yet move its money", o.Waiting[i].ID)
	}
	f := o.family(op)
	for i := range f.changes {
		switch c := &f.changes[i]; {
		case c.op != nil && !c.op.State.Void():
			return fmt.Sprintf("its %s %s is %s", c.kind, c.op.ID, c.op.State)
		case c.op == nil && !f.inherited(c):
			return fmt.Sprintf("the provider has shown a %s of it since it was adopted", c.kind)
		}
	}
	if len(f.disputes) > 0 {
		return "the provider has shown a dispute of it"
	}
	return ""
}

// AfterWithdrawals makes an adoption's intent the successor of any that were withdrawn in its place.
func (o *Order) AfterWithdrawals(intent events.Intent) events.Intent {
	intent.Supersedes = ""
	for op := o.Match(intent); op != nil && op.withdrawn(); op = o.Match(intent) {
		intent.Supersedes = op.ID
	}
	return intent
}

// withdraw forgets the statement and all that was heard of its payment.
func (op *Operation) withdraw() {
	if op.Adoption != nil {
		op.forgetReference(op.Adoption.Reference)
		op.Adoption = &Adoption{PaymentAdopted: events.PaymentAdopted{Reference: op.Adoption.Reference, Stated: true}, Withdrawn: true}
		op.findings, op.receipts = nil, nil
	}
}

func (a *audit) checkWithdrawal(op *Operation, event events.AdoptionWithdrawn) {
	if obstacle := a.order.keepsAdopted(op); obstacle != "" {
		a.flag(op.ID, ruleEvidence, "its adoption is withdrawn, though %s", obstacle)
	} else if event.OrderID != op.OrderID || event.Account != op.Account || event.Reference != op.Adoption.Reference {
		a.flag(op.ID, ruleFrozen, "its withdrawal names another order, account or payment than its adoption")
	}
}
