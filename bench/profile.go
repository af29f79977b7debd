package main

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// profile runs a round of its own, so that profiling costs no reported figure anything.
func (b *bench) profile(ctx context.Context, c *contender, load shape) error {
	if b.profiles == "" || c.profileURL == "" {
		return nil
	}
	if err := os.MkdirAll(b.profiles, 0o750); err != nil {
		return err
	}
	seconds := int(math.Ceil(load.window.Seconds()))
	load.window = time.Duration(seconds) * time.Second
	span := fmt.Sprintf("?seconds=%d", seconds)
	var group errgroup.Group
	for name, path := range map[string]string{"cpu": "profile" + span, "allocs": "allocs" + span, "heap": "heap"} {
		group.Go(func() error {
			time.Sleep(load.leadIn)
			data, err := fetch(ctx, http.MethodGet, c.profileURL+path)
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(b.profiles, b.scenario+"-"+name+".prof"), data, 0o600)
		})
	}
	group.Go(func() error {
		r, err := b.round(ctx, c, load)
		if err == nil {
			fmt.Printf("  profiled at %.0f op/s into %s-*.prof\n", r.rate, filepath.Join(b.profiles, b.scenario))
		}
		return err
	})
	return group.Wait()
}
