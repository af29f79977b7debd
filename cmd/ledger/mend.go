package main

import (
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/streams"
)

const mendingNeeds = "The ledger may be running or not. Where NATS has users, sign in as ledger or admin."

// mendedStore is the store on which a command mends damage.
type mendedStore struct {
	settings *config.Config
	conn     *nats.Conn
	log      *streams.Log
}

// mend opens the settings' store, even if its damage keeps the ledger and its embedded server from starting.
func mend(cmd *cobra.Command, app *cli.App, work func(mendedStore) error) (err error) {
	settings, err := app.Config()
	if err != nil {
		return err
	}
	conn, stop, err := server.OpenStopped(server.Options{Config: settings, Logger: warnings(cmd)})
	if conn != nil {
		defer func() { err = errors.Join(err, stop()) }()
		err = cli.CheckStoreToMend(cmd.Context(), &settings, conn)
	} else if err == nil {
		conn, err = app.ConnectToMend(cmd.Context())
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	log, closeLog, err := settings.OpenLog(conn)
	if err != nil {
		return err
	}
	defer closeLog()
	log.CountRecords()
	return work(mendedStore{&settings, conn, log})
}
