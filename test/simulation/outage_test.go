package simulation

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

func TestAnUnconfirmedCancelIsCountedApartOnlyWhereAdyenConfirmsNoCancelOfNothing(t *testing.T) {
	t.Parallel()
	apart, missed := Unaided{Operations: 1, CancelUnconfirmed: 1}, Unaided{Operations: 1, Missed: 1}
	for name, c := range map[string]struct {
		reading, merchantReference string
		lacks                      bool
		want                       Unaided
	}{
		"Adyen refuses":                        {"fails", "", true, apart},
		"Adyen is silent":                      {"silent", "", true, apart},
		"Adyen confirms":                       {"succeeds", "", true, missed},
		"Adyen confirms without our reference": {"succeeds", "none", true, missed},
		"Adyen has the payment":                {"fails", "none", false, missed},
	} {
		op := &operation{
			intent: events.Intent{Type: events.KindPayment, Account: adyenAccount}, unaided: events.StateUnknown, state: events.StateFailed,
			late: true, blindCancelArrived: true, cancelMetNothing: c.lacks,
		}
		op.payment = op
		w := &world{
			behavior: sandbox.Behavior{AdyenCancelOfNothing: c.reading, AdyenMerchantReference: c.merchantReference},
			orders:   []*order{{operations: []*operation{op}}},
		}
		w.scoreUnaided()
		assert.Equal(t, c.want, w.tally.Unaided, name)
	}
}
