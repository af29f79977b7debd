package events_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
)

// These values were computed apart from this package, with Python's uuid and
// hashlib. If one changes, intents already paid get new keys and are paid again.
const goldenPayment events.OperationID = "op_3d_a8ded78aac9d5eda9d7743fb6a9505c8"

func TestIDsNeverChange(t *testing.T) {
	t.Parallel()
	for want, got := range map[events.OperationID]events.OperationID{
		goldenPayment:                            events.NewOperationID("shop", "A-1042", events.KindPayment, "", 0),
		"op_3d_3a115f69537a5679bd91b410f0052c2b": events.NewOperationID("shop", "A-1042", events.KindPayment, "", 1),
		"op_3d_a281f1e799375b2eb79022b9df9015bd": events.NewOperationID("shop", "A-1042", events.KindRefund, "return-7", 0),
		"op_3d_a9af5412c4f95651b1c644a512b7622a": events.NewOperationID("other", "A-1042", events.KindPayment, "", 0),
		"op_42_895b076e557b55159e7bc8ea0b8b767b": events.NewOperationID("shop", "注文 ü", events.KindPayment, "", 0),
	} {
		assert.Equal(t, want, got)
		assert.True(t, got.Valid())
	}
	assert.EqualValues(t, "ful_ed50a4faf79a5915a07bb627c28254e4", events.NewFulfilmentID("shop", "A-1042"))
	assert.EqualValues(t, "account_69_69e9eb11397c541d9d86f28a810dd2c3", events.NewEntityID(events.EntityAccount, "stripe-main"))
}

func TestKeysNeverChange(t *testing.T) {
	t.Parallel()
	const key = "e2dc1cf6-f19a-58ca-a3ec-243cf6369f9b"
	assert.EqualValues(t, key, goldenPayment.Key(events.CallID{Step: events.StepExecute}))
	assert.EqualValues(t, key+"-create", goldenPayment.Key(events.CallID{Step: events.StepCreate}))
	assert.EqualValues(t, key+"-close-12", goldenPayment.Key(events.CallID{Step: events.StepClose, Round: 12}))
}

func TestFingerprintsNeverChange(t *testing.T) {
	t.Parallel()
	intent := events.Intent{OrderID: "A-1042", Type: events.KindPayment, Amount: 4200, Currency: "EUR", Account: "main"}
	assert.EqualValues(t, "bb22497ef8ab134b41fa57fe02171831238271a60f024db12d87d2e5b8f51df8", intent.Fingerprint())
	intent.Customer, intent.PaymentMethod, intent.Destination, intent.ReturnURL = "cus_1", "pm_1", "acct_1", "https://shop.example"
	intent.Capture, intent.ProviderParams = events.CaptureManual, `{"a":1}`
	assert.EqualValues(t, "279e10d9d817e0b58afc887fc9ade894946fe7ac0072e31dabefe8def8c94992", intent.Fingerprint())
}

func TestTextCannotSlideFromOnePartIntoAnother(t *testing.T) {
	t.Parallel()
	assert.NotEqual(t, events.NewOperationID("ab", "c", events.KindPayment, "", 0), events.NewOperationID("a", "bc", events.KindPayment, "", 0))
	assert.NotEqual(t, events.NewOperationID("a", "b", events.KindRefund, "1", 11), events.NewOperationID("a", "b", events.KindRefund, "11", 1))
	whole, split := events.Intent{Customer: "apayment_method=1:b"}, events.Intent{Customer: "a", PaymentMethod: "b"}
	assert.NotEqual(t, whole.Fingerprint(), split.Fingerprint())
	assert.Equal(t, "customer", whole.ChangedField(split))
	assert.Empty(t, whole.ChangedField(whole))
}

func TestOnlyAWellFormedIDIsValid(t *testing.T) {
	t.Parallel()
	good := goldenPayment
	for _, id := range []events.OperationID{
		"", "op", good[:len(good)-1], good + "0", " " + good, "OP" + good[2:], "break" + good[2:], good[:20] + "." + good[21:], good[:20] + "*" + good[21:], "op_>_" + good[6:],
	} {
		assert.False(t, id.Valid(), id)
	}
}

func TestPartsAndTransfersCarryTheirOrdersTag(t *testing.T) {
	t.Parallel()
	for want, got := range map[events.OperationID]events.OperationID{
		"op_3d_682d467a559b5b27925143fb6a9505c8": events.NewOperationID("shop", "A-1042", events.KindPayment, "deposit", 1),
		"op_3d_76938192cb095e6ca30843fb6a9505c8": events.NewOperationID("shop", "A-1042", events.KindTransfer, "seller-7", 0),
	} {
		assert.Equal(t, want, got)
		assert.Equal(t, goldenPayment.OrderTag(), got.OrderTag())
	}
	assert.NotEqual(t, goldenPayment.OrderTag(), events.NewOperationID("shop", "A-1043", events.KindPayment, "deposit", 0).OrderTag())
	assert.NotEqual(t, goldenPayment.OrderTag(), events.NewOperationID("other", "A-1042", events.KindPayment, "deposit", 0).OrderTag())
}
