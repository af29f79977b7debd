package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

func (d *demo) reconcile(ctx context.Context) error {
	d.heading("Reconciliation with the providers' payouts")
	const file = "settlement_detail_report_batch_1.csv"
	d.providers.HoldWebhooks()
	_, stripeErr := d.providers.Payout(sandbox.Stripe)
	_, adyenErr := d.providers.Payout(sandbox.Adyen)
	var content bytes.Buffer
	if err := errors.Join(stripeErr, adyenErr, d.providers.WriteReport(&content, sandbox.AdyenSettlementDetails, 1),
		os.WriteFile(filepath.Join(d.dir, file), content.Bytes(), 0o600),
		d.run(ctx, "import", "--account", string(Stripe), "--pull"),
		d.run(ctx, "import", "--account", string(Adyen), file)); err != nil {
		return err
	}
	views, err := projections.Open(ctx, filepath.Join(d.dir, "views.db"))
	if err != nil {
		return err
	}
	defer views.Close()
	log := streams.Open(d.conn)
	defer log.Close()
	if err := views.CatchUp(ctx, log, nil); err != nil {
		return err
	}
	fmt.Fprintln(d.out)
	summary, err := views.WriteReport(ctx, d.out, report.Selection{}, report.Table)
	if err == nil && summary.OpenBreaks > 0 {
		return fmt.Errorf("reconciliation found %d breaks", summary.OpenBreaks)
	}
	return err
}

func (d *demo) audit(ctx context.Context) error {
	d.heading("An auditor's export, verified with no server running")
	if err := d.run(ctx, "export", "--out", "export"); err != nil {
		return err
	}
	d.kill()
	return d.run(ctx, "verify", "export")
}

// run shows a ledger command and its output.
func (d *demo) run(ctx context.Context, args ...string) error {
	line := "ledger " + strings.Join(args, " ")
	fmt.Fprintln(d.out, "$ "+line)
	command := d.command(ctx, append(args, "--nats", d.natsURL)...)
	command.Stdout, command.Stderr = d.out, d.out
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}
