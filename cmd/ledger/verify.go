package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/cli"
)

func verifyCommand(app *cli.App) *cobra.Command {
	var keyFile, earlier string
	cmd := &cobra.Command{
		Use:   "verify DIR",
		Short: "Check an export, without a server",
		Long: "Checks an export's hashes, chains and manifest, and replays every operation against the rules.\n" +
			"It needs no server and no settings, and exits non-zero if it finds a problem.\n" +
			"Only --key or --extends can show that an export was not rewritten as a whole.",
		Example: "  ledger verify audit/2026-q2 --key ledger-public.pem --extends audit/2026-q1/manifest.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset shell variable must not quietly turn a check off.
			if flags := cmd.Flags(); flags.Changed("key") && keyFile == "" || flags.Changed("extends") && earlier == "" {
				return errors.New("--key and --extends each need a file's name")
			}
			options := audit.VerifyOptions{KeyFile: keyFile, Progress: cli.Progress(cmd.ErrOrStderr(), "Verifying")}
			if earlier != "" {
				manifest, err := audit.ReadManifest(earlier)
				if err != nil {
					return err
				}
				options.Extends = &manifest
			}
			report, err := audit.Verify(cmd.Context(), args[0], options)
			if err != nil {
				return err
			}
			if app.JSON {
				err = cli.PrintJSON(cmd.OutOrStdout(), report)
			} else {
				err = printVerification(cmd.OutOrStdout(), report)
			}
			if err == nil && !report.Verified {
				err = fmt.Errorf("the export is NOT verified; problems found: %d", int64(len(report.Problems))+report.Unlisted)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the signer's public key, a PEM `file` from outside the export")
	cmd.Flags().StringVar(&earlier, "extends", "", "your copy of an earlier export's `manifest`")
	return cmd
}

func printVerification(w io.Writer, report audit.Report) error {
	t := cli.NewTable(w)
	if !report.Verified {
		t.Row("PROBLEM", "WHAT WAS FOUND")
		for _, problem := range report.Problems {
			t.Row(string(problem.Kind), problem.String())
		}
		if report.Unlisted > 0 {
			t.Row("", fmt.Sprintf("and %d more", report.Unlisted))
		}
		describeMends(t, report)
		return t.Flush()
	}
	describeManifest(t, report.Manifest)
	t.Field("Signature", map[audit.Signature]string{
		audit.SignatureValid:     "valid, by " + string(report.Manifest.SignedBy),
		audit.SignatureUnchecked: "NOT checked: give the signer's public key with --key",
		audit.SignatureAbsent:    "none",
	}[report.Signature])
	if report.Extends > 0 {
		t.Field("Extends", fmt.Sprintf("the earlier manifest's %d records, unchanged", report.Extends))
	}
	if report.EarlierRules > 0 {
		t.Field("Earlier rules", fmt.Sprintf("%d records are an earlier release's: their structure was checked, and their conclusions were not drawn again", report.EarlierRules))
	}
	describeMends(t, report)
	verified := "the records match the manifest, every chain is whole, and every operation obeys the rules"
	if len(report.Mends) > 0 {
		verified = "apart from the mended damage above, " + verified
	}
	t.Field("Verified", verified)
	return t.Flush()
}

func describeMends(t cli.Table, report audit.Report) {
	for _, mend := range report.Mends {
		t.Field("Mended", fmt.Sprintf("%s: %s", mend.Kind, mend))
	}
	if report.UnlistedMends > 0 {
		t.Field("Mended", fmt.Sprintf("and %d more", report.UnlistedMends))
	}
}
