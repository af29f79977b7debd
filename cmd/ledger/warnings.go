package main

import (
	"log/slog"

	"github.com/spf13/cobra"
)

// warnings is the logger of a short command that runs the embedded server.
func warnings(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}
