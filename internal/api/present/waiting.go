package present

import (
	"fmt"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// waiting tells the events of a wait, and of a doubt after a loss.
func waiting(event events.Event) string {
	switch e := event.(type) {
	case events.WaitEnded:
		if e.Found {
			return "Admitted, as the provider has it from before the loss"
		}
		return "Admitted"
	case events.WaitRefused:
		return fmt.Sprintf("Refused (%s): %s", words(e.Code), e.Message)
	case events.DoubtRaised:
		if e.From.IsZero() {
			return "In doubt: the log has lost records, so it may have been sent before"
		}
		return "In doubt: the log has lost records, so it may have been sent since " + e.From.Format(time.DateTime)
	case events.KeyDoubted:
		return "Not sent, as the provider may have forgotten its key; it waits for the account's recovery"
	case events.DoubtLifted:
		return "No longer in doubt: the account has recovered"
	case events.CreateForgotten:
		return "The provider has it from a call that the log has lost"
	case events.PaymentFound:
		return fmt.Sprintf("Moved to the payment %s, on which it ran before the loss", e.Payment)
	case events.AccountFound:
		return fmt.Sprintf("Moved to %s, which has it from before the loss", e.Account)
	case events.OrderSalvaged:
		return fmt.Sprintf("Its damaged history was replaced, as %s proposed: %s (evidence: %s)", e.ProposedBy, e.Reason, e.Evidence)
	case events.SendingBarred:
		return fmt.Sprintf("Never to be sent, as it may have run (%s)", words(e.Reason))
	default:
		return string(events.TypeOf(event))
	}
}

// awaited says what an operation waits for that is not its own work, or is empty.
func awaited(op *aggregate.Operation) string {
	switch {
	case op.Waits() && op.Doubted():
		return "It waits for the order's other operations, or for the account's recovery from a loss."
	case op.Waits():
		return "It waits for the outcome of the order's earlier operations."
	case op.AwaitsRecovery():
		return "It may have been sent before the log lost records. It waits for the provider's evidence, or for the account's recovery to end."
	default:
		return ""
	}
}
