//go:build linux

// Command run is the torture test. Run it within the repository.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/opledger/opledger/test/torture"
)

func main() {
	options := torture.Options{Progress: os.Stderr}
	flag.Uint64Var(&options.Seed, "seed", 1, "decides the orders and the faults")
	flag.IntVar(&options.Orders, "orders", 20_000, "how many orders pay; a quarter are then refunded")
	flag.IntVar(&options.Faults, "faults", 54, "how many faults strike processes and links")
	flag.IntVar(&options.DiskFaults, "disk-faults", 10, "how many faults strike one node's files")
	flag.Parse()
	if err := run(options); err != nil {
		fmt.Fprintf(os.Stderr, "FAIL with seed %d:\n%v\n", options.Seed, err)
		os.Exit(1)
	}
}

func run(options torture.Options) (err error) {
	if options.Orders < 1 || min(options.Faults, options.DiskFaults) < 0 || options.Faults+options.DiskFaults == 0 {
		return errors.New("there must be at least one order and one fault")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if options.Dir, err = os.MkdirTemp("", "opledger-torture-"); err != nil {
		return err
	}
	r, err := torture.Run(ctx, options)
	if err != nil {
		return fmt.Errorf("%w\nThe stores and logs are kept in %s", err, options.Dir)
	}
	for _, fault := range slices.Sorted(maps.Keys(r.Faults)) {
		fmt.Printf("%4d × %s\n", r.Faults[fault], fault)
	}
	fmt.Printf("PASS with seed %d: %d operations in %d records, through %d faults and %d at the providers.\n",
		options.Seed, r.Operations, r.Records, options.Faults+options.DiskFaults, r.ProviderFaults)
	fmt.Printf("%d sends made %d charges and %d refunds, none twice; %d attempts lost their result.\n", r.Sends, r.Charges, r.Refunds, r.LostResults)
	fmt.Printf("%d acknowledged webhooks are in the log, and %d fulfilments in the feed once each.\n", r.Webhooks, r.Fulfilments)
	fmt.Printf("The export verifies, and %d rows of views equal a rebuild. A takeover took %s.\n", r.ViewRows, r.Takeover)
	fmt.Printf("The log reached segment %d, and a restore charged nobody again.\n", r.Segments)
	fmt.Printf("The ledger asked %d times for intents to be published again.\n", r.Republished)
	return os.RemoveAll(options.Dir)
}
