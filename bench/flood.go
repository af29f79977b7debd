package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

const (
	// floodMemory caps the ledger's process, its embedded NATS server included.
	floodMemory bytesUsed = 256 << 20
	floodPeers            = 256
	// floodWindow is how many submissions may be unanswered. It is more than the ledger has room for.
	floodWindow      = 20_000
	floodConcurrency = 100
)

// flood sends each kind of flood to a ledger of its own, which must refuse it quickly and then serve as before.
func (b *bench) flood(ctx context.Context) error {
	// The ledger hangs up on peers, which is no reason to stop as for a closed standard output.
	signal.Reset(syscall.SIGPIPE)
	var failures error
	for _, kind := range []struct {
		name    string
		account events.AccountName
		send    func(context.Context, *ledger) (string, error)
	}{
		{"payments", adyenAccount, func(ctx context.Context, l *ledger) (string, error) { return floodPayments(ctx, l, b.intents, 0) }},
		{"large payments", adyenAccount, func(ctx context.Context, l *ledger) (string, error) {
			return floodPayments(ctx, l, b.intents/20, 48<<10)
		}},
		{"webhooks", stripeAccount, b.floodWebhooks},
		{"large replies", stripeAccount, b.floodReplies},
	} {
		l, err := b.startLedger(ctx, deployment{account: kind.account, memory: floodMemory, concurrency: floodConcurrency})
		if err != nil {
			return err
		}
		result, err := kind.send(ctx, l)
		var resumed time.Duration
		if err == nil {
			resumed, err = l.timePayment(ctx)
		}
		used, memoryErr := l.server.memory()
		if err = errors.Join(err, memoryErr); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w\n%s", kind.name, err, l.server.lastWords()))
		} else {
			b.judge(used.peak < floodMemory, "a flood of "+kind.name+" within "+floodMemory.String(),
				"%s; peak %s; the next payment took %s", result, used.peak, millis(resumed))
		}
		l.server.kill()
	}
	return failures
}

// floodPayments submits as fast as NATS takes them, each with so many bytes of provider_params.
func floodPayments(ctx context.Context, l *ledger, count, paramBytes int) (string, error) {
	conn, err := nats.Connect(l.natsURL, nats.NoReconnect())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	window := floodWindow / (1 + paramBytes>>10)
	began, sent, unanswered, inbox := time.Now(), make([]time.Duration, count), make(chan struct{}, window), conn.NewInbox()+"."
	var mu sync.Mutex
	took := map[client.Code][]time.Duration{}
	if _, err = conn.Subscribe(inbox+"*", func(reply *nats.Msg) {
		i, _ := strconv.Atoi(strings.TrimPrefix(reply.Subject, inbox))
		code := client.Code(reply.Header.Get(micro.ErrorCodeHeader))
		mu.Lock()
		took[code] = append(took[code], time.Since(began)-sent[i])
		mu.Unlock()
		<-unanswered
	}); err != nil {
		return "", err
	}
	// The last window's worth of turns sends nothing, and so waits for every answer.
	for i := range count + window {
		select {
		case unanswered <- struct{}{}:
		case <-l.server.exited:
			return "", l.server.ended()
		case <-time.After(paymentTimeout):
			return "", errors.New("submissions were never answered")
		case <-ctx.Done():
			return "", ctx.Err()
		}
		if i >= count {
			continue
		}
		intent := l.takeOrder().intent(l.account)
		if paramBytes > 0 {
			intent.ProviderParams = events.JSON(`{"additionalData":{"note":"` + strings.Repeat("x", paramBytes) + `"}}`)
		}
		data, _ := json.Marshal(intent) // An intent always encodes.
		mu.Lock()
		sent[i] = time.Since(began)
		mu.Unlock()
		if err := conn.PublishRequest("ledger.api.submit", inbox+strconv.Itoa(i), data); err != nil {
			return "", err
		}
	}
	taken, refused := took[""], took[client.ErrOverloaded]
	if len(taken) == 0 || len(refused) == 0 {
		return "", fmt.Errorf("of %d, %d were taken and %d answered overloaded", count, len(taken), len(refused))
	}
	return fmt.Sprintf("of %d, %d taken, %d unavailable and %d overloaded, those in %s at p99",
		count, len(taken), len(took[client.ErrUnavailable]), len(refused), millis(percentile(refused, 99))), nil
}

// floodWebhooks has peers post unsigned megabytes of empty items, and as many more stall, while signed webhooks come.
func (b *bench) floodWebhooks(ctx context.Context, l *ledger) (string, error) {
	ctx, stop := context.WithTimeout(ctx, b.duration)
	var peers sync.WaitGroup
	defer peers.Wait()
	defer stop()
	junk, web := []byte(`{"notificationItems":[`+strings.Repeat("{},", 340_000)+`{}]}`), keepAlive()
	for range floodPeers {
		peers.Go(func() {
			for ctx.Err() == nil {
				_ = postWebhook(ctx, web, l.httpURL+"/webhooks/adyen", junk, "") // A refusal or a closed connection is what is expected.
			}
		})
		peers.Go(func() { stall(ctx, strings.TrimPrefix(l.httpURL, "http://")) })
	}
	var accepted []time.Duration
	var sent int
	for ; ctx.Err() == nil; sent++ {
		time.Sleep(livePause)
		began, event := time.Now(), fmt.Appendf(nil, `{"id":"evt_%d","type":"customer.created"}`, sent)
		mac := hmac.New(sha256.New, []byte("whsec_bench"))
		fmt.Fprintf(mac, "%d.%s", began.Unix(), event)
		signature := fmt.Sprintf("t=%d,v1=%x", began.Unix(), mac.Sum(nil))
		if postWebhook(context.WithoutCancel(ctx), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, l.httpURL+"/webhooks/stripe", event, signature) == nil {
			accepted = append(accepted, time.Since(began))
		}
	}
	if len(accepted) == 0 {
		return "", errors.New("no signed webhook got in")
	}
	return fmt.Sprintf("%d of %d signed webhooks got in, in %s at the median", len(accepted), sent, millis(median(accepted))), nil
}

func postWebhook(ctx context.Context, web *http.Client, url string, body []byte, signature string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Stripe-Signature", signature)
	_, err = exchange(web, request)
	return err
}

// stall promises a body that never comes, and does so again whenever it is turned out.
func stall(ctx context.Context, address string) {
	for ctx.Err() == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return
		}
		unwatch := context.AfterFunc(ctx, func() { conn.Close() })
		fmt.Fprint(conn, "POST /webhooks/stripe HTTP/1.1\r\nHost: bench\r\nContent-Length: 1000\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn) // It ends when either side closes.
		unwatch()
		conn.Close()
	}
}

// floodReplies has the provider answer everything with a list of empty objects, as large as the ledger will read.
func (b *bench) floodReplies(ctx context.Context, l *ledger) (string, error) {
	if _, err := fetch(ctx, http.MethodPost, b.provider.url+"/bloat/true"); err != nil {
		return "", err
	}
	group, sending := errgroup.WithContext(ctx)
	for range floodPeers {
		intent := l.takeOrder().intent(l.account)
		group.Go(func() error {
			op, err := l.client.Submit(sending, intent, b.duration)
			if err == nil && !op.State.Open() {
				return fmt.Errorf("an unreadable reply left a payment %s", op.State)
			}
			if err == nil {
				_, err = l.client.Refresh(sending, op.ID)
			}
			if errors.Is(err, client.ErrOverloaded) {
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	served, resetErr := fetch(ctx, http.MethodPost, b.provider.url+"/bloat/false")
	return fmt.Sprintf("%s replies of 1 or 8 MB, none believed", served), errors.Join(err, resetErr)
}
