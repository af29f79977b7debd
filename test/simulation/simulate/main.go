// Command simulate runs the deterministic simulator; see docs/simulation.md.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/test/simulation"
)

// progressEvery is in runs: about ten seconds.
const progressEvery = 200

const ballastBytes = 64 << 20

func main() {
	seed := flag.Uint64("seed", 1, "the first run's seed; the others count on from it")
	stride := flag.Uint64("stride", 1, "the step from one seed to the next: -seed 2 -stride 4 plays only runs that lose records")
	operations := flag.Int("operations", 1_000_000, "stop after the run that reaches this many")
	keepGoing := flag.Bool("keep-going", false, "print one line for each failure and go on")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	order := flag.String("order", "", "only print the timeline of the order with this `id` in the first run")
	flag.Parse()
	if *order != "" {
		fmt.Println(simulation.Timeline(*seed, events.OrderID(*order)))
		return
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			log.Fatal(err)
		}
	}

	// A run leaves nothing behind, so at its default pace the collector would never rest.
	// The ballast is never touched. It keeps the runtime from handing memory back between runs.
	debug.SetGCPercent(300)
	ballast := make([]byte, ballastBytes)

	began, failures := time.Now(), 0
	var total simulation.Tally
	var missed *simulation.Failure
	simulation.Campaign(*seed, *stride, runtime.GOMAXPROCS(0), func(result simulation.Result) bool {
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
	runtime.KeepAlive(ballast)
	pprof.StopCPUProfile()
	fmt.Printf("%s\n%d failed runs, %s\n", &total, failures, time.Since(began).Round(100*time.Millisecond))
	if err := total.Unaided.Err(); err != nil && failures == 0 {
		fmt.Printf("%s\n%s\n", missed.Explain(), err)
		os.Exit(1)
	}
	if failures > 0 {
		os.Exit(1)
	}
}
