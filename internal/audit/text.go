package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSmallFile bounds a manifest, a signature or a key.
const maxSmallFile = 1 << 20

// asText undoes the byte order mark or UTF-16 that Windows programs give to a file.
func asText(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// readText reads a small file, with its line ends as an export writes them.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(asText(file), maxSmallFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSmallFile {
		return nil, fmt.Errorf("%s is too large for a manifest, a signature or a key", path)
	}
	return append(bytes.TrimRight(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), "\n"), '\n'), nil
}

// logText is an export's lines in UTF-8. The replay reads them again by offset, so
// they must be in a file: the export's own if it is as it was written, or else a copy.
type logText struct {
	*os.File
	path   string
	copied bool
}

func openLog(path string) (logText, error) {
	file, err := os.Open(path)
	if err != nil {
		return logText{}, err
	}
	var first [1]byte
	if n, _ := file.ReadAt(first[:], 0); n == 0 || first[0] == beforeSequence[0] {
		return logText{File: file, path: path}, nil
	}
	defer file.Close()
	text := logText{path: path, copied: true}
	if text.File, err = os.CreateTemp("", "opledger-verify-"); err != nil {
		return logText{}, err
	}
	if _, err := io.Copy(text.File, asText(file)); err != nil {
		return logText{}, errors.Join(fmt.Errorf("convert %s to UTF-8: %w", path, err), text.Close())
	}
	return text, nil
}

// Close also removes a copy.
func (t logText) Close() error {
	err := t.File.Close()
	if t.copied {
		err = errors.Join(err, os.Remove(t.Name()))
	}
	return err
}
