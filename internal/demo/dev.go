package demo

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/console/projector"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

// These are not a real ledger's ports, so that no real service gets a simulated success by accident.
const (
	devNATS = "127.0.0.1:12122"
	devHTTP = "127.0.0.1:12180"
	devAPI  = "127.0.0.1:12182"
)

// Addresses is where everything listens.
type Addresses struct {
	Console string `json:"console"`
	NATS    string `json:"nats"`
	API     string `json:"api"`
	HTTP    string `json:"http"`
	Stripe  string `json:"stripe"`
	Adyen   string `json:"adyen"`
}

// DevOptions configures Dev.
type DevOptions struct {
	// Traffic makes sample payments, with faults.
	Traffic bool
	Logger  *slog.Logger
	// Ready is called once everything is listening.
	Ready func(Addresses) error
}

// Dev runs the ledger, the sandbox, the projector and sample traffic in one process, until the context ends.
// The sandbox forgets everything then, so the ledger's data goes too.
func Dev(ctx context.Context, options DevOptions) (err error) {
	dir, err := os.MkdirTemp("", "opledger-dev-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	providers, err := StartPlayground(sandbox.Options{Seed: 1}, usualOrFree(ctx, StripeListen), usualOrFree(ctx, AdyenListen))
	if err != nil {
		return err
	}
	defer providers.Close()
	settings := impatient(ctx, providers.Config(dir))
	ledger, err := server.Start(ctx, server.Options{Config: settings, Logger: options.Logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ledger.Stop(context.WithoutCancel(ctx))) }()
	connection := streams.Connection{URL: ledger.NATSURL()}
	views, err := projector.Start(ctx, projector.Options{
		NATS: connection, Database: settings.Projector.Database, Listen: settings.Projector.Listen, Logger: options.Logger,
	})
	if err != nil {
		return err
	}
	defer views.Close()
	conn, err := streams.Connect(connection)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := errors.Join(providers.SendWebhooksTo(ledger.HTTPURL()), options.Ready(Addresses{
		Console: views.URL(), NATS: ledger.NATSURL(), API: ledger.APIURL(), HTTP: ledger.HTTPURL(),
		Stripe: providers.StripeURL, Adyen: providers.AdyenURL + "/v72",
	})); err != nil {
		return err
	}
	if options.Traffic {
		return (&shop{ledger: client.New(conn), providers: providers, server: ledger, logger: options.Logger}).run(ctx)
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-ledger.Failed():
		return err
	}
}

// impatient shortens the waits, so that a payment's whole life fits in a few minutes.
func impatient(ctx context.Context, settings config.Config) config.Config {
	settings.NATS.Listen = usualOrFree(ctx, devNATS)
	settings.API.Listen = usualOrFree(ctx, devAPI)
	settings.HTTP.Listen = usualOrFree(ctx, devHTTP)
	settings.Projector.Listen = usualOrFree(ctx, config.Default().Projector.Listen)
	retry := &settings.Retry
	retry.MaxAttempts, retry.Timeout = 3, config.For(3*time.Second)
	retry.CancelAfter, retry.AbandonAfter = config.For(2*time.Minute), config.For(10*time.Minute)
	return settings
}

// usualOrFree prefers an address that stays the same from one run to the next.
func usualOrFree(ctx context.Context, address string) string {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil || listener.Close() != nil {
		return AnyPort
	}
	return address
}
