package server

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
)

func (s *Server) openArchive() (err error) {
	if s.archive, err = s.options.Config.OpenArchive(); s.archive != nil {
		s.onStop(func(context.Context) error { s.archive.Close(); return nil })
	}
	return err
}

// openLog returns the log in both its homes. The caller closes it.
func (s *Server) openLog() *streams.Log {
	log := streams.Open(s.conn)
	log.UseArchive(s.archive)
	if clock := s.options.Clock; clock != nil {
		log.UseClock(clock.Now)
	}
	return log
}

// checkArchivePlaces finds what would otherwise show only after a roll, which cannot be taken back.
func (s *Server) checkArchivePlaces() error {
	if s.archive == nil {
		return nil
	}
	if dir, local := s.archive.Files().(archive.Directory); local && s.live() && fleeting(string(dir)) {
		return fmt.Errorf("archive.url: %s is in memory or in a container's own layer, and would hold the only copy of old records; mount a volume there", dir)
	}
	if err := s.archive.TryIndex(); err != nil {
		return fmt.Errorf("archive.index_dir: name a local directory that the ledger may write to: %w", err)
	}
	return nil
}

// checkNoArchive keeps a new store from beginning beside another's records: that store is lost, or is somewhere else.
func (s *Server) checkNoArchive(ctx context.Context) error {
	if s.archive == nil {
		return nil
	}
	segments, err := s.archive.List(ctx)
	if err != nil {
		return fmt.Errorf("archive.url: %w", err)
	}
	if len(segments) == 0 {
		return nil
	}
	return fmt.Errorf("archive.url: %s holds %d records of a store that is not at %s, and a new store would charge those orders again. "+
		"Check that address or mount, or run: ledger restore BACKUP. A new store needs an empty archive of its own, "+
		"and so does one that replaces a lost store with --recover; keep this one",
		s.options.Config.Archive.URL, segments[len(segments)-1].Last, s.storePlace())
}

// checkArchiveOwner keeps a store from writing among another's records.
func checkArchiveOwner(ctx context.Context, store *streams.Log) error {
	if err := store.CheckArchiveOwner(ctx); err != nil {
		return fmt.Errorf("archive.url: %w", err)
	}
	return nil
}

// checkArchive says what a store's archive holds. It reads every segment's manifest, and all of the newest.
func (s *Server) checkArchive(ctx context.Context, store *streams.Log) (string, error) {
	if store == nil {
		return "nothing is archived yet", nil
	}
	status, err := store.Segments(ctx)
	if err == nil && s.archive != nil {
		err = store.MayRoll(ctx)
	}
	switch {
	case err != nil:
		return "", err
	case s.archive == nil && status.Current > 1:
		return "", streams.ErrNoArchive
	case s.archive == nil:
		return fmt.Sprintf("none in the settings, so JetStream holds all %d records", status.Live), nil
	case status.Archived.Last == 0:
		_, err := s.archive.List(ctx)
		return "nothing is archived yet", err
	}
	if _, err := s.archive.Segments(ctx, status.Archived); err != nil {
		return "", err
	}
	if err := s.archive.Verify(ctx, status.Archived); err != nil {
		return "", err
	}
	totals, err := s.archive.Totals(ctx, status.Archived)
	return fmt.Sprintf("%d records in %d segments, %s", totals.Records, totals.Segments, humanize.IBytes(uint64(totals.Bytes))), err
}
