package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/streams"
)

func noticesCommand(app *cli.App) *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "notices FEED",
		Short: "Print a feed's notices from the log, also those that were trimmed",
		Long: "Reads the whole log and its archive, and prints each notice of the feed fulfilments, outcomes or orders as a\n" +
			"line of JSON, in the feed's order. It changes nothing. Where NATS has users, sign in as one who may read the log.",
		Example: "  ledger notices fulfilments --since 2026-03-01 --user auditor > fulfilments.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			feed, known := streams.FeedNamed(args[0])
			if !known {
				return fmt.Errorf("there is no feed %q; give fulfilments, outcomes or orders", args[0])
			}
			from, err := cli.ParseMoment("--since", since, time.UTC)
			if err != nil {
				return err
			}
			settings, err := app.Config()
			if err != nil {
				return err
			}
			conn, err := app.ConnectToStore(cmd.Context())
			if err != nil {
				return err
			}
			defer conn.Close()
			log, closeLog, err := settings.OpenLog(conn)
			if err != nil {
				return err
			}
			defer closeLog()
			out := bufio.NewWriter(cmd.OutOrStdout())
			return errors.Join(printNotices(cmd.Context(), out, log, feed, from), out.Flush())
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "leave out what is older than this `date` in UTC, or RFC 3339 time")
	return cmd
}

func printNotices(ctx context.Context, w io.Writer, log *streams.Log, feed streams.Feed, since time.Time) error {
	last, err := log.Last(ctx)
	if err != nil {
		return err
	}
	derive, damaged := engine.NoticesFor(feed), 0
	err = log.Read(ctx, 0, last, func(batch []streams.Stored) error {
		notices, err := derive(slices.DeleteFunc(slices.Clone(batch), func(stored streams.Stored) bool {
			if stored.Damage != nil {
				damaged++
			}
			return stored.Record.Time.Before(since)
		}))
		for _, notice := range notices {
			if _, err := fmt.Fprintf(w, "%s\n", notice.Data); err != nil {
				return err
			}
		}
		return err
	})
	if err == nil && damaged > 0 {
		err = fmt.Errorf("%d of the log's records are damaged, so their notices are missing; ledger export and ledger verify name them", damaged)
	}
	return err
}
