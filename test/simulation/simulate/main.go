// Command simulate runs the deterministic simulator; see docs/simulation.md.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/opledger/opledger/test/simulation"
)

// progressEvery is in runs: about ten seconds.
const progressEvery = 200

func main() {
	seed := flag.Uint64("seed", 1, "the first run's seed; the others count on from it")
	operations := flag.Int("operations", 1_000_000, "stop after the run that reaches this many")
	keepGoing := flag.Bool("keep-going", false, "print one line for each failure and go on")
	flag.Parse()

	// A run leaves nothing behind, so at its default pace the collector would never rest.
	debug.SetGCPercent(800)

	began, failures := time.Now(), 0
	var total simulation.Tally
	var missed *simulation.Failure
	simulation.Campaign(*seed, runtime.GOMAXPROCS(0), func(result simulation.Result) bool {
		if total.Add(result.Tally); total.Runs%progressEvery == 0 {
			fmt.Fprintf(os.Stderr, "%d operations, %s\n", total.Operations, time.Since(began).Round(time.Second))
		}
		missed = cmp.Or(missed, result.Missed)
		if f := result.Missed; f != nil && *keepGoing {
			fmt.Printf("seed %d, %s needed help: %s\n", f.Seed, f.Order, f.Detail)
		}
		if f := result.Failure; f != nil {
			if failures++; !*keepGoing {
				fmt.Println(f.Explain())
				return false
			}
			fmt.Printf("seed %d, %s: %s: %.200s\n", f.Seed, f.Order, f.Check, f.Detail)
		}
		return total.Operations < *operations
	})
	fmt.Printf("%s\n%d failed runs, %s\n", &total, failures, time.Since(began).Round(100*time.Millisecond))
	if err := total.Unaided.Err(); err != nil && failures == 0 {
		fmt.Printf("%s\n%s\n", missed.Explain(), err)
		os.Exit(1)
	}
	if failures > 0 {
		os.Exit(1)
	}
}
