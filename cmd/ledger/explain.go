package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/reports"
)

func explainCommand(app *cli.App) *cobra.Command {
	show := func(w io.Writer, explanation reports.Explanation) error {
		what := string(explanation.ID)
		if explanation.Count > 1 {
			what = fmt.Sprintf("%d breaks", explanation.Count)
		}
		_, err := fmt.Fprintf(w, "The explanation of %s is recorded under the name %s.\n", what, explanation.Actor)
		return err
	}
	var reason, file string
	cmd := &cobra.Command{
		Use:   "explain BREAK...",
		Short: "Close reconciliation breaks with an explanation",
		Long: "Closes the breaks whose ids projector report shows. It changes no operation, and moves no money.\n" +
			"If any id is mistyped, none is closed. A break that is explained already keeps both explanations.",
		Example: `  ledger explain BREAK --reason "a test charge made in the dashboard"` + "\n" +
			`  projector report --format csv | grep theirs_only,open | ledger explain --file - --reason "charged by the old shop"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ids, err := breakIDs(args, file, cmd.InOrStdin())
			if err != nil {
				return err
			}
			return ask(cmd, app, show, func(ctx context.Context, c *client.Client) (reply reports.Explanation, err error) {
				progress, done := cli.Progress(cmd.ErrOrStderr(), "explaining"), 0
				for some := range slices.Chunk(ids, reports.MaxExplained) {
					if err := c.Call(ctx, "explain", map[string]any{"ids": some, "reason": reason}, &reply); err != nil {
						return reply, err
					}
					done += len(some)
					progress(int64(done), int64(len(ids)))
				}
				reply.ID, reply.Count = ids[0], len(ids)
				return reply, nil
			})
		},
	}
	reasonFlag(cmd, &reason)
	cmd.Flags().StringVar(&file, "file", "", "close every break whose id stands in this `file`, such as rows of the report; - is standard input")
	return cmd
}

// maxBreakFile holds the report's rows of half a million breaks.
const maxBreakFile = 128 << 20

var breakInText = regexp.MustCompile(`\bbreak_\w{2}_\w+`)

// breakIDs returns each id once, and fails unless all are breaks' ids.
func breakIDs(names []string, path string, stdin io.Reader) (ids []events.BreakID, err error) {
	if path != "" {
		text, err := readText(path, stdin)
		if err != nil {
			return nil, err
		}
		names = append(names, breakInText.FindAllString(text, -1)...)
	}
	seen := map[string]bool{}
	for _, name := range names {
		if err := reports.CheckBreakID(events.BreakID(name)); err != nil {
			return nil, err
		}
		if !seen[name] {
			seen[name], ids = true, append(ids, events.BreakID(name))
		}
	}
	if len(ids) == 0 {
		return nil, errors.New("no break was named: give ids, or --file with a file that has some")
	}
	return ids, nil
}

func readText(path string, from io.Reader) (string, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		from = file
	}
	text, err := io.ReadAll(io.LimitReader(cli.Text(from), maxBreakFile+1))
	if len(text) > maxBreakFile {
		err = fmt.Errorf("%s is larger than %d MiB: split it", path, maxBreakFile>>20)
	}
	return string(text), err
}
