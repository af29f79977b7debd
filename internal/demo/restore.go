package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

func staleBackup(ctx context.Context, p *play) (err error) {
	const retention = time.Second
	backup := "backup-" + string(p.intent.Account)
	if err := errors.Join(p.run(ctx, "backup", "--out", backup), p.pay(ctx, events.StateSucceeded)); err != nil {
		return err
	}
	p.say("The order is paid after the backup. Then the disk is lost, and by the restore the provider has forgotten the key.")
	p.kill()
	time.Sleep(retention)
	p.providers.Advance(8 * 24 * time.Hour)
	// No ledger runs, so the command finds the store by the settings file.
	restore := p.command(ctx, "restore", backup)
	restore.Stdout, restore.Stderr = p.out, p.out
	fmt.Fprintln(p.out, "$ ledger restore "+backup)
	if err := errors.Join(os.RemoveAll(filepath.Join(p.dir, "data")), restore.Run()); err != nil {
		return err
	}
	if err := p.start(ctx, retention); err != nil {
		return err
	}
	if _, err := p.client.Get(ctx, p.op.ID); !errors.Is(err, client.ErrNotFound) {
		return errors.Join(errors.New("the backup was not stale"), err)
	}
	p.say("The log knows nothing of the order. An operator resumes at once, and the shop submits it again.")
	for _, account := range []events.AccountName{Stripe, Adyen} {
		if err := p.run(ctx, "resume", string(account), "--reason", "restored"); err != nil {
			return err
		}
	}
	if p.op, err = p.client.Submit(ctx, p.intent, 0); err != nil {
		return err
	}
	if p.intent.Account == Stripe {
		p.say("The ledger sends nothing under a key that may be dead. It finds the payment in Stripe's list.")
	} else {
		if err := p.run(ctx, "recovery"); err != nil {
			return err
		}
		p.say("The ledger sends nothing under a key that may be dead. Adyen's webhook, or its report, brings the payment back.")
		p.providers.ReleaseWebhooks(sandbox.InOrder)
	}
	if err := p.reach(ctx, events.StateSucceeded); err != nil {
		return err
	}
	if p.op.Attempts > 0 {
		return fmt.Errorf("the payment was sent %d more times", p.op.Attempts)
	}
	p.kill()
	return p.start(ctx, 0)
}
