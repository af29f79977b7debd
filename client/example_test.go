package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
)

func ExampleClient_Submit() {
	nc, stop := connectToSandboxLedger()
	defer stop()
	ledger, ctx := client.New(nc), context.Background()

	intent := events.Intent{
		OrderID: "A-1042", Type: events.KindPayment, Account: "stripe-main",
		Amount: 4200, Currency: "EUR", PaymentMethod: "pm_card",
	}
	payment := must(ledger.Submit(ctx, intent, 30*time.Second))
	fmt.Println(payment.State, "-", payment.CustomerMessage)

	repeat := must(ledger.Submit(ctx, intent, 0))
	fmt.Println("the same operation:", repeat.ID == payment.ID)

	intent.Amount = 4300
	_, err := ledger.Submit(ctx, intent, 0)
	if refusal, ok := errors.AsType[*client.Error](err); ok && errors.Is(err, client.ErrParametersChanged) {
		fmt.Println("refused, because of its", refusal.Field)
	}
	// Output:
	// succeeded - Your payment is complete
	// the same operation: true
	// refused, because of its amount
}

func ExampleClient_Submit_anotherCard() {
	nc, stop := connectToSandboxLedger()
	defer stop()
	ledger, ctx := client.New(nc), context.Background()

	intent := events.Intent{
		OrderID: "A-1043", Type: events.KindPayment, Account: "stripe-main",
		Amount: 4200, Currency: "EUR", PaymentMethod: "pm_card_declined",
	}
	payment := must(ledger.Submit(ctx, intent, 30*time.Second))
	fmt.Println(payment.State, "-", payment.CustomerMessage)

	if payment.MayPayAgain {
		intent.PaymentMethod, intent.Supersedes = "pm_card", payment.ID
		fmt.Println(must(ledger.Submit(ctx, intent, 30*time.Second)).State)
	}
	// Output:
	// failed - Your payment didn't go through. You can try again
	// succeeded
}

func ExampleClient_ConsumeFulfilments() {
	nc, stop := connectToSandboxLedger()
	defer stop()
	ledger := client.New(nc)
	ctx, done := context.WithTimeout(context.Background(), time.Minute)
	defer done()

	check(ledger.Publish(ctx, "checkout", events.Intent{
		OrderID: "A-1044", Type: events.KindPayment, Account: "adyen-main",
		Amount: 1999, Currency: "EUR", Customer: "shopper-1", PaymentMethod: "stored-card",
	}))

	err := ledger.ConsumeFulfilments(ctx, "warehouse", func(_ context.Context, decision client.Fulfilment) error {
		// Store decision.ID with the shipment, and skip an ID that is already there.
		fmt.Println("ship", decision.OrderID)
		done()
		return nil
	})
	fmt.Println(err)
	// Output:
	// ship A-1044
	// context canceled
}

// connectToSandboxLedger stands in for nats.Connect to a running ledger.
func connectToSandboxLedger() (*nats.Conn, func()) {
	dir := must(os.MkdirTemp("", "opledger-example-"))
	providers := must(demo.StartPlayground(sandbox.Options{}, demo.AnyPort, demo.AnyPort))
	ledger := must(server.Start(context.Background(), server.Options{Config: providers.Config(dir), Logger: slog.New(slog.DiscardHandler)}))
	nc := must(nats.Connect(ledger.NATSURL()))
	return nc, func() {
		nc.Close()
		check(ledger.Stop(context.Background()))
		providers.Close()
		check(os.RemoveAll(dir))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
