package audit

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// A batch of lines ends at whichever of these comes first.
const (
	batchLines = 256
	batchBytes = 1 << 20
)

// scanner reads an export's lines. It digests them as they were written, so
// CRLF and blank lines make no difference.
type scanner struct {
	file     logText
	progress Progress
	// earlier is the line at which earlierDigest is taken.
	earlier       streams.Sequence
	earlierDigest events.Hash
	// instead has other bytes to digest for some lines, each with its line break.
	instead map[streams.Sequence][]byte

	digest hash.Hash
	lines  streams.Sequence
	// start and end are the offsets of the latest line and of the next.
	start, end int64
}

// each decodes on one processor while it visits on another.
func (s *scanner) each(ctx context.Context, visit func(entry) error) error {
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan []entry, 2)
	group.Go(func() error {
		defer close(batches)
		return s.run(ctx, batches)
	})
	group.Go(func() error {
		for batch := range batches {
			for _, e := range batch {
				if err := visit(e); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return group.Wait()
}

func (s *scanner) run(ctx context.Context, batches chan<- []entry) error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	s.digest = sha256.New()
	lines := bufio.NewScanner(io.NewSectionReader(s.file, 0, info.Size()))
	lines.Buffer(make([]byte, batchBytes), maxLine)
	lines.Split(s.split)
	for ctx.Err() == nil {
		batch := s.batch(lines)
		if len(batch) == 0 {
			break
		}
		select {
		case batches <- batch:
		case <-ctx.Done():
		}
		s.progress.report(s.end, info.Size())
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s: line %d is over %d MiB, which no record is: the file has lost its line breaks, or is no export", s.file.path, s.lines+1, maxLine>>20)
	}
	return errors.Join(lines.Err(), ctx.Err())
}

func (s *scanner) split(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	s.start, s.end = s.end, s.end+int64(advance)
	return advance, line, err
}

func (s *scanner) batch(lines *bufio.Scanner) []entry {
	batch := make([]entry, 0, batchLines)
	for size := 0; len(batch) < batchLines && size < batchBytes && lines.Scan(); {
		line := lines.Bytes()
		if len(line) == 0 {
			continue
		}
		s.lines++
		if other, ok := s.instead[s.lines]; ok {
			s.digest.Write(other)
		} else {
			s.digest.Write(line)
			s.digest.Write([]byte{'\n'})
		}
		if s.lines == s.earlier {
			s.earlierDigest = sumOf(s.digest)
		}
		e := parseLine(line)
		e.place = place{offset: s.start, length: uint32(len(line))}
		batch, size = append(batch, e), size+len(line)
	}
	return batch
}
