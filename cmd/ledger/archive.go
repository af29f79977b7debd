package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
)

// archiveCheck is what archive --verify prints.
type archiveCheck struct {
	archive.Totals
	Faults []string `json:"faults,omitempty"`
}

func archiveCommand(app *cli.App) *cobra.Command {
	var verify bool
	cmd := &cobra.Command{
		Use:   "archive",
		Short: "Close the log's current segment, and archive it now",
		Long: "A ledger whose settings have [archive] does this by itself whenever a segment is full. Payments go on meanwhile.\n" +
			"The segment stays in JetStream until the next one is closed, so run it twice to free the room at once.\n\n" +
			"--verify archives nothing. It reads every archived byte and checks it against the digests in the log.",
		Example: "  ledger archive\n  ledger archive --verify",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !verify {
				return ask(cmd, app, printLogStatus, func(ctx context.Context, c *client.Client) (client.LogStatus, error) { return c.Archive(ctx) })
			}
			check, err := verifyArchive(cmd, app)
			if err != nil {
				return err
			}
			if app.JSON {
				err = cli.PrintJSON(cmd.OutOrStdout(), check)
			} else {
				err = printArchiveCheck(cmd.OutOrStdout(), check)
			}
			if err == nil && len(check.Faults) > 0 {
				err = errors.New("the archive is not whole: put those files back from a backup")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&verify, "verify", false, "only check the archive's files")
	return cmd
}

func verifyArchive(cmd *cobra.Command, app *cli.App) (check archiveCheck, err error) {
	ctx := cmd.Context()
	settings, err := app.RequiredConfig()
	if err != nil {
		return check, err
	}
	files, err := settings.OpenArchive()
	if files == nil {
		return check, cmp.Or(err, errors.New("the settings name no archive: set url under [archive]"))
	}
	defer files.Close()
	conn, err := app.ConnectToStore(ctx)
	if errors.Is(err, streams.ErrDenied) {
		return check, fmt.Errorf("--verify reads the log itself, so sign in as auditor, ledger or admin: %w", streams.ErrDenied)
	} else if err != nil {
		return check, err
	}
	defer conn.Close()
	log := streams.Open(conn)
	defer log.Close()
	log.UseArchive(files)
	status, err := log.Segments(ctx)
	if err != nil {
		return check, err
	}
	segments, err := files.Segments(ctx, status.Archived)
	if err != nil {
		return check, err
	}
	for _, segment := range segments {
		if err := files.Verify(ctx, segment); errors.Is(err, archive.ErrUnavailable) {
			return check, err
		} else if err != nil {
			for fault := range strings.SplitSeq(err.Error(), "\n") {
				check.Faults = append(check.Faults, fmt.Sprintf("records %d to %d: %s", segment.First, segment.Last, fault))
			}
		}
	}
	check.Totals, err = files.Totals(ctx, status.Archived)
	return check, err
}

func printArchiveCheck(w io.Writer, check archiveCheck) error {
	t := cli.NewTable(w)
	t.Field("Checked", fmt.Sprintf("%d records in %d segments, %s", check.Records, check.Segments, humanize.IBytes(uint64(check.Bytes))))
	for _, fault := range check.Faults {
		t.Field("Fault", fault)
	}
	return t.Flush()
}

func printLogStatus(w io.Writer, log client.LogStatus) error {
	t := cli.NewTable(w)
	t.Field("Log", fmt.Sprintf("segment %d; JetStream holds %d records, %s", log.Segment, log.LiveRecords, humanize.IBytes(log.LiveBytes)))
	if log.Archiving {
		t.Field("Archive", fmt.Sprintf("%d records, with %d more to come", log.Archived, log.Unarchived))
	} else {
		t.Field("Archive", "none in the settings")
	}
	t.Field("Fault", log.Fault)
	return t.Flush()
}
