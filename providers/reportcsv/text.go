package reportcsv

import (
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRowBytes keeps a quote that never closes from drawing the whole file into memory.
const maxRowBytes = 1 << 20

var errRowTooLong = errors.New("a row is longer than 1 MiB: look for a quote that is not closed")

// text is a file as UTF-8 with every line ending in "\n".
type text struct {
	file    *io.SectionReader
	decoded io.Reader
	// sinceRow counts the bytes read since the last whole row.
	sinceRow int
	last     byte
	ended    bool
}

func newText(file *io.SectionReader) *text {
	own := io.NewSectionReader(file, 0, file.Size())
	return &text{file: own, decoded: transform.NewReader(own, unicode.BOMOverride(unicode.UTF8.NewDecoder()))}
}

func (t *text) Read(p []byte) (int, error) {
	if t.sinceRow > maxRowBytes {
		return 0, errRowTooLong
	}
	n, err := t.decoded.Read(p)
	kept := 0
	for _, b := range p[:n] {
		if b != '\n' || t.last != '\r' {
			p[kept] = b
			if b == '\r' {
				p[kept] = '\n'
			}
			kept++
		}
		t.last = b
	}
	t.sinceRow += kept
	t.ended = errors.Is(err, io.EOF)
	return kept, err
}

// endedMidLine reports whether the end has been reached, with no line break before it.
func (t *text) endedMidLine() bool { return t.ended && t.last != '\n' && t.last != '\r' }

func (t *text) offset() int64 {
	offset, _ := t.file.Seek(0, io.SeekCurrent) // Asking for the position cannot fail.
	return offset
}
