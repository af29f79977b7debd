package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
)

const (
	// bulkRequests at once leave most of an account's rate to new payments.
	bulkRequests = 4
	// bulkPatience is how long one operation is tried while the ledger is busy or away.
	bulkPatience = time.Minute
)

// action is a verb that takes one operation.
type action func(ctx context.Context, c *client.Client, id events.OperationID) (client.Operation, error)

// bulkResult is what became of the operations that --all chose.
type bulkResult struct {
	// States counts those that the ledger acted on, by their state afterwards.
	States map[events.State]int `json:"states"`
	// Causes counts those that are still open after a failed request, by its cause.
	Causes  map[events.Cause]int `json:"causes"`
	Refused []bulkRefusal        `json:"refused"`
}

type bulkRefusal struct {
	ID    events.OperationID `json:"id"`
	Error *client.Error      `json:"error"`
}

// oneOrAll makes a command act on the operation that it names or, with --all, on
// each that a filter matches. only, if not empty, is the one state that the action takes.
func oneOrAll(cmd *cobra.Command, app *cli.App, only events.State, act action) *cobra.Command {
	var (
		filter      client.ListRequest
		all, dryRun bool
	)
	filterFlags(cmd, &filter)
	cmd.Flags().BoolVar(&all, "all", false, "act on every open operation that --account and --state match")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "with --all, only show the operations")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case all == (len(args) == 1), len(args) > 1:
			return errors.New("give either one operation id or --all")
		case !all && (dryRun || filter != client.ListRequest{}):
			return errors.New("--account, --state and --dry-run need --all")
		case only != "" && filter.State != "" && filter.State != only:
			return fmt.Errorf("--state: %s takes only operations that are %s", cmd.Name(), only)
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if only != "" {
			filter.State = only
		}
		switch {
		case !all:
			return ask(cmd, app, cli.PrintOperation, func(ctx context.Context, c *client.Client) (client.Operation, error) {
				return act(ctx, c, events.OperationID(args[0]))
			})
		case dryRun:
			return ask(cmd, app, cli.PrintPage, func(ctx context.Context, c *client.Client) (client.Page, error) { return listAll(ctx, c, filter, 0) })
		default:
			return ask(cmd, app, printBulk, func(ctx context.Context, c *client.Client) (bulkResult, error) {
				return actOnAll(ctx, c, filter, act, cli.Progress(cmd.ErrOrStderr(), cmd.Name()))
			})
		}
	}
	return cmd
}

// actOnAll goes on past an operation that the rules refuse, and stops at any other error.
func actOnAll(ctx context.Context, c *client.Client, filter client.ListRequest, act action, progress func(done, total int64)) (bulkResult, error) {
	result := bulkResult{States: map[events.State]int{}, Causes: map[events.Cause]int{}, Refused: []bulkRefusal{}}
	page, err := listAll(ctx, c, filter, 0)
	if err != nil {
		return result, err
	}
	var mu sync.Mutex
	var done int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(bulkRequests)
	for _, listed := range page.Operations {
		group.Go(func() error {
			op, err := patiently(ctx, func() (client.Operation, error) { return act(ctx, c, listed.ID) })
			mu.Lock()
			defer mu.Unlock()
			if refusal, ok := errors.AsType[*client.Error](err); ok && concernsOne(refusal) {
				result.Refused = append(result.Refused, bulkRefusal{listed.ID, refusal})
			} else if err != nil {
				return fmt.Errorf("stopped after %d of %d operations, and is safe to run again: %w", done, len(page.Operations), err)
			} else {
				result.States[op.State]++
				if op.Cause != "" {
					result.Causes[op.Cause]++
				}
			}
			done++
			progress(done, int64(len(page.Operations)))
			return nil
		})
	}
	err = group.Wait()
	return result, err
}

// concernsOne reports whether a refusal says nothing of the other operations.
func concernsOne(refusal *client.Error) bool {
	return refusal.Code == client.ErrInvalidState || refusal.Code == client.ErrInvalidRequest || refusal.Right != ""
}

func patiently(ctx context.Context, request func() (client.Operation, error)) (client.Operation, error) {
	schedule := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(bulkPatience))
	return backoff.RetryWithData(func() (client.Operation, error) {
		if ctx.Err() != nil {
			return client.Operation{}, backoff.Permanent(ctx.Err())
		}
		op, err := request()
		if err != nil && !errors.Is(err, client.ErrOverloaded) && !errors.Is(err, client.ErrUnavailable) {
			err = backoff.Permanent(err)
		}
		return op, err
	}, backoff.WithContext(schedule, ctx))
}

func printBulk(w io.Writer, result bulkResult) error {
	t := cli.NewTable(w)
	for _, refusal := range result.Refused {
		t.Row(string(refusal.ID), "refused: "+refusal.Error.Message)
	}
	for _, state := range slices.Sorted(maps.Keys(result.States)) {
		t.Row(fmt.Sprintf("%d now %s", result.States[state], state))
	}
	for _, cause := range slices.Sorted(maps.Keys(result.Causes)) {
		t.Row(fmt.Sprintf("%d got no answer, as %s", result.Causes[cause], cause.Explain()))
	}
	if len(result.States)+len(result.Refused) == 0 {
		t.Row("No open operation matches.")
	}
	return t.Flush()
}
