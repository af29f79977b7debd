// Command projector keeps opledger's SQL views, and serves its console.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/streams"
)

func main() {
	app := &app{}
	os.Exit(app.Main(rootCommand(app)))
}

// app is the flags that every command takes.
type app struct {
	cli.App
	database string
}

func rootCommand(app *app) *cobra.Command {
	root := app.Root("projector", "SQL views, reconciliation and the support console",
		"The projector reads opledger's log into SQL views. It never writes to the log,\nand the ledger keeps taking payments while it is down.")
	root.PersistentFlags().StringVar(&app.database, "database", "", "a SQLite `file` or a postgres:// URL, instead of the settings'")
	root.AddCommand(
		runCommand(app),
		rebuildCommand(app),
		reportCommand(app),
	)
	return root
}

// settings returns the settings, with the flags applied and all that the projector needs of them present.
func (a *app) settings() (config.Config, error) {
	settings, err := a.Config()
	if err == nil {
		err = settings.NeedConnection()
	}
	if a.database != "" {
		settings.Projector.Database = a.database
	} else if err == nil {
		err = settings.Need("projector.database")
	}
	return settings, err
}

// withViews runs work on the views and the log.
func (a *app) withViews(ctx context.Context, work func(*projections.Store, *streams.Log) error) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	conn, err := a.ConnectToStore(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	log, closeLog, err := settings.OpenLog(conn)
	if err != nil {
		return err
	}
	defer closeLog()
	views, err := projections.Open(ctx, settings.Projector.Database)
	if err != nil {
		return err
	}
	return errors.Join(work(views, log), views.Close())
}
