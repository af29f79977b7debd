// Command ledger runs opledger, and calls its API from a terminal.
package main

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/cli"
)

func main() {
	app := &cli.App{}
	os.Exit(app.Main(rootCommand(app)))
}

func rootCommand(app *cli.App) *cobra.Command {
	root := app.Root("ledger", "An event-sourced ledger of payment operations",
		"opledger gives each payment operation one key, retries it by the provider's own contract,\n"+
			"says unknown when it does not know, and records every step.\n\nStart with: ledger demo")
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, command := range commands {
			command.GroupID = id
			root.AddCommand(command)
		}
	}
	group("run", "Run it:",
		demoCommand(app),
		devCommand(app),
		initCommand(app),
		checkCommand(app),
		serveCommand(app),
		sandboxCommand(app),
		drillCommand(app),
	)
	group("payments", "Payments:",
		submitCommand(app),
		getCommand(app),
		orderCommand(app),
		historyCommand(app),
		refreshCommand(app),
	)
	group("operate", "For operators:",
		statusCommand(app),
		listCommand(app),
		resendCommand(app),
		resolveCommand(app),
		adoptCommand(app),
		withdrawAdoptionCommand(app),
		importCommand(app),
		explainCommand(app),
		pauseCommand(app),
		resumeCommand(app),
		repinCommand(app),
		archiveCommand(app),
		backupCommand(app),
		restoreCommand(app),
		recoveryCommand(app),
		reinstateCommand(app),
		writeOffCommand(app),
		salvageCommand(app),
		replicateCommand(app),
	)
	group("audit", "For auditors:",
		exportCommand(app),
		verifyCommand(app),
		noticesCommand(app),
	)
	return root
}

// ask makes one request of a running ledger, and prints the reply.
func ask[Reply any](cmd *cobra.Command, app *cli.App, show func(io.Writer, Reply) error, request func(context.Context, *client.Client) (Reply, error)) error {
	conn, err := app.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer conn.Close()
	reply, err := request(cmd.Context(), client.New(conn))
	if err != nil {
		return err
	}
	if app.JSON {
		return cli.PrintJSON(cmd.OutOrStdout(), reply)
	}
	return show(cmd.OutOrStdout(), reply)
}
