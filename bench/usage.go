package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
)

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// cpuTimes is the CPU time used so far.
type cpuTimes struct {
	at      time.Time
	machine time.Duration
	load    time.Duration
	// children holds each of the benchmark's processes, with its own children, by id.
	children map[int]time.Duration
}

func readCPU() (cpuTimes, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return cpuTimes{}, err
	}
	machine, err := proc.Stat()
	if err != nil {
		return cpuTimes{}, err
	}
	all, err := proc.AllProcs()
	if err != nil {
		return cpuTimes{}, err
	}
	busy := machine.CPUTotal.User + machine.CPUTotal.Nice + machine.CPUTotal.System + machine.CPUTotal.IRQ + machine.CPUTotal.SoftIRQ + machine.CPUTotal.Steal
	times := cpuTimes{at: time.Now(), machine: time.Duration(busy * float64(time.Second)), children: map[int]time.Duration{}}
	byParent := map[int]time.Duration{}
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil {
			continue // It has just ended.
		}
		own := time.Duration(stat.UTime+stat.STime) * tick
		withEnded := own + time.Duration(stat.CUTime+stat.CSTime)*tick
		byParent[stat.PPID] += withEnded
		switch os.Getpid() {
		case stat.PID:
			times.load = own
		case stat.PPID:
			times.children[stat.PID] = withEnded
		}
	}
	for pid := range times.children {
		times.children[pid] += byParent[pid]
	}
	return times, nil
}

func (t cpuTimes) of(processes ...*process) (sum time.Duration) {
	for _, p := range processes {
		sum += t.children[p.cmd.Process.Pid]
	}
	return sum
}

func (t cpuTimes) ofAllChildren() (sum time.Duration) {
	for _, used := range t.children {
		sum += used
	}
	return sum
}

type bytesUsed uint64

const gibibyte bytesUsed = 1 << 30

func (b bytesUsed) String() string { return fmt.Sprintf("%d MiB", b>>20) }

type memory struct{ resident, peak bytesUsed }

func (p *process) memory() (memory, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return memory{}, err
	}
	status, err := proc.NewStatus()
	return memory{bytesUsed(status.VmRSS), bytesUsed(status.VmHWM)}, err
}

func diskUsed(dir string) (sum bytesUsed) {
	// A file that vanishes meanwhile uses no disk.
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil && info.Mode().IsRegular() {
			sum += bytesUsed(info.Size())
		}
		return nil
	})
	return sum
}
