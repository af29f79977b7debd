package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

const (
	namespace       events.Namespace   = "bench"
	adyenAccount    events.AccountName = "adyen"
	stripeAccount   events.AccountName = "stripe"
	merchantAccount                    = "ShopECOM"
	returnURL                          = "https://shop.example/return"

	// The accounts' limits, set so as never to bind.
	mostInFlight  = 10_000
	unlimitedRate = 1_000_000

	submitWait = 20 * time.Second
)

const settingsTemplate = `namespace = %[1]q
[nats]
%[2]s
[http]
listen = %[3]q
pprof = %[4]t
[projector]
listen = %[5]q
[accounts.adyen]
provider = "adyen"
base_url = "%[6]s/v72"
api_key = "bench"
merchant_account = %[7]q
return_url = %[8]q
webhook_secrets = ["%[11]X"]
rate = %[9]d
concurrency = %[10]d
pull = false
[accounts.stripe]
provider = "stripe"
base_url = %[6]q
api_key = "sk_test_bench"
webhook_secrets = ["whsec_bench"]
rate = %[9]d
concurrency = %[10]d
pull = false
`

// deployment says how a ledger differs from an embedded one, in a new directory, that pays through Adyen.
type deployment struct {
	program string
	dir     string
	account events.AccountName
	rate    int
	cluster *cluster
	// concurrency is the account's, and memory caps the process.
	concurrency int
	memory      bytesUsed
	// segment is the number of records at which the log is archived, or zero for never.
	segment int
}

// ledger is `ledger serve` as a contender.
type ledger struct {
	// space is where the store's ids derive.
	space events.Namespace
	// unannounced counts the orders that were written straight into the archive.
	unannounced order
	contender
	deployment
	server, projector                      *process
	settings, natsURL, httpURL, consoleURL string
	client                                 *client.Client
	js                                     jetstream.JetStream
}

func (b *bench) startLedger(ctx context.Context, d deployment) (*ledger, error) {
	d.account, d.rate = cmp.Or(d.account, adyenAccount), cmp.Or(d.rate, unlimitedRate)
	addresses, err := freeAddresses(ctx, 3)
	if err == nil && d.dir == "" {
		d.dir, err = os.MkdirTemp(b.scratch, "ledger")
	}
	if err != nil {
		return nil, err
	}
	l := &ledger{
		deployment: d, settings: filepath.Join(d.dir, "bench.toml"),
		natsURL: "nats://" + addresses[0], httpURL: "http://" + addresses[1], consoleURL: "http://" + addresses[2],
	}
	l.contender = contender{
		name: "opledger", pay: l.submit, catchUp: l.awaitFollowers,
		webhookURL: l.httpURL + "/webhooks/" + string(d.account), profileURL: l.httpURL + "/debug/pprof/",
	}
	natsTable := fmt.Sprintf("listen = %q", addresses[0])
	if d.cluster != nil {
		l.natsURL = d.cluster.url
		natsTable = fmt.Sprintf("url = %q\nreplicas = %d", l.natsURL, len(d.cluster.nodes))
	}
	settings := fmt.Sprintf(settingsTemplate, namespace, natsTable, addresses[1], b.profiles != "", addresses[2],
		b.provider.url, merchantAccount, returnURL, d.rate, cmp.Or(d.concurrency, mostInFlight), webhookSecret)
	if d.segment > 0 {
		settings += fmt.Sprintf("[archive]\nurl = %q\nsegment_records = %d\n", "file://"+l.archiveDir(), d.segment)
	}
	if err := os.WriteFile(l.settings, []byte(settings), 0o600); err != nil {
		return nil, err
	}
	if err := b.serve(ctx, l); err != nil {
		return nil, err
	}
	// A store that was kept goes on from its last order.
	if _, err := l.quiet(ctx); err != nil {
		return nil, err
	}
	stored, err := l.fulfilments(ctx)
	l.orders.Store(int64(stored))
	return l, err
}

// serve starts the ledger's process, and returns once it is ready and the load is connected.
func (b *bench) serve(ctx context.Context, l *ledger) (err error) {
	command := []string{filepath.Join(b.bin, cmp.Or(l.program, "ledger")), "serve", "--config", l.settings}
	if l.memory > 0 {
		command = append([]string{"prlimit", fmt.Sprintf("--data=%d", uint64(l.memory))}, command...)
	}
	if l.server, err = b.start("ledger", command...); err != nil {
		return err
	}
	l.processes = []*process{l.server}
	if l.cluster != nil {
		l.processes = append(l.processes, l.cluster.nodes...)
	}
	if err := l.server.awaitURL(ctx, l.httpURL+"/readyz"); err != nil {
		return err
	}
	conn, err := nats.Connect(l.natsURL, nats.NoReconnect()) // It closes when its server ends.
	if err != nil {
		return err
	}
	l.client = client.New(conn)
	reached, err := l.client.Ledger(ctx)
	if err != nil {
		return err
	}
	l.space = reached.Identity().Space()
	l.js, err = jetstream.New(conn)
	return err
}

func (b *bench) startProjector(ctx context.Context, l *ledger) (err error) {
	if l.projector, err = b.start("projector", filepath.Join(b.bin, "projector"), "run", "--config", l.settings); err != nil {
		return err
	}
	l.processes = append(l.processes, l.projector)
	return l.awaitFollowers(ctx)
}

// submit repeats what the API says is safe to repeat, as a caller would, and that time counts.
func (l *ledger) submit(ctx context.Context, o order) (approval, error) {
	for {
		op, err := l.client.Submit(ctx, o.intent(l.account), submitWait)
		if err == nil && op.State != events.StatePending {
			return approval{string(op.ProviderReference), string(op.ID)}, wantSuccess(op.State)
		}
		if refusal, ok := errors.AsType[*client.Error](err); err != nil && (!ok || !refusal.Temporary()) {
			return approval{}, err
		}
		select {
		case <-l.server.exited:
			return approval{}, l.server.ended()
		case <-ctx.Done():
			return approval{}, errors.Join(err, ctx.Err())
		case <-time.After(pollEvery):
		}
	}
}

func (l *ledger) fulfilments(ctx context.Context) (order, error) {
	stream, err := l.js.Stream(ctx, "LEDGER_FULFILMENTS")
	if err != nil {
		return 0, err
	}
	return l.unannounced + order(stream.CachedInfo().State.LastSeq), nil
}

// awaitFollowers waits until every order's fulfilment is announced, and the views hold the whole log.
func (l *ledger) awaitFollowers(ctx context.Context) error {
	var announced order
	err := l.server.await(ctx, func(ctx context.Context) (err error) {
		if announced, err = l.fulfilments(ctx); err == nil && announced < l.next() {
			err = fmt.Errorf("%d of %d fulfilments are announced", announced, l.next())
		}
		return err
	})
	if err == nil && announced > l.next() {
		err = fmt.Errorf("%d fulfilments are announced for %d orders", announced, l.next())
	}
	if err != nil || l.projector == nil {
		return err
	}
	return l.projector.await(ctx, func(ctx context.Context) error {
		metrics, err := fetch(ctx, http.MethodGet, l.consoleURL+"/metrics")
		if err == nil && !strings.Contains(string(metrics), "\nledger_projection_lag_records 0\n") {
			time.Sleep(5 * pollEvery) // A scrape costs the projector time.
			err = errors.New("the views are behind")
		}
		return err
	})
}
