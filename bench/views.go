package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/client"
)

const pageVisits = 10

// consolePages give, for an operation, a page's address and a text that it must show.
var consolePages = []struct {
	name  string
	visit func(client.Operation) (path, shows string)
}{
	{"overview", func(client.Operation) (string, string) { return "/", "Overview" }},
	{"overview of 30 days", func(client.Operation) (string, string) { return "/?window=30d", "Overview" }},
	{"search by order", func(op client.Operation) (string, string) { return search(op.OrderID), string(op.ID) }},
	{"search by operation", func(op client.Operation) (string, string) { return search(op.ID), string(op.OrderID) }},
	{"search by provider's reference", func(op client.Operation) (string, string) { return search(op.ProviderReference), string(op.OrderID) }},
	{"search that finds nothing", func(client.Operation) (string, string) { return search("no-such-order"), "no-such-order" }},
	{"search by customer", func(op client.Operation) (string, string) {
		return search(strings.Replace(string(op.OrderID), "order-", "cus_", 1)), string(op.OrderID)
	}},
	{"search by amount and day", func(op client.Operation) (string, string) { return search("42.00 " + day(op)), "order-" }},
	{"order", func(op client.Operation) (string, string) {
		return "/order?id=" + url.QueryEscape(string(op.OrderID)), "Requested a payment"
	}},
	{"to do", func(client.Operation) (string, string) { return "/todo", "the most urgent first" }},
	{"health", func(client.Operation) (string, string) { return "/health", "Running" }},
	{"payouts", func(client.Operation) (string, string) { return "/payouts", "from gross to net" }},
	{"list by day", func(op client.Operation) (string, string) {
		return "/operations?from=" + day(op) + "&to=" + day(op), "order-"
	}},
	{"list by state", func(client.Operation) (string, string) { return "/operations?state=succeeded", "order-" }},
}

func day(op client.Operation) string { return op.CreatedAt.UTC().Format(time.DateOnly) }

func search[T ~string](text T) string { return "/search?q=" + url.QueryEscape(string(text)) }

// views measures a rebuild and the console, on the store at its largest size.
func (b *bench) views(ctx context.Context) error {
	l, err := b.startLedger(ctx, deployment{dir: b.dir})
	if err != nil {
		return err
	}
	if err := b.fill(ctx, l, slices.Max(b.sizes)); err != nil {
		return err
	}
	if b.writeRate == 0 {
		results, err := b.race(ctx, fmt.Sprintf("%d stored", l.next()), b.fullLoad(), &l.contender)
		if err != nil {
			return err
		}
		b.writeRate = results[0].rate
	}
	if err := b.rebuild(ctx, l); err != nil {
		return err
	}
	if err := b.startProjector(ctx, l); err != nil {
		return err
	}
	return b.visitConsole(ctx, l)
}

func (b *bench) rebuild(ctx context.Context, l *ledger) error {
	fmt.Printf("  rebuilding the views of %d operations\n", l.next())
	began := time.Now()
	rebuild, err := b.start("rebuild", filepath.Join(b.bin, "projector"), "rebuild", "--config", l.settings)
	if err != nil {
		return err
	}
	if err := rebuild.finish(ctx); err != nil {
		return err
	}
	seconds := time.Since(began).Seconds()
	rate := float64(l.next()) / seconds
	b.judge(rate >= 5*b.writeRate, "rebuild at least 5x as fast as the ledger writes", "%.1fx (%d operations in %.1f s, %.0f op/s against %.0f)",
		rate/b.writeRate, l.next(), seconds, rate, b.writeRate)
	used, err := l.server.memory()
	if err == nil {
		b.note("views: %s on disk; the ledger peaked at %s serving the rebuild", diskUsed(filepath.Join(l.dir, "views.db")), used.peak)
	}
	return err
}

// visitConsole follows redirects, as a browser does: a search with one match ends on that order's page.
func (b *bench) visitConsole(ctx context.Context, l *ledger) error {
	for _, page := range consolePages {
		var times []time.Duration
		for range pageVisits {
			op, err := l.client.Get(ctx, rand.N(l.next()).operation(l.space))
			if err != nil {
				return err
			}
			path, shows := page.visit(op)
			began := time.Now()
			body, err := fetch(ctx, http.MethodGet, l.consoleURL+path)
			if err != nil {
				return err
			}
			times = append(times, time.Since(began))
			if !bytes.Contains(body, []byte(shows)) {
				return fmt.Errorf("the console's %s does not show %q", path, shows)
			}
		}
		slowest := slices.Max(times)
		b.judge(slowest < 200*time.Millisecond, "console under 200 ms", "%s, p50 %s, slowest %s", page.name, millis(median(times)), millis(slowest))
	}
	return nil
}
