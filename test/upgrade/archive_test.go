package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/opledger/opledger/test/ledgertest"
)

func TestTheFirstReleasesStoreIsArchivedAndThatReleaseCannotWriteToIt(t *testing.T) {
	t.Parallel()
	old, current := releases(t)
	s := newShop(t)
	const store = `listen = "127.0.0.1:0", data_dir = "data"`
	s.configure(store, "before")
	s.serve(old)
	atRest, open := s.trade()
	old.must(t, s.dir, "export", "--out", "before", "--nats", s.ledger.natsURL)
	s.ledger.stop(t)
	s.providers.ClearFaults()

	path := filepath.Join(s.dir, "ledger.toml")
	settings, err := os.ReadFile(path)
	s.NoError(err)
	s.NoError(os.WriteFile(filepath.Join(s.dir, "first.toml"), settings, 0o600))
	s.NoError(os.WriteFile(path, fmt.Appendf(settings, "[archive]\nurl = %q\n", "file://"+filepath.Join(s.dir, "archive")), 0o600))
	// After the second roll its stream is gone, which it must not take for a new store.
	for range 2 {
		s.serve(current)
		current.must(t, s.dir, "archive", "--nats", s.ledger.natsURL)
		s.ledger.stop(t)
		output, err := old.run(t, s.dir, "serve", "--config", "first.toml")
		s.Error(err)
		s.Contains(output, "set up the streams")
	}

	s.serve(current)
	s.assertKept(atRest)
	s.finish(open)
	sent := s.sent()
	s.Equal(atRest[0].ID, s.submit(ledgertest.Payment(atRest[0].Account, atRest[0].OrderID), 0).ID, "a repeat meets its operation")
	s.Equal(sent, s.sent())
	s.project(current, s.allViews()[0], slices.Concat(atRest, open))
	current.must(t, s.dir, "export", "--out", "after", "--nats", s.ledger.natsURL)
	current.must(t, s.dir, "verify", "after", "--extends", "before/manifest.json")
}
