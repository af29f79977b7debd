package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"syscall"
	"time"
)

// self is this binary, even if its file has been replaced since it started.
const self = "/proc/self/exe"

// tally is the provider's count of charges, by customer.
type tally map[string]int

// check passes if the orders from first up to, but not including, end were each charged once, and no others.
func (t tally) check(first, end order) error {
	for o := first; o < end; o++ {
		if charges := t[o.customer()]; charges != 1 {
			return fmt.Errorf("the provider charged %s %d times", o.id(), charges)
		}
	}
	if len(t) != int(end-first) {
		return fmt.Errorf("the provider charged %d customers for %d orders", len(t), end-first)
	}
	return nil
}

// remoteProvider is the provider's process, as the load sees it.
type remoteProvider struct {
	process *process
	url     string
}

func (b *bench) startProvider(ctx context.Context) error {
	addresses, err := freeAddresses(ctx, 1)
	if err != nil {
		return err
	}
	b.provider.url = "http://" + addresses[0]
	if b.provider.process, err = b.launch("provider", syscall.SIGTERM, nil, self, "provider", addresses[0]); err != nil {
		return err
	}
	return b.provider.process.awaitURL(ctx, b.provider.url+"/charged")
}

func (p remoteProvider) reset(ctx context.Context) error {
	if _, err := fetch(ctx, http.MethodPost, p.url+"/tally"); err != nil {
		return err
	}
	return p.setDelay(ctx, 0)
}

func (p remoteProvider) setDelay(ctx context.Context, delay time.Duration) error {
	_, err := fetch(ctx, http.MethodPost, p.url+"/delay/"+delay.String())
	return err
}

// charged counts the customers charged since the last check.
func (p remoteProvider) charged(ctx context.Context) (int, error) {
	body, err := fetch(ctx, http.MethodGet, p.url+"/charged")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(body))
}

// check holds the charges since the last check against a range of orders.
func (p remoteProvider) check(ctx context.Context, first, end order) error {
	body, err := fetch(ctx, http.MethodPost, p.url+"/tally")
	if err != nil {
		return err
	}
	var charges tally
	if err := json.Unmarshal(body, &charges); err != nil {
		return err
	}
	return charges.check(first, end)
}
