package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// usualSegment is the ledger's default, in records. A smaller run has smaller segments.
	usualSegment      = 100_000
	recordsPerPayment = 2
	archivedReads     = 1000
	newOrders         = 1000
)

// scale compares two ledgers with an archive: one with a small store, and one with a large one.
func (b *bench) scale(ctx context.Context) error {
	segment := min(usualSegment, b.baseline)
	small, err := b.startLedger(ctx, deployment{segment: segment})
	if err != nil {
		return err
	}
	large, err := b.startLedger(ctx, deployment{segment: segment})
	if err != nil {
		return err
	}
	if err := b.fill(ctx, small, b.baseline); err != nil {
		return err
	}
	if past := b.stored - max(b.baseline, b.served); past > 0 {
		if err := b.addPast(ctx, large, order(past)); err != nil {
			return err
		}
	}
	if err := b.fill(ctx, large, b.stored); err != nil {
		return err
	}
	if err := b.compareStores(ctx, small, large); err != nil {
		return err
	}
	small.server.stop()
	for _, step := range []func(context.Context, *ledger) error{b.crashWhenFull, b.readArchived, b.payUnasked, b.weighArchive, b.loseIndex} {
		if err := step(ctx, large); err != nil {
			return err
		}
	}
	return nil
}

// compareStores has the ledgers take turns at one segment's worth of payments, so each round includes a roll.
func (b *bench) compareStores(ctx context.Context, ledgers ...*ledger) error {
	took, cpu := make([]time.Duration, len(ledgers)), make([]time.Duration, len(ledgers))
	payments := ledgers[0].segment / recordsPerPayment
	for round := range b.rounds {
		for turn := range ledgers {
			i := (round + turn) % len(ledgers)
			l := ledgers[i]
			if err := l.awaitArchive(ctx); err != nil {
				return err
			}
			before, err := l.quiet(ctx)
			if err != nil {
				return err
			}
			if err := errors.Join(b.fill(ctx, l, int(l.next())+payments), l.awaitArchive(ctx)); err != nil {
				return err
			}
			took[i] += time.Since(before.at)
			after, err := l.quiet(ctx)
			if err != nil {
				return err
			}
			cpu[i] += after.of(l.server) - before.of(l.server)
		}
	}
	paid := b.rounds * payments
	for i, l := range ledgers {
		b.note("from %d stored: %.0f op/s, archiving included; ledger CPU %d µs/op", int(l.next())-paid, float64(paid)/took[i].Seconds(), cpu[i].Microseconds()/int64(paid))
	}
	ratio := took[0].Seconds() / took[1].Seconds()
	b.judge(ratio >= 0.9, "throughput within 10% of the small store's", "%+.1f%%", 100*(ratio-1))
	return nil
}

// awaitArchive waits until no full segment is left to archive.
func (l *ledger) awaitArchive(ctx context.Context) error {
	return l.server.await(ctx, func(ctx context.Context) error {
		status, err := l.client.Status(ctx)
		if err == nil && status.Log.Unarchived >= uint64(l.segment) {
			err = fmt.Errorf("%d records are not archived: %s", status.Log.Unarchived, status.Log.Fault)
		}
		return err
	})
}

// crashWhenFull kills the ledger shortly before a roll, when JetStream holds the most.
func (b *bench) crashWhenFull(ctx context.Context, l *ledger) error {
	status, err := l.client.Status(ctx)
	if err != nil {
		return err
	}
	if err := b.fill(ctx, l, int(l.next())+(l.segment*9/10-int(status.Log.Unarchived))/recordsPerPayment); err != nil {
		return err
	}
	if status, err = l.client.Status(ctx); err != nil {
		return err
	}
	if err := b.judgeMemory(l, "writing"); err != nil {
		return err
	}
	return b.judgeRestart(ctx, l, 5*time.Second, fmt.Sprintf("with %d records in JetStream", status.Log.LiveRecords))
}

func (b *bench) judgeMemory(l *ledger, doing string) error {
	used, err := l.server.memory()
	if err == nil {
		b.judge(used.peak < gibibyte, "under 1 GiB resident, "+doing, "%s, peak %s, at %d stored", used.resident, used.peak, l.next())
	}
	return err
}

// readArchived times distinct archived orders, which this process of the ledger has never loaded.
func (b *bench) readArchived(ctx context.Context, l *ledger) error {
	status, err := l.client.Status(ctx)
	if err != nil {
		return err
	}
	old := rand.Perm(max(2, int(l.next())-int(status.Log.LiveRecords)/recordsPerPayment-b.callers))
	count := min(archivedReads, len(old)/2)
	for i, way := range []struct {
		name string
		read func(context.Context, order) error
	}{{"get", l.get}, {"repeat", l.repeat}} {
		if err := errors.Join(uncache(l.archiveDir()), uncache(l.indexDir())); err != nil {
			return err
		}
		var times []time.Duration
		for _, n := range old[i*count:][:count] {
			began := time.Now()
			if err := way.read(ctx, order(n)); err != nil {
				return fmt.Errorf("%s %s: %w", way.name, order(n).id(), err)
			}
			times = append(times, time.Since(began))
		}
		p99 := percentile(times, 99)
		b.judge(p99 < 50*time.Millisecond, way.name+" of an archived order under 50 ms at p99", "p50 %s, p99 %s", millis(percentile(times, 50)), millis(p99))
	}
	// No repeat may have charged anyone.
	return errors.Join(b.provider.check(ctx, l.next(), l.next()), b.judgeMemory(l, "restarting and reading"))
}

func (l *ledger) repeat(ctx context.Context, o order) error {
	_, err := l.submit(ctx, o)
	return err
}

func (l *ledger) archiveDir() string { return filepath.Join(l.dir, "archive") }
func (l *ledger) indexDir() string   { return filepath.Join(l.dir, "data", "archive-index") }

// uncache has the kernel forget a directory's files, so that reading them takes the disk.
func uncache(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}

// payUnasked counts the archive's requests while new orders are paid, directly after a roll so that no other falls due.
func (b *bench) payUnasked(ctx context.Context, l *ledger) error {
	if _, err := l.client.Archive(ctx); err != nil {
		return err
	}
	if _, err := l.quiet(ctx); err != nil {
		return err
	}
	const requests = "ledger_archive_requests_total"
	before, err := l.metric(ctx, requests)
	if err != nil {
		return err
	}
	first := l.next()
	if err := b.fill(ctx, l, int(first)+min(newOrders, l.segment/10)); err != nil {
		return err
	}
	after, err := l.metric(ctx, requests)
	if err == nil {
		b.judge(after == before, "a new order makes no request to the archive", "%.0f requests for %d orders", after-before, l.next()-first)
	}
	return err
}

func (l *ledger) metric(ctx context.Context, name string) (float64, error) {
	text, err := fetch(ctx, http.MethodGet, l.httpURL+"/metrics")
	for lines := bufio.NewScanner(bytes.NewReader(text)); lines.Scan(); {
		if value, found := strings.CutPrefix(lines.Text(), name+" "); found {
			return strconv.ParseFloat(value, 64)
		}
	}
	return 0, errors.Join(err, fmt.Errorf("the ledger shows no %s", name))
}

func (b *bench) weighArchive(ctx context.Context, l *ledger) error {
	if _, err := l.client.Archive(ctx); err != nil {
		return err
	}
	if _, err := l.quiet(ctx); err != nil {
		return err
	}
	files, index, payments := diskUsed(l.archiveDir()), diskUsed(l.indexDir()), bytesUsed(l.next())
	b.judge(files+index < 800*payments, "under 800 bytes a payment, index included", "%d in the archive and %d in the index, at %d stored",
		files/payments, index/payments, l.next())
	b.note("100 million such payments would take %.0f GB of archive, and %.1f GB of index on each ledger", float64(files)/float64(payments)/10, float64(index)/float64(payments)/10)
	return nil
}

func (b *bench) loseIndex(ctx context.Context, l *ledger) error {
	l.server.stop()
	if err := os.RemoveAll(l.indexDir()); err != nil {
		return err
	}
	began := time.Now()
	if err := b.serve(ctx, l); err != nil {
		return err
	}
	b.note("with its index deleted, the ledger is ready in %.1f s at %d stored", time.Since(began).Seconds(), l.next())
	return errors.Join(l.repeat(ctx, 0), b.provider.check(ctx, l.next(), l.next()))
}
