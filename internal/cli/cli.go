// Package cli holds what the commands share: flags, settings, connecting and printing.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/config"
)

const defaultConfig = "ledger.toml"

// version is set by the linker in a release.
var version string

// App is the flags that every command takes.
type App struct {
	JSON bool

	configPath, url, user, credentials string
	connectWait                        time.Duration
	// noSettings means that Config found no file.
	noSettings bool
}

// Root returns a program's top command.
func (a *App) Root(name, short, long string) *cobra.Command {
	root := &cobra.Command{Use: name, Short: short, Long: long, Version: Version(), SilenceUsage: true, SilenceErrors: true}
	flags := root.PersistentFlags()
	flags.StringVar(&a.configPath, "config", "", "the settings `file` (default "+defaultConfig+", if there is one)")
	flags.BoolVar(&a.JSON, "json", false, "print JSON")
	flags.StringVar(&a.url, "nats", "", "the NATS `url`, instead of the settings' (with no settings file, default $NATS_URL)")
	flags.StringVar(&a.user, "user", "", "the NATS user, whose password is in $NATS_PASSWORD (default $NATS_USER, then the settings')")
	flags.StringVar(&a.credentials, "creds", "", "a NATS credentials `file`, instead of the settings'")
	flags.DurationVar(&a.connectWait, "connect-wait", 0, "how long to wait for a ledger that is not up yet")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	return root
}

// Main runs a program and returns its exit code. The first SIGINT or SIGTERM
// ends the command's context, and a second ends the process.
func (a *App) Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && a.JSON {
		_ = PrintJSON(root.OutOrStdout(), map[string]*client.Error{"error": refusal}) // The error is also printed below.
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), err)
	return 1
}

// Version returns the release, or else what the Go toolchain knows of the build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// Config returns the settings, with the flags applied. Without a file they are the defaults.
func (a *App) Config() (config.Config, error) {
	settings, err := config.Load(cmp.Or(a.configPath, defaultConfig))
	if errors.Is(err, fs.ErrNotExist) && a.configPath == "" {
		settings, err, a.noSettings = config.Default(), nil, true
		settings.NATS.URL = os.Getenv("NATS_URL")
	}
	if user := cmp.Or(a.user, os.Getenv("NATS_USER")); user != "" || a.credentials != "" {
		settings.SignInAs(user, os.Getenv("NATS_PASSWORD"), a.credentials)
	}
	settings.NATS.URL = cmp.Or(a.url, settings.NATS.URL)
	return settings, err
}

// RequiredConfig is Config for a command that cannot work on defaults.
func (a *App) RequiredConfig() (config.Config, error) {
	a.configPath = cmp.Or(a.configPath, defaultConfig)
	return a.Config()
}

// Logger returns the logger of a long-running command.
func (a *App) Logger(settings config.Log, w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(settings.Level)); err != nil {
		return nil, errors.New("log.level: must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch format := strings.ToLower(settings.Format); {
	case a.JSON || format == "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	case format == "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	default:
		return nil, errors.New("log.format: must be text or json")
	}
}

// PrintJSON prints a value, indented.
func PrintJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
