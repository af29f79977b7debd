//go:build linux

package torture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

const (
	// logStream is the first segment's, and stands for the current one.
	logStream = "LEDGER"
	// rollSteps is about how long a roll takes.
	rollSteps     = 400 * time.Millisecond
	restoreOrders = 24
)

// segmentRecords gives a run of any size a few dozen rolls at most.
func segmentRecords(orders int) int { return max(1000, orders/4) }

// archiveSettings names the archive by a link, so that it can be taken away as a mount is.
func (c *cluster) archiveSettings(process string) string {
	return fmt.Sprintf("[archive]\nurl = %q\nindex_dir = %q\nsegment_records = %d\n", "file://"+filepath.Join(c.dir, "archive"), c.indexOf(process), c.segmentRecords)
}

func (c *cluster) indexOf(process string) string { return filepath.Join(c.dir, process+"-index") }

// mountArchive puts the archive where the settings expect it, or an empty directory in its place.
func (c *cluster) mountArchive(mounted bool) error {
	target, link := filepath.Join(c.dir, "archive-"+map[bool]string{true: "disk", false: "mount-point"}[mounted]), filepath.Join(c.dir, "archive")
	if err := errors.Join(os.MkdirAll(target, 0o750), os.Symlink(target, link+".next")); err != nil {
		return err
	}
	return os.Rename(link+".next", link)
}

// spoilIndex clears the second half of each file of a process's index.
func (c *cluster) spoilIndex(process string) {
	tables, _ := filepath.Glob(filepath.Join(c.indexOf(process), "*.table")) // The pattern is valid.
	for _, table := range tables {
		// The ledger may have merged it away since.
		if info, err := os.Stat(table); err == nil {
			_ = errors.Join(os.Truncate(table, info.Size()/2), os.Truncate(table, info.Size()))
		}
	}
}

// beginRoll asks for a roll, and returns a part of the way through it.
func (t *trial) beginRoll(ctx context.Context, part float64) error {
	t.stopping.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, _ = t.operator.Archive(ctx) // The fault that follows may fail it.
	})
	return sleep(ctx, time.Duration(part*part*float64(rollSteps)))
}

func (t *trial) roll(ctx context.Context) error {
	return until(ctx, "a roll", func(ctx context.Context) error {
		status, err := t.operator.Archive(ctx)
		t.report.Segments = max(t.report.Segments, status.Segment)
		return err
	})
}

// currentSegment returns the name of the stream that takes new records.
func (t *trial) currentSegment(ctx context.Context) (string, error) {
	names, newest := t.admin.StreamNames(ctx), 1
	for name := range names.Name() {
		number, _ := strconv.Atoi(strings.TrimPrefix(name, logStream+"_")) // Other streams have none.
		newest = max(newest, number)
	}
	if newest == 1 {
		return logStream, names.Err()
	}
	return fmt.Sprint(logStream, "_", newest), names.Err()
}

// holdFeeds adds consumers that acknowledge nothing, so the feeds must keep every notice for the final check.
func (t *trial) holdFeeds(ctx context.Context) error {
	return until(ctx, "the feeds to be held", func(ctx context.Context) (err error) {
		for _, feed := range []string{"LEDGER_FULFILMENTS", "LEDGER_OUTCOMES"} {
			_, failed := t.admin.CreateOrUpdateConsumer(ctx, feed, jetstream.ConsumerConfig{Durable: "check"})
			err = errors.Join(err, failed)
		}
		return err
	})
}

// drillRestore loses every node's disk, and restores a backup that the archive is ahead of. Then it submits
// again orders that are archived, that are only in the backup's last segment, and that the backup never had.
func (t *trial) drillRestore(ctx context.Context) error {
	c, backup, settings := t.cluster, filepath.Join(t.cluster.dir, "backup"), filepath.Join(t.cluster.dir, "ledger0.toml")
	var paid []events.Intent
	pay := func(when string) error {
		for n := range restoreOrders {
			paid = append(paid, drillPayment(when, n))
		}
		return t.payOnce(ctx, paid)
	}
	for _, step := range []func() error{
		func() error { return t.heal(ctx) },
		func() error { return errors.Join(pay("archived"), t.roll(ctx), t.roll(ctx), pay("backed-up")) },
		func() error { return c.exec(ctx, "ledger", "backup", "--out", backup, "--config", settings) },
		func() error { return errors.Join(pay("forgotten"), t.roll(ctx), t.roll(ctx)) },
		func() error { return t.wipeNodes(ctx) },
		func() error { return c.exec(ctx, "ledger", "restore", backup, "--config", settings) },
		func() error { return errors.Join(t.heal(ctx), t.resumeEarly(ctx)) },
		func() error { return errors.Join(pay("restored"), t.roll(ctx), t.roll(ctx), t.payOnce(ctx, paid)) },
		func() error {
			return c.exec(ctx, "ledger", "archive", "--verify", "--config", c.readerSettings("auditor"))
		},
		func() error { return errors.Join(os.RemoveAll(filepath.Join(c.dir, "export")), t.checkExport(ctx)) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// payOnce sees payments succeed, and holds the providers to one charge for each.
func (t *trial) payOnce(ctx context.Context, intents []events.Intent) error {
	for _, intent := range intents {
		err := until(ctx, string(intent.OrderID)+" to succeed", func(ctx context.Context) error {
			op, err := t.shop.client.Submit(ctx, intent, time.Second)
			if err == nil && op.State != events.StateSucceeded {
				err = fmt.Errorf("it is %s", op.State)
			}
			return err
		})
		if err != nil {
			return err
		}
		if charges := t.providers.Charges(string(idOf(intent))); charges != 1 {
			t.findings.add("charges around a restore", "%s has %d", intent.OrderID, charges)
		}
	}
	return nil
}

// wipeNodes leaves a running cluster that has no store. The archive and the ledgers' indexes stay.
func (t *trial) wipeNodes(ctx context.Context) (err error) {
	for _, p := range slices.Backward(t.cluster.processes()) {
		p.kill()
	}
	for _, node := range t.cluster.nodes {
		err = errors.Join(err, os.RemoveAll(filepath.Join(t.cluster.dir, node.name)), node.start())
	}
	for _, node := range t.cluster.nodes {
		err = errors.Join(err, node.ensure(ctx))
	}
	return err
}

// resumeEarly has two operators lift the pauses that a loss must have caused.
func (t *trial) resumeEarly(ctx context.Context) error {
	second, err := t.cluster.connect("operator2")
	if err != nil {
		return err
	}
	for _, account := range accounts {
		err := until(ctx, string(account)+" to be paused by the loss", func(ctx context.Context) error {
			status, err := t.operator.Status(ctx)
			if err == nil && !slices.ContainsFunc(status.Accounts, func(a client.AccountStatus) bool { return a.Account == account && a.State == client.AccountPaused }) {
				err = errors.New("it is not")
			}
			return err
		})
		for _, operator := range []*client.Client{t.operator, client.New(second)} {
			request := map[string]any{"account": account, "reason": "every order is submitted as before", "override": true}
			err = errors.Join(err, until(ctx, "a resume", func(ctx context.Context) error { return operator.Call(ctx, "resume", request, &json.RawMessage{}) }))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
