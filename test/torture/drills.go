//go:build linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	takeoverLimit = 15*time.Second + attemptTimeout
	drillOrders   = 12
)

func drillPayment(drill string, n int) events.Intent {
	return payment(events.OrderID(fmt.Sprintf("%s-%d", drill, n)), []sandbox.Provider{sandbox.Stripe, sandbox.Adyen}[n%2], 4200)
}

func chargeKey(intent events.Intent) events.Key {
	return idOf(intent).Key(events.CallID{Step: events.StepExecute})
}

// submitStuck returns once each of some payments is at its provider, which does not answer.
func (t *trial) submitStuck(ctx context.Context, drill string, times int) (stuck []events.Intent, err error) {
	for n := range drillOrders {
		intent := drillPayment(drill, n)
		if err := t.providers.Script(sandbox.Fault{Call: sandbox.CallCharge, Match: string(idOf(intent)), Kind: sandbox.HangBefore, Times: times}); err != nil {
			return nil, err
		}
		t.shop.insist(ctx, errand{intent: intent})
		stuck = append(stuck, intent)
	}
	return stuck, until(ctx, "the drill's payments to be sent", func(context.Context) error {
		sent, _ := t.providers.sent()
		for _, intent := range stuck {
			if sent[chargeKey(intent)].count == 0 {
				return fmt.Errorf("%s has not been", intent.OrderID)
			}
		}
		return nil
	})
}

// drillTakeover kills a ledger that has attempts in flight, and times the others' resends.
func (t *trial) drillTakeover(ctx context.Context) error {
	stuck, err := t.submitStuck(ctx, "takeover", sandbox.Always)
	if err != nil {
		return err
	}
	before, _ := t.providers.sent()
	dead := before[chargeKey(stuck[len(stuck)-1])].last
	t.cluster.ledgers[dead].kill()
	killed := time.Now()
	t.providers.ClearFaults()
	err = until(ctx, "the dead ledger's work to be taken over", func(context.Context) error {
		sent, _ := t.providers.sent()
		for _, intent := range stuck {
			if t.providers.Charges(string(idOf(intent))) == 0 {
				return fmt.Errorf("%s is not charged", intent.OrderID)
			}
			t.report.Takeover = max(t.report.Takeover, sent[chargeKey(intent)].lastAt.Sub(killed).Round(100*time.Millisecond))
		}
		return nil
	})
	if t.report.Takeover > takeoverLimit {
		t.findings.add("slow takeover", "it took %s, and the limit is %s", t.report.Takeover, takeoverLimit)
	}
	return errors.Join(err, t.heal(ctx))
}

// drillFrozen freezes a ledger, whose connection stays open, and then expects an answer to every first try.
func (t *trial) drillFrozen(ctx context.Context) error {
	t.cluster.ledgers[0].signal(syscall.SIGSTOP)
	if err := sleep(ctx, takeoverLimit-attemptTimeout); err != nil {
		return err
	}
	for n := range drillOrders {
		if err := t.shop.send(ctx, errand{intent: drillPayment("frozen", n)}); err != nil {
			t.findings.add("frozen ledger", "a payment after the takeover time: %v", err)
			break
		}
	}
	return t.heal(ctx)
}

// drillQuorum leaves the log's leader alone, with resends falling due and new payments coming.
func (t *trial) drillQuorum(ctx context.Context) error {
	leader, err := t.leader(ctx)
	if err != nil {
		return err
	}
	if _, err := t.submitStuck(ctx, "quorum", 2); err != nil {
		return err
	}
	for i, node := range t.cluster.nodes {
		if i != leader {
			node.kill()
		}
	}
	// An attempt that was recorded in time may be sent until its deadline.
	if err := sleep(ctx, attemptTimeout); err != nil {
		return err
	}
	_, before := t.providers.sent()
	for n := range 3 {
		if err := until(ctx, "a ledger to answer without a quorum", func(ctx context.Context) error {
			return t.expectUnavailable(ctx, drillPayment("no-quorum", n))
		}); err != nil {
			return err
		}
	}
	if err := sleep(ctx, attemptTimeout); err != nil {
		return err
	}
	if _, after := t.providers.sent(); after != before {
		t.findings.add("sent without a quorum", "%d requests", after-before)
	}
	return t.heal(ctx)
}

// expectUnavailable fails unless a ledger itself answers.
func (t *trial) expectUnavailable(ctx context.Context, intent events.Intent) error {
	err := t.shop.send(ctx, errand{intent: intent})
	if !errors.Is(err, client.ErrUnavailable) {
		t.findings.add("wrong answer without a quorum", "%s: %v", intent.OrderID, err)
	} else if !strings.Contains(err.Error(), "the log") {
		return err
	}
	return nil
}

// drillAnyLedger has each ledger, alone, show and refund payments that the others sent.
func (t *trial) drillAnyLedger(ctx context.Context) error {
	sent, _ := t.providers.sent()
	for alone, ledger := range t.cluster.ledgers {
		if err := errors.Join(ledger.ensure(ctx), t.stopLedgers(ledger)); err != nil {
			return err
		}
		served := 0
		for id, op := range t.history.operations {
			if op.Type != events.KindPayment || op.state != events.StateSucceeded || sent[chargeKey(op.Intent)].last == alone {
				continue
			}
			if err := t.serve(ctx, id, refund(op.OrderID, ledger.name, 1)); err != nil {
				return fmt.Errorf("%s alone: %w", ledger.name, err)
			}
			if served++; served == drillOrders {
				break
			}
		}
		if served == 0 {
			return fmt.Errorf("%s has sent every payment", ledger.name)
		}
	}
	return nil
}

func (t *trial) serve(ctx context.Context, paid events.OperationID, refund events.Intent) error {
	return until(ctx, "another ledger's payment to be served", func(ctx context.Context) error {
		op, err := t.shop.client.Get(ctx, paid)
		if err != nil {
			return err
		}
		if op.State != events.StateSucceeded {
			t.findings.add("wrong state", "%s is shown as %s", paid, op.State)
		}
		if err := t.shop.send(ctx, errand{intent: refund, way: bySubmitAndWait}); err != nil || t.providers.Refunds(string(idOf(refund))) > 0 {
			return err
		}
		return errors.New("its refund has not been made")
	})
}

func (t *trial) stopLedgers(except *process) (err error) {
	for _, ledger := range t.cluster.ledgers {
		if ledger != except {
			err = errors.Join(err, ledger.stop())
		}
	}
	return err
}
