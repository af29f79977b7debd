package scenarios

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

func TestCaptureWaitsForAPaymentThatADeadLedgerHolds(t *testing.T) {
	s := open(t, stripe, externalNATS)
	s.publish(s.paymentFor("B"))
	s.UntilState(s.idOf(s.paymentFor("B")), events.StateSucceeded)
	s.stopBesideNATS()
	s.publish(s.hold(), capture("", 0))

	js, err := jetstream.New(s.Conn)
	s.NoError(err)
	dead, err := js.Consumer(t.Context(), "LEDGER_INTENTS", "ledger")
	s.NoError(err)
	_, err = dead.Next()
	s.NoError(err)

	s.Start()
	s.Until(s.idOf(s.hold()), func(op client.Operation) bool { return !op.State.Open() })
	s.Empty(logged[events.IntentRefused](s))
	s.UntilState(s.idOf(capture("", 0)), events.StateSucceeded)
	s.EqualValues(4200, s.moved(sandbox.EffectCapture))
}
