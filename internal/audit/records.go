package audit

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/opledger/opledger/streams"
)

// ReadRecords visits those of an export's records that can be read and match their hashes, in order.
func ReadRecords(dir string, visit func(streams.Stored) error) error {
	file, err := os.Open(filepath.Join(dir, LogFile))
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		e := parseLine(line)
		if e.fault != nil {
			continue
		}
		if err := visit(streams.Stored{Sequence: e.sequence, Record: e.Record, Data: bytes.Clone(recordIn(line)), Hash: e.hash}); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read %s: %w", file.Name(), err)
	}
	return nil
}
