// Command bench measures opledger beside a bare PostgreSQL table and DBOS, and
// at scale. It runs on Linux. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type scenario struct {
	name string
	run  func(*bench, context.Context) error
}

var scenarios = []scenario{
	{"pools", (*bench).choosePools},
	{"throughput", (*bench).throughput},
	{"latency", (*bench).latency},
	{"webhooks", (*bench).webhooks},
	{"checks", (*bench).checks},
	{"slow", (*bench).slowProvider},
	{"stripe", (*bench).stripe},
	{"projector", (*bench).withProjector},
	{"replicas", (*bench).replicas},
	{"scale", (*bench).scale},
	{"store", (*bench).store},
	{"views", (*bench).views},
	{"backlog", (*bench).backlog},
	{"flood", (*bench).flood},
	{"outage", (*bench).outage},
}

// roles are the servers that the benchmark runs as further processes of its own binary.
var roles = map[string]func(ctx context.Context, args []string) error{
	"provider": serveProvider, "table": serveTable, "dbos": serveDBOS, "nats": serveNATS,
}

type options struct {
	scenarios                       []scenario
	rounds, callers, inFlight       int
	duration, outageFor             time.Duration
	tablePool, dbosPool             int
	sizes                           []int
	baseline, stored, served        int
	intents, accountRate            int
	bin, postgresBin, dir, profiles string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) > 0 && roles[args[0]] != nil {
		return roles[args[0]](context.Background(), args[1:])
	}
	chosen, err := parseOptions(args)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	b := &bench{options: chosen}
	defer b.close()
	if err := b.open(ctx); err != nil {
		return err
	}
	return b.runScenarios(ctx)
}

func parseOptions(args []string) (options, error) {
	binary, err := os.Executable()
	if err != nil {
		return options{}, err
	}
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	names := flags.String("scenarios", "pools,throughput,latency,webhooks,checks,slow,stripe,projector,replicas", "which to run; there are also scale, store, views, backlog, flood and outage")
	sizes := flags.String("sizes", "100000,1000000", "stored operations at which store measures; views uses the last")
	flags.IntVar(&o.rounds, "rounds", 3, "measured rounds of each contender")
	flags.DurationVar(&o.duration, "duration", 4*time.Second, "measured time of a round")
	flags.DurationVar(&o.outageFor, "outage", 10*time.Minute, "how long the providers are down in the scenario outage")
	flags.IntVar(&o.callers, "callers", 256, "concurrent callers")
	flags.IntVar(&o.inFlight, "in-flight", 2000, "concurrent callers of the slow provider")
	flags.IntVar(&o.tablePool, "table-pool", 32, "the table's connections, unless pools runs")
	flags.IntVar(&o.dbosPool, "dbos-pool", 32, "DBOS's connections, unless pools runs")
	flags.IntVar(&o.baseline, "baseline", 100_000, "payments in the small store of scale")
	flags.IntVar(&o.stored, "stored", 5_000_000, "payments in the large store of scale")
	flags.IntVar(&o.served, "served", 0, "how many of the large store's payments go through the API, if more than -baseline; the rest are written straight into the archive")
	flags.IntVar(&o.intents, "intents", 100_000, "size of the backlog, and of the flood of payments")
	flags.IntVar(&o.accountRate, "rate", 1000, "the account's rate limit while the backlog drains")
	flags.StringVar(&o.bin, "bin", filepath.Dir(binary), "`directory` of ledger and projector")
	flags.StringVar(&o.postgresBin, "postgres", "", "`directory` of initdb and postgres (default: from PATH or pg_config)")
	flags.StringVar(&o.dir, "dir", "", "`directory` in which store and views keep their ledger, and reuse it (default: a temporary one)")
	flags.StringVar(&o.profiles, "profile", "", "`directory` for the ledger's CPU, allocation and heap profiles, taken in an extra round")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if min(o.rounds, o.callers, o.inFlight, o.tablePool, o.dbosPool, o.intents, o.accountRate, o.baseline, o.stored) < 1 || min(o.duration, o.outageFor) <= 0 {
		return o, errors.New("counts and durations must be above zero")
	}
	for name := range strings.SplitSeq(*names, ",") {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == strings.TrimSpace(name) })
		if i < 0 {
			return o, fmt.Errorf("-scenarios: there is no %q", name)
		}
		o.scenarios = append(o.scenarios, scenarios[i])
	}
	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < 1 {
			return o, fmt.Errorf("-sizes: %q is not a count", text)
		}
		o.sizes = append(o.sizes, size)
	}
	slices.Sort(o.sizes)
	return o, nil
}
