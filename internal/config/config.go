// Package config reads ledger.toml. docs/settings.md describes every key.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/opledger/opledger/events"
)

// Config is the whole settings file.
type Config struct {
	Namespace events.Namespace               `toml:"namespace"`
	FulfilOn  string                         `toml:"fulfil_on"`
	NATS      NATS                           `toml:"nats"`
	HTTP      HTTP                           `toml:"http"`
	API       API                            `toml:"api"`
	Log       Log                            `toml:"log"`
	Retry     Retry                          `toml:"retry"`
	Accounts  map[events.AccountName]Account `toml:"accounts"`
	Projector Projector                      `toml:"projector"`
	Audit     Audit                          `toml:"audit"`

	// unset holds the keys that name an environment variable which is not set.
	unset []unsetVariable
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
}

// HTTP is where webhooks, health checks and metrics are served.
type HTTP struct {
	Listen string `toml:"listen"`
	// Pprof serves Go's profiles under /debug/pprof/, on a loopback address only.
	Pprof bool `toml:"pprof"`
}

// API tunes the NATS API.
type API struct {
	// ActionUsers are the users whose get and refresh carry next_action, which holds a client secret.
	ActionUsers []events.Actor `toml:"action_users"`
}

// Log configures the process's own log.
type Log struct {
	Level  string `toml:"level"`
	Format string `toml:"format"`
}

// Retry times the sending and settling of operations. Zero values inherit.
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
		NATS:     NATS{Listen: "127.0.0.1:4222", DataDir: "data", Replicas: 1},
		HTTP:     HTTP{Listen: "127.0.0.1:8080"},
		API:      API{ActionUsers: []events.Actor{"service"}},
		Log:      Log{Level: "info", Format: "text"},
		Retry: Retry{
			MaxAttempts: 6, Initial: For(500 * time.Millisecond), Max: For(30 * time.Second), Timeout: For(30 * time.Second),
			Budget: For(time.Hour), FirstQuery: For(5 * time.Second), CancelAfter: For(15 * time.Minute), AbandonAfter: For(12 * time.Hour),
		},
		Projector: Projector{Database: "views.db", Listen: "127.0.0.1:8081"},
	}
}

// Load reads a settings file. An unset environment variable is an error only
// once its key is used, so that reading a history needs no provider's secret.
func Load(path string) (Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Config{}, fmt.Errorf("read the settings: %w", err)
	}
	config := Default()
	decoder := toml.NewDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	if err := decoder.DisallowUnknownFields().Decode(&config); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, explain(err))
	}
	config.expandEnvironment()
	config.anchor(filepath.Dir(path))
	return config, nil
}

// leadByte is how the library misnames a character beyond ASCII: by its first byte.
var leadByte = regexp.MustCompile(`U\+00[C-F]`)

// explain avoids the library's own rendering, which quotes lines that may hold a secret.
func explain(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: unknown key %s", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		problem := strings.TrimPrefix(bad.Error(), "toml: ")
		if _, goType, mismatch := strings.Cut(problem, " of type "); mismatch {
			problem = strings.Join(bad.Key(), ".") + " must be " + spelling(goType)
		} else if leadByte.MatchString(problem) {
			problem = "there is a special character outside quotes, such as a no-break space or a curly quote"
		}
		return fmt.Errorf("line %d: %s", line, problem)
	}
	return err
}

// spelling says how a value of a Go type is written in the file.
func spelling(goType string) string {
	switch {
	case strings.HasPrefix(goType, "[]"):
		return `a list, as in ["a", "b"]`
	case goType == "int":
		return "a whole number, without quotes"
	case strings.HasSuffix(goType, "bool"):
		return "true or false, without quotes"
	case strings.HasPrefix(goType, "map"), strings.HasPrefix(goType, "config.") && goType != "config.Duration":
		return "a table"
	default:
		return "text in quotes"
	}
}

// anchor makes paths relative to the settings file. Were they relative to the
// working directory, starting elsewhere would begin an empty ledger.
func (c *Config) anchor(dir string) {
	n := &c.NATS
	paths := []*string{&n.DataDir, &n.ConfigFile, &n.CredentialsFile, &n.CAFile, &n.CertFile, &n.KeyFile, &c.Audit.SigningKeyFile}
	if !strings.Contains(c.Projector.Database, "://") {
		paths = append(paths, &c.Projector.Database)
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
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
