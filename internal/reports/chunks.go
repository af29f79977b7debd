package reports

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/opledger/opledger/events"
)

// linesInMemory is about how many lines are grouped at a time. More wait in temporary files.
const linesInMemory = 50_000

// lineSource visits lines until visit fails.
type lineSource func(visit func(events.ReportLine) error) error

// eachChunk reads all the lines, of which there are count, and then visits them in chunks that keep
// each payment's together. So no order decides on a charge whose undoing stands further down the file.
func eachChunk(source lineSource, count int, visit func([]events.ReportLine) error) error {
	if count <= linesInMemory {
		return chunkAll(source, visit)
	}
	parts := make([]*part, count/linesInMemory+1)
	for i := range parts {
		file, err := os.CreateTemp("", "opledger-lines-")
		if err != nil {
			return err
		}
		defer func() { _, _ = file.Close(), os.Remove(file.Name()) }() // Nothing rests on it any more.
		parts[i] = &part{file: file, buffer: bufio.NewWriter(file)}
		parts[i].encoder = gob.NewEncoder(parts[i].buffer)
	}
	err := source(func(line events.ReportLine) error {
		sum := crc32.ChecksumIEEE([]byte(cmp.Or(paymentKey(line), string(line.ID))))
		return parts[int(sum%uint32(len(parts)))].encoder.Encode(line)
	})
	for _, p := range parts {
		if err == nil {
			err = chunkAll(p.lines, visit)
		}
	}
	return err
}

// part holds all the lines of some payments.
type part struct {
	file    *os.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

func (p *part) lines(visit func(events.ReportLine) error) error {
	if err := p.buffer.Flush(); err != nil {
		return err
	}
	if _, err := p.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for decoder := gob.NewDecoder(p.file); ; {
		var line events.ReportLine
		err := decoder.Decode(&line)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(line)
		}
		if err != nil {
			return err
		}
	}
}

func chunkAll(source lineSource, visit func([]events.ReportLine) error) error {
	var all, chunk []events.ReportLine
	if err := source(func(line events.ReportLine) error { all = append(all, line); return nil }); err != nil {
		return err
	}
	for _, group := range byPayment(all) {
		if len(group) > chunkLines {
			// It cannot be weighed at once, so what speaks against its money goes first.
			slices.SortStableFunc(group, func(a, b events.ReportLine) int { return cmp.Compare(favours(a), favours(b)) })
		}
		for lines := range slices.Chunk(group, chunkLines) {
			if len(chunk)+len(lines) > chunkLines {
				if err := visit(chunk); err != nil {
					return err
				}
				chunk = nil
			}
			chunk = append(chunk, lines...)
		}
	}
	if len(chunk) == 0 {
		return nil
	}
	return visit(chunk)
}

// favours is 1 for a line on which an order could be fulfilled, and otherwise 0.
func favours(line events.ReportLine) int {
	if line.Type == events.LineCharge || line.Type == events.LineCapture || line.Type == events.LineHold {
		return 1
	}
	return 0
}

func paymentKey(line events.ReportLine) string {
	return cmp.Or(string(line.Payment), string(line.Operation))
}

// byPayment groups lines, in order of each group's first. A line that names no payment is a group of its own.
func byPayment(lines []events.ReportLine) [][]events.ReportLine {
	var groups [][]events.ReportLine
	positions := map[string]int{}
	for _, line := range lines {
		key := paymentKey(line)
		if _, seen := positions[key]; !seen || key == "" {
			positions[key], groups = len(groups), append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], line)
	}
	return groups
}
