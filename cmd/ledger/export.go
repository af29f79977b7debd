package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/cli"
)

func exportCommand(app *cli.App) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "export --out DIR",
		Short: "Write an auditor's copy of the log",
		Long: "Copies the log, as far as it reaches now, with a manifest of counts, totals and a digest. The manifest is\n" +
			"signed if the settings have [audit] signing_key_file. It only reads, so an auditor can run it while\n" +
			"the ledger serves. It exits non-zero if a record is damaged and has not been mended.",
		Example: "  ledger export --out audit/2026-q1",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			manifest, err := export(cmd, app, dir)
			if err != nil {
				return err
			}
			if app.JSON {
				err = cli.PrintJSON(cmd.OutOrStdout(), manifest)
			} else {
				err = printExport(cmd.OutOrStdout(), dir, manifest)
			}
			if unmended := manifest.Counts.Damaged - manifest.Counts.Mended; err == nil && unmended > 0 {
				err = fmt.Errorf("the export is written, but %d of the log's records are damaged and not mended: ledger verify lists them", unmended)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "out", "", "a new or empty `directory`")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func export(cmd *cobra.Command, app *cli.App, dir string) (audit.Manifest, error) {
	settings, err := app.Config()
	if err != nil {
		return audit.Manifest{}, err
	}
	if err := settings.Need("audit."); err != nil {
		return audit.Manifest{}, err
	}
	options := audit.ExportOptions{Progress: cli.Progress(cmd.ErrOrStderr(), "Exporting")}
	if path := settings.Audit.SigningKeyFile; path != "" {
		if options.Key, err = audit.ReadSigningKey(path); err != nil {
			return audit.Manifest{}, fmt.Errorf("audit.signing_key_file: %w", err)
		}
	}
	conn, err := app.ConnectToStore(cmd.Context())
	if err != nil {
		return audit.Manifest{}, err
	}
	defer conn.Close()
	log, closeLog, err := settings.OpenLog(conn)
	if err != nil {
		return audit.Manifest{}, err
	}
	defer closeLog()
	return audit.Export(cmd.Context(), log, dir, options)
}

func printExport(w io.Writer, dir string, m audit.Manifest) error {
	t := cli.NewTable(w)
	t.Field("Export", dir)
	describeManifest(t, m)
	if m.SignedBy == "" {
		t.Field("Signature", "none: the settings have no [audit] signing_key_file")
	}
	t.Field("Signed by", string(m.SignedBy))
	return t.Flush()
}

func describeManifest(t cli.Table, m audit.Manifest) {
	t.Field("Namespace", string(m.Namespace))
	t.Field("Exported at", m.ExportedAt.Format(time.RFC3339))
	t.Field("Records", strconv.FormatUint(uint64(m.Position), 10))
	if m.Counts.Damaged > 0 {
		t.Field("Damaged", fmt.Sprintf("%d, of which %d mended", m.Counts.Damaged, m.Counts.Mended))
	}
	t.Field("Orders", fmt.Sprintf("%d, of which %d fulfilled", m.Counts.Orders, m.Counts.Fulfilments))
	operations := strconv.FormatInt(m.Counts.Operations, 10)
	for i, state := range slices.Sorted(maps.Keys(m.States)) {
		separator := ","
		if i == 0 {
			separator = ":"
		}
		operations += fmt.Sprintf("%s %d %s", separator, m.States[state], state)
	}
	t.Field("Operations", operations)
	for _, total := range m.Totals {
		decimal := func(amount events.Amount) string {
			return events.Money{Amount: amount, Currency: total.Currency}.Decimal()
		}
		t.Field(string(total.Currency), fmt.Sprintf("%s captured, %s refunded, %s disputed", decimal(total.Captured), decimal(total.Refunded), decimal(total.Disputed)))
		if total.Transferred+total.PaidOut > 0 {
			t.Field(string(total.Currency)+" out", fmt.Sprintf("%s transferred, %s reversed, %s paid out", decimal(total.Transferred), decimal(total.TransfersReversed), decimal(total.PaidOut)))
		}
	}
	t.Field("Digest", string(m.Digest))
}
