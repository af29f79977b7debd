package server

import (
	"context"
	"encoding/json"

	"github.com/opledger/opledger/streams/embedded"
)

// moveIn keeps a live store that was restored or copied from also serving where it was before.
func (s *Server) moveIn(ctx context.Context) error {
	if !s.live() {
		return nil
	}
	note, err := s.log.Home(ctx)
	if err != nil {
		return err
	}
	var home, former embedded.Home
	_ = json.Unmarshal(note, &former) // A store without a note has never been live.
	var unnoted error
	if s.embedded != nil {
		home, unnoted = embedded.HomeAt(s.options.Config.NATS.DataDir)
	}
	if home == former {
		return nil
	}
	if err := home.TakeOver(former, s.storePlace()); err != nil {
		return err
	}
	if unnoted == nil {
		note, _ = json.Marshal(home) // Strings always encode.
		unnoted = s.log.SetHome(ctx, note)
	}
	// A full disk must not keep the ledger from starting. The next start tries again.
	if unnoted != nil {
		s.options.Logger.Warn("the store's place was not recorded", "error", unnoted)
	}
	return nil
}
