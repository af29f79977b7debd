package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// bench is one run: what its scenarios share, and what they found.
type bench struct {
	options
	scratch string
	// scenario names the one that is running.
	scenario string
	started  []*process
	provider remoteProvider
	postgres *postgres
	// writeRate is the throughput of the kept store, once it is measured.
	writeRate float64
	// findings and then ratios end the output.
	findings, ratios []string
}

func (b *bench) open(ctx context.Context) (err error) {
	// The load's own garbage collection would take CPU from every contender.
	debug.SetGCPercent(400)
	if b.scratch, err = os.MkdirTemp("", "opledger-bench-"); err != nil {
		return err
	}
	// PostgreSQL may run as another user.
	if err := os.Chmod(b.scratch, 0o711); err != nil {
		return err
	}
	if b.dir == "" {
		b.dir = filepath.Join(b.scratch, "store")
	}
	if err := os.MkdirAll(b.dir, 0o750); err != nil {
		return err
	}
	if err := errors.Join(needDisk(b.scratch), needDisk(b.dir), describeMachine(b.scratch)); err != nil {
		return err
	}
	return b.startProvider(ctx)
}

func (b *bench) close() {
	b.stopScenario()
	if b.postgres != nil {
		b.postgres.process.stop()
	}
	if b.provider.process != nil {
		b.provider.process.stop()
	}
	_ = os.RemoveAll(b.scratch) // What is left is in the temporary directory.
}

// runScenarios goes on after a failure, so that one does not cost the others' figures.
func (b *bench) runScenarios(ctx context.Context) error {
	var failures error
	for _, s := range b.scenarios {
		b.scenario = s.name
		fmt.Printf("\n== %s\n", s.name)
		err := b.provider.reset(ctx)
		if err == nil {
			err = s.run(b, ctx)
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil {
			b.note("%s FAILED: %v", s.name, err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
			for _, p := range b.started {
				fmt.Print(p.lastWords())
			}
		}
		b.stopScenario()
	}
	fmt.Printf("\n== summary\n%s\n", strings.Join(append(b.findings, b.ratios...), "\n"))
	return failures
}

// note prints a finding now, and again in the summary.
func (b *bench) note(format string, args ...any) {
	b.findings = append(b.findings, fmt.Sprintf(format, args...))
	fmt.Println(b.findings[len(b.findings)-1])
}

func (b *bench) judge(met bool, target, format string, args ...any) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	b.note("target %s: %s: %s", target, fmt.Sprintf(format, args...), verdict)
}

func needDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return err
	}
	if stat.Type == unix.TMPFS_MAGIC {
		return fmt.Errorf("%s is in memory, where a sync costs nothing: point TMPDIR and -dir at a disk", dir)
	}
	return nil
}

func describeMachine(dir string) error {
	file, err := os.CreateTemp(dir, "sync")
	if err != nil {
		return err
	}
	defer file.Close()
	var syncs []time.Duration
	for range 51 {
		began := time.Now()
		if _, err := file.Write(make([]byte, 1024)); err != nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
		syncs = append(syncs, time.Since(began))
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return err
	}
	fmt.Printf("%d cores of %s, %s, append and fsync %s\n", runtime.NumCPU(), cpus[0].ModelName, runtime.Version(), millis(median(syncs)))
	return nil
}
