package main

import (
	"context"
	"log/slog"
	"net/http"
	"os"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/opledger/opledger/events"
)

// serveDBOS runs each payment as a workflow of one step, started directly and not through a queue.
func serveDBOS(ctx context.Context, args []string) error {
	address, database, provider := args[0], args[1], adyen{keepAlive(), args[2]}
	engine, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "bench", DatabaseURL: database,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	payment := func(workflow dbos.Context, intent events.Intent) (outcome, error) {
		return dbos.RunAsStep(workflow, func(ctx context.Context) (outcome, error) {
			return provider.charge(ctx, string(intent.OrderID), intent)
		}, dbos.WithStepName("charge"))
	}
	dbos.RegisterWorkflow(engine, payment)
	if err := dbos.Launch(engine); err != nil {
		return err
	}
	return servePeer(address, http.NewServeMux(), func(intent events.Intent) (outcome, error) {
		handle, err := dbos.RunWorkflow(engine, payment, intent, dbos.WithWorkflowID(string(intent.OrderID)))
		if err != nil {
			return outcome{}, err
		}
		return handle.GetResult()
	})
}
