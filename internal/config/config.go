// Package config reads ledger.toml. docs/settings.md describes every key.
package config

import (
	"cmp"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
)

// Config is the whole settings file.
type Config struct {
	Namespace events.Namespace `toml:"namespace"`
	StoreID   string           `toml:"store_id"`
	FulfilOn  string           `toml:"fulfil_on"`
	// KeepPersonalData is zero if personal data is kept for ever.
	KeepPersonalData Duration                       `toml:"keep_personal_data"`
	NATS             NATS                           `toml:"nats"`
	Archive          Archive                        `toml:"archive"`
	HTTP             HTTP                           `toml:"http"`
	API              API                            `toml:"api"`
	Log              Log                            `toml:"log"`
	Retry            Retry                          `toml:"retry"`
	Accounts         map[events.AccountName]Account `toml:"accounts"`
	Subscribers      map[string]Subscriber          `toml:"subscribers"`
	Projector        Projector                      `toml:"projector"`
	Audit            Audit                          `toml:"audit"`

	unresolved []unresolved
}

// NATS is the embedded server or, with URL, an external one.
type NATS struct {
	Listen     string `toml:"listen"`
	DataDir    string `toml:"data_dir"`
	ConfigFile string `toml:"config_file"`

	URL             string `toml:"url"`
	Replicas        int    `toml:"replicas"`
	User            string `toml:"user"`
	Password        string `toml:"password"`
	CredentialsFile string `toml:"credentials_file"`
	CAFile          string `toml:"ca_file"`
	CertFile        string `toml:"cert_file"`
	KeyFile         string `toml:"key_file"`
	// Synced vouches for an external server that cannot be asked whether it syncs before it acknowledges, or that leaves its folders to the file system.
	Synced bool `toml:"synced"`
}

// HTTP is where webhooks, health checks and metrics are served.
type HTTP struct {
	Listen string `toml:"listen"`
	// Pprof serves Go's profiles under /debug/pprof/, on a loopback address only.
	Pprof bool `toml:"pprof"`
}

// API configures the verbs.
type API struct {
	// Listen is where they are served over HTTP. Without it they are served over NATS alone.
	Listen   string `toml:"listen"`
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
	// ActionUsers are the users whose get and refresh carry next_action, which holds a client secret.
	ActionUsers []events.Actor `toml:"action_users"`
}

// Log configures the process's own log.
type Log struct {
	Level  string `toml:"level"`
	Format string `toml:"format"`
}

// Retry times the sending, querying and closing of operations. Zero values inherit. MaxAttempts and Budget have no default.
type Retry struct {
	MaxAttempts  int      `toml:"max_attempts"`
	Initial      Duration `toml:"initial"`
	Max          Duration `toml:"max"`
	Timeout      Duration `toml:"timeout"`
	Budget       Duration `toml:"budget"`
	FirstQuery   Duration `toml:"first_query"`
	CancelAfter  Duration `toml:"cancel_after"`
	AbandonAfter Duration `toml:"abandon_after"`
}

// Projector configures the projector command.
type Projector struct {
	Database string `toml:"database"`
	Listen   string `toml:"listen"`
}

// Audit configures exports.
type Audit struct {
	SigningKeyFile string `toml:"signing_key_file"`
}

// Default returns the settings that apply where the file is silent.
func Default() Config {
	return Config{
		FulfilOn: fulfilOnCapture,
		NATS:     NATS{Listen: "127.0.0.1:4222", DataDir: "data"},
		HTTP:     HTTP{Listen: "127.0.0.1:8080"},
		API:      API{ActionUsers: []events.Actor{"service"}},
		Log:      Log{Level: "info", Format: "text"},
		Retry: Retry{
			Initial: For(500 * time.Millisecond), Max: For(30 * time.Second), Timeout: For(30 * time.Second),
			FirstQuery: For(5 * time.Second), CancelAfter: For(15 * time.Minute), AbandonAfter: For(12 * time.Hour),
		},
		Projector: Projector{Database: "views.db", Listen: "127.0.0.1:8081"},
	}
}

// anchor makes every path relative to the settings file.
func (c *Config) anchor(dir string) {
	n := &c.NATS
	paths := []*string{&n.DataDir, &n.ConfigFile, &n.CredentialsFile, &n.CAFile, &n.CertFile, &n.KeyFile, &c.API.CertFile, &c.API.KeyFile, &c.Audit.SigningKeyFile, &c.Archive.IndexDir}
	if !strings.Contains(c.Projector.Database, "://") {
		paths = append(paths, &c.Projector.Database)
	}
	for _, path := range paths {
		*path = anchored(dir, *path)
	}
}

// or fills in zero values.
func (r Retry) or(other Retry) Retry {
	return Retry{
		MaxAttempts: cmp.Or(r.MaxAttempts, other.MaxAttempts),
		Initial:     cmp.Or(r.Initial, other.Initial), Max: cmp.Or(r.Max, other.Max),
		Timeout: cmp.Or(r.Timeout, other.Timeout), Budget: cmp.Or(r.Budget, other.Budget),
		FirstQuery:  cmp.Or(r.FirstQuery, other.FirstQuery),
		CancelAfter: cmp.Or(r.CancelAfter, other.CancelAfter), AbandonAfter: cmp.Or(r.AbandonAfter, other.AbandonAfter),
	}
}
