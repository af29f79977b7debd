package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// checkStart holds the server, the store and the accounts to the settings. It changes none of them.
func (s *Server) checkStart(ctx context.Context) error {
	log := s.openLog()
	defer log.Close()
	store, storeErr := s.checkStore(ctx, log)
	if err := errors.Join(s.checkServer(ctx, false), storeErr, s.checkArchivePlaces()); err != nil {
		return err
	}
	if err := s.refuseOlderLedgers(ctx, store); err != nil {
		return err
	}
	return s.verifyAccounts(ctx, store)
}

// live reports whether any account can move real money.
func (s *Server) live() bool {
	for _, account := range s.accounts {
		if account.Provider.Contract().Mode == events.ModeLive {
			return true
		}
	}
	return false
}

// openSettings builds the accounts, and refuses what is unsafe before any port is open.
func (s *Server) openSettings() (err error) {
	settings := &s.options.Config
	if s.accounts, err = settings.OpenAccounts(); err != nil {
		return err
	}
	s.pinned = newPinnedAccounts(s.accounts)
	if s.live() && settings.NATS.Embedded() && settings.NATS.ConfigFile == "" {
		return errors.New(`nats.config_file: a live account needs NATS users, or any local program could refund and delete the log; ` +
			`copy nats.conf beside the settings, set its passwords, and add config_file = "nats.conf" under [nats]`)
	}
	return nil
}

// checkServer refuses, for a live account, a server on which one person could pose as another, a power cut
// forget a charge, or the ledger not do its work. Unless it is strict, a test account only gets a warning.
func (s *Server) checkServer(ctx context.Context, strict bool) error {
	found, err := streams.Inspect(ctx, s.conn, s.options.Config.NATS.Replicas)
	for _, fault := range found.Faults {
		if strict || s.live() {
			err = errors.Join(err, errors.New("nats: "+fault))
		} else {
			s.options.Logger.Warn("NATS is not fit for a live account", "fault", fault)
		}
	}
	if !s.live() {
		return err
	}
	return errors.Join(s.checkUsers(ctx), s.checkSync(found), err)
}

func (s *Server) checkUsers(ctx context.Context) error {
	const remedy = "give NATS the accounts and users of nats.conf, and sign the ledger in as its user ledger"
	var (
		open, shared bool
		err          error
	)
	if s.embedded != nil {
		open, shared = s.embedded.AdmitsAnyone(), s.embedded.AccountShared()
	} else if open = streams.AdmitsAnyone(s.conn, s.options.Config.NATS.CAFile); !open {
		shared, err = streams.AccountShared(ctx, s.conn)
	}
	if open {
		return fmt.Errorf("nats: a live account needs NATS users, and this server lets anyone in; %s", remedy)
	}
	if shared {
		return fmt.Errorf("nats: callers share the ledger's NATS account, where they could delete the log and their names cannot be trusted; %s", remedy)
	}
	return err
}

func (s *Server) checkSync(found streams.Inspection) error {
	settings := s.options.Config.NATS
	if found.Synced == streams.SyncingLate {
		return fmt.Errorf("nats: a live account needs a server that syncs before it acknowledges; give %s `sync_interval: always`", strings.Join(found.Unsynced, " and "))
	}
	if settings.Embedded() || settings.Synced {
		return nil
	}
	if found.OldVersion != "" {
		return fmt.Errorf("nats: version %s does not sync a folder after it creates a file there, so a power cut could take acknowledged records; "+
			"upgrade every node to %s or later. If its file system makes a file's name durable with the file, and it has `sync_interval: always`, "+
			"you may add synced = true under [nats] instead", found.OldVersion, streams.FolderSyncVersion)
	}
	if found.Synced == streams.SyncingAlways {
		return nil
	}
	return errors.New("nats.synced: a live account needs a server that syncs before it acknowledges, and this one will not say; " +
		"give every node `sync_interval: always`, then add synced = true under [nats]")
}

// checkStore returns the log, or nil where a test ledger may begin a new one.
func (s *Server) checkStore(ctx context.Context, log *streams.Log) (*streams.Log, error) {
	settings := &s.options.Config
	origin, err := log.Origin(ctx)
	switch {
	case err == nil:
		if err := settings.CheckIdentity(origin.Identity()); err != nil || s.archive == nil {
			return log, err
		}
		return log, checkArchiveOwner(ctx, log)
	case !errors.Is(err, streams.ErrNoStore):
		return nil, ledger.WithWayBack(events.NewEntityID(events.EntityLedger), err)
	case s.live() || settings.StoreID != "":
		return nil, fmt.Errorf("there is no store at %s, and an empty one would charge old orders again. If it should be there, check that address or mount, "+
			"and that the ledger signs in to the same NATS account as before. "+
			"For a new ledger run: ledger init. For a lost store run: ledger restore BACKUP, or with no backup: ledger init --recover ID", s.storePlace())
	default:
		return nil, s.checkNoArchive(ctx)
	}
}

func (s *Server) storePlace() string {
	if settings := s.options.Config.NATS; settings.Embedded() {
		return settings.DataDir
	}
	return s.natsURL
}
