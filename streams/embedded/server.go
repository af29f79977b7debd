// Package embedded runs a NATS server inside the process that uses it.
package embedded

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// ledgerUser is the user of a configuration file whose account holds the streams.
	ledgerUser = "ledger"
	// embeddedUser is how the process that embeds the server signs in to that account.
	embeddedUser = "ledger-embedded"
	// leastPending is twice what a backup has under way.
	leastPending = 16 << 20
)

// ErrInUse marks a data directory that another server has.
var ErrInUse = errors.New("in use by another process")

// Options configures an embedded server.
type Options struct {
	// Listen is host:port, where port 0 is any free one. It overrides ConfigFile's.
	Listen  string
	DataDir string
	// ConfigFile optionally names a nats.conf, for its users and TLS.
	ConfigFile string
	// MaxPending, unless ConfigFile sets max_pending, bounds the bytes that wait for one connection. Senders are slowed as it nears.
	MaxPending int64
	Logger     *slog.Logger
}

// Server is a NATS server inside this process that syncs before it acknowledges.
type Server struct {
	nats       *server.Server
	lock       *flock.Flock
	password   string
	account    string
	noAuthUser string
	watch      roomWatch
	closing    sync.Once
	failed     chan error
	folders    folders
	notes      *os.File
}

// Start returns once the server has recovered its streams and is listening.
func Start(options Options) (*Server, error) {
	config, err := options.config()
	if err != nil {
		return nil, err
	}
	s := &Server{account: server.DEFAULT_GLOBAL_ACCOUNT, noAuthUser: config.NoAuthUser, failed: make(chan error, 1)}
	s.watch.freeOnDisk = func() (uint64, error) { return freeBytes(options.DataDir) }
	if err := s.admitEmbedded(config); err != nil {
		return nil, err
	}
	if err := refuseMoved(options.DataDir); err != nil {
		return nil, err
	}
	if err := findMisplacedStore(options.DataDir, s.account); err != nil {
		return nil, err
	}
	if s.lock, err = lockDirectory(options.DataDir); err != nil {
		return nil, err
	}
	s.folders.root, s.folders.account = options.DataDir, s.account
	logger := cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if err := mendFiles(options.DataDir, s.account, logger); err != nil {
		return nil, errors.Join(fmt.Errorf("check the store's files: %w", err), s.lock.Close())
	}
	if s.notes, err = os.OpenFile(filepath.Join(options.DataDir, notesFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if s.nats, err = server.NewServer(config); err != nil {
		return nil, errors.Join(fmt.Errorf("configure NATS: %w", err), s.notes.Close(), s.lock.Close())
	}
	log := &serverLog{logger: logger, fatal: s.failed}
	s.nats.SetLoggerV2(log, false, false, false)
	s.nats.Start()
	if err := s.awaitReady(log.fatal); err != nil {
		s.Close()
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	return s, nil
}

func (s *Server) awaitReady(fatal <-chan error) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		select {
		case err := <-fatal:
			return err
		default:
		}
		if s.nats.ReadyForConnections(time.Millisecond) {
			return nil
		}
	}
	return errors.New("the server did not begin to listen")
}

func (o Options) config() (*server.Options, error) {
	if o.DataDir == "" {
		return nil, errors.New("the embedded NATS server needs a data directory")
	}
	// The pings are those of nats.conf.
	config := &server.Options{Host: "127.0.0.1", PingInterval: 3 * time.Second, MaxPingsOut: 2}
	if o.ConfigFile != "" {
		if err := config.ProcessConfigFile(o.ConfigFile); err != nil {
			return nil, fmt.Errorf("read %s: %w", o.ConfigFile, err)
		}
	}
	if o.Listen != "" {
		host, port, err := net.SplitHostPort(o.Listen)
		number, badPort := strconv.ParseUint(port, 10, 16)
		if err != nil || badPort != nil {
			return nil, fmt.Errorf("the NATS address %q is not host:port", o.Listen)
		}
		config.Host, config.Port = host, cmp.Or(int(number), server.RANDOM_PORT)
	}
	for _, user := range config.Users {
		// An empty variable would otherwise let anyone in under that name.
		if user.Password == "" && !config.TLSMap {
			return nil, fmt.Errorf("%s gives the user %s an empty password", o.ConfigFile, user.Username)
		}
	}
	loopback := config.Host == "localhost" || net.ParseIP(config.Host).IsLoopback()
	if !loopback && (len(config.Users) == 0 || config.NoAuthUser != "") {
		return nil, fmt.Errorf("refusing to listen on %q without authentication: use a loopback address or a nats.conf with users", config.Host)
	}
	// The server's own default is a share of what was free at its start, and stays so when room is made.
	if config.JetStreamMaxStore <= 0 {
		config.JetStreamMaxStore = math.MaxInt64 / 4
	}
	if config.MaxPending == 0 && o.MaxPending > 0 {
		config.MaxPending = max(o.MaxPending, leastPending, int64(config.MaxPayload))
	}
	config.JetStream, config.StoreDir, config.SyncAlways, config.NoSigs = true, o.DataDir, true, true
	// Nearly every message has a subject of its own, so a cache of their subscribers would only be churned.
	config.NoSublistCache = true
	return config, nil
}

// admitEmbedded lets this process, which owns the files anyway, into the ledger's
// account without that user's password, of which the file may hold only a hash.
func (s *Server) admitEmbedded(config *server.Options) error {
	if len(config.Users)+len(config.Nkeys)+len(config.TrustedOperators) == 0 && config.Username+config.Authorization == "" {
		return nil
	}
	i := slices.IndexFunc(config.Users, func(user *server.User) bool { return user.Username == ledgerUser })
	if i < 0 {
		return fmt.Errorf("%s needs a user named %q in the account that holds the streams", config.ConfigFile, ledgerUser)
	}
	account := config.Users[i].Account
	if account != nil {
		s.account = account.Name
	}
	s.password = rand.Text()
	config.Users = append(config.Users, &server.User{Username: embeddedUser, Password: s.password, Account: account})
	return nil
}

// Failed yields an error if the server cannot go on, as after a write that its disk refused.
func (s *Server) Failed() <-chan error { return s.failed }

// AdmitsAnyone reports whether a client can connect without signing in.
func (s *Server) AdmitsAnyone() bool { return s.password == "" || s.noAuthUser != "" }

// AccountShared reports whether callers must be in the ledger's own account, as it exports its API to no other.
func (s *Server) AccountShared() bool {
	account, err := s.nats.LookupAccount(s.account)
	return err != nil || !account.IsExportService("ledger.api.submit")
}

// URL returns the address at which other processes reach the server.
func (s *Server) URL() string { return s.nats.ClientURL() }

// ConnectOption connects as the ledger, without a socket.
func (s *Server) ConnectOption() nats.Option {
	return func(o *nats.Options) error {
		o.InProcessServer = s
		o.Url, o.Servers, o.Secure, o.TLSConfig = "", nil, false, nil
		if s.password != "" {
			o.User, o.Password = embeddedUser, s.password
		}
		return nil
	}
}

// Close stops the server and unlocks its directory.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
		noteStopped(s.folders.root)
		_ = s.notes.Close() // The streams have a mark of the same.
		_ = s.lock.Close()  // Nothing was written to it.
	})
}

// InProcessConn is how nats.go connects under ConnectOption.
func (s *Server) InProcessConn() (net.Conn, error) { return s.nats.InProcessConn() }

// lockDirectory holds a lock until it is closed or the process ends, however it ends.
func lockDirectory(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data directory %s is %w", dir, ErrInUse)
	}
	return lock, nil
}
