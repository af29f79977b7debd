package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers"
)

func importCommand(app *cli.App) *cobra.Command {
	var (
		job            = reports.Import{Readers: config.ReportReaders()}
		period         cli.PeriodFlags
		pull, withdraw bool
		reason         string
	)
	cmd := &cobra.Command{
		Use:   "import --account NAME FILE...",
		Short: "Record a provider's reports, for reconciliation",
		Long: "Records Stripe's itemized reports and exports, and Adyen's settlement details and payment accounting reports.\n" +
			"Every file is checked before anything is recorded, and importing a line again changes nothing.\n" +
			"With --from and --to you vouch that the files list that period in full, so that an unknown operation\n" +
			"of the period can be declared not charged. That is refused if they lack a payment that the ledger knows of.",
		Example: "  ledger import --account adyen-main settlement_detail_report_batch_12.csv\n" +
			"  ledger import --account stripe-main --from 2026-11-01 --to 2026-12-01 balance.csv\n" +
			"  ledger import --account stripe-main --pull\n" +
			`  ledger import --account stripe-main --withdraw --from 2026-11-01 --to 2026-12-01 --reason "the file was filtered"`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			switch {
			case withdraw && (len(paths) > 0 || !period.Given()):
				return errors.New("--withdraw takes --from, --to and --reason, and no files")
			case !withdraw && (pull == (len(paths) > 0) || pull && period.Given()):
				return errors.New("give either files, with or without a period, or --pull")
			case period.Given():
				job.Period = period.In
			}
			return ask(cmd, app, printImport, func(ctx context.Context, c *client.Client) (reports.Imported, error) {
				job.To = importerOf(c)
				switch {
				case pull:
					return job.Pull(ctx)
				case withdraw:
					return job.Withdraw(ctx, reason)
				}
				for _, path := range paths {
					source, done, err := openSource(path)
					if err != nil {
						return reports.Imported{}, err
					}
					defer done()
					job.Sources = append(job.Sources, source)
				}
				job.Progress = func(task string) func(done, total int64) { return cli.Progress(cmd.ErrOrStderr(), task) }
				return job.Run(ctx)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&job.Account), "account", "", "the account that the reports are of (required)")
	flags.BoolVar(&pull, "pull", false, "read the balance and the payouts from the provider's API now")
	flags.BoolVar(&withdraw, "withdraw", false, "take the period's coverage back; the lines stay")
	flags.StringVar(&reason, "reason", "", "why the period is withdrawn")
	flags.StringVar((*string)(&job.DateOrder), "date-order", "", "day-first or month-first, for a file whose dates do not show it")
	flags.StringVar((*string)(&job.DecimalMark), "decimal-mark", "", "point or comma, for a file whose amounts do not show it")
	period.Add(cmd, "the period that the files list in full")
	cmd.MarkFlagsMutuallyExclusive("pull", "withdraw")
	cmd.MarkFlagsRequiredTogether("withdraw", "reason")
	cobra.CheckErr(cmd.MarkFlagRequired("account"))
	return cmd
}

func importerOf(c *client.Client) reports.Importer {
	return func(ctx context.Context, request reports.Request) (reply reports.Reply, err error) {
		ctx, cancel := context.WithTimeout(ctx, request.Step.Timeout())
		defer cancel()
		err = c.Call(ctx, "import", request, &reply)
		return reply, err
	}
}

// openSource copies a pipe to a file, since a report is read more than once.
func openSource(path string) (source reports.Source, done func(), err error) {
	file, err := os.Open(path)
	if err != nil {
		return source, nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		return reports.Source{Name: filepath.Base(path), Content: io.NewSectionReader(file, 0, info.Size())}, func() { _ = file.Close() }, nil
	}
	defer file.Close()
	if err == nil && info.IsDir() {
		return source, nil, fmt.Errorf("%s is a directory: name the files in it", path)
	}
	return reports.Spool(filepath.Base(path), func(into io.Writer) error {
		_, err := io.Copy(into, io.LimitReader(file, providers.MaxReportBytes+1))
		return err
	})
}

func printImport(w io.Writer, imported reports.Imported) error {
	t := cli.NewTable(w)
	if imported.Withdrawn {
		t.Row("No longer covered: " + imported.From.Format(time.RFC3339) + " up to " + imported.To.Format(time.RFC3339) + ".")
		for _, id := range imported.Verdicts {
			t.Row("Check " + string(id) + " at the provider: it was declared not charged on the word of reports.")
		}
		return t.Flush()
	}
	for _, file := range imported.Files {
		t.Row(file.Name, file.Format, fmt.Sprintf("%d lines", file.Lines))
	}
	t.Row(fmt.Sprintf("Lines written to the log: %d.", imported.Recorded))
	if !imported.From.IsZero() {
		t.Row("Covered: " + imported.From.Format(time.RFC3339) + " up to " + imported.To.Format(time.RFC3339) + ".")
	} else if len(imported.Files) > 0 {
		t.Row("No period is covered. If the files list one in full, import them with --from and --to.")
	}
	for _, warning := range imported.Warnings {
		t.Row("Warning: " + warning + ".")
	}
	return t.Flush()
}
