package archive

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// A table is a file of the index: the entries of some consecutive segments, sorted, in pages. Keys are
// spread evenly, so a key's page follows from its value, and a lookup is one read with nothing held in
// memory. What a page has no room for goes into the next. Every page has a checksum, which also covers
// its number and its table, so "no such key" is never concluded from damaged bytes.
const (
	pageBytes   = 1024
	entryBytes  = 8 + 5
	maxPlace    = 1<<40 - 1
	pageEntries = (pageBytes - pageHeader) / entryBytes
	// pageHeader is a checksum and a count.
	pageHeader = 4 + 1
	// usualEntries leaves room, so that few pages overflow.
	usualEntries = pageEntries * 7 / 8

	tableSuffix = ".table"
)

var (
	errBadTable = errors.New("a file of the index is damaged")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	pagePool    = sync.Pool{New: func() any { return new(page) }}
)

type page [pageBytes]byte

func (p *page) count() int { return int(p[4]) }

func (p *page) entry(i int) entry {
	data := p[pageHeader+i*entryBytes:]
	return entry{key(binary.BigEndian.Uint64(data)), place(data[8])<<32 | place(binary.BigEndian.Uint32(data[9:]))}
}

func (p *page) add(e entry) {
	data := p[pageHeader+p.count()*entryBytes:]
	binary.BigEndian.PutUint64(data, uint64(e.key))
	data[8] = byte(e.place >> 32)
	binary.BigEndian.PutUint32(data[9:], uint32(e.place))
	p[4]++
}

func (p *page) checksum(table uint32, number uint64) uint32 {
	return crc32.Update(table+uint32(number), castagnoli, p[4:])
}

// contents begins a table, after its length and checksum.
type contents struct {
	Format   int       `json:"format"`
	Previous Segment   `json:"previous"`
	Segments []Segment `json:"segments"`
	Entries  uint64    `json:"entries"`
}

func (c contents) newest() Segment { return c.Segments[len(c.Segments)-1] }

func (c contents) name() string {
	return fmt.Sprintf("%015d-%015d-%s%s", c.Segments[0].First, c.newest().Last, c.newest().Digest, tableSuffix)
}

// homes is the number of pages over which the keys are spread.
func (c contents) homes() uint64 { return c.Entries/usualEntries + 1 }

func (c contents) home(k key) uint64 {
	number, _ := bits.Mul64(uint64(k), c.homes())
	return number
}

// segmentAt returns the table's segment that holds a sequence.
func (c contents) segmentAt(sequence uint64) Segment {
	i, _ := slices.BinarySearchFunc(c.Segments, sequence, func(s Segment, at uint64) int { return cmp.Compare(s.Last, at) })
	return c.Segments[min(i, len(c.Segments)-1)]
}

func pagesStart(headerBytes int) int64 { return int64(headerBytes/pageBytes+1) * pageBytes }

// writeTable stores sorted entries. Its last page is never full, so that no search runs off its end.
func writeTable(dir string, c contents, entries iter.Seq2[entry, error]) error {
	c.Format = format
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	sum := crc32.Checksum(text, castagnoli)
	header := make([]byte, pagesStart(8+len(text)))
	binary.BigEndian.PutUint32(header, uint32(len(text)))
	binary.BigEndian.PutUint32(header[4:], sum)
	copy(header[8:], text)
	return writeFile(filepath.Join(dir, c.name()), func(file io.Writer) error {
		// The writer keeps its first error for Flush.
		w := bufio.NewWriterSize(file, 256*pageBytes)
		_, _ = w.Write(header)
		var p page
		var number uint64
		turn := func() {
			binary.BigEndian.PutUint32(p[:], p.checksum(sum, number))
			_, _ = w.Write(p[:])
			p, number = page{}, number+1
		}
		for e, err := range entries {
			if err != nil {
				return err
			}
			for number < c.home(e.key) {
				turn()
			}
			if p.add(e); p.count() == pageEntries {
				turn()
			}
		}
		for turn(); number < c.homes(); {
			turn()
		}
		return w.Flush()
	})
}

type table struct {
	contents
	file        *os.File
	sum         uint32
	start, size int64
}

func openTable(path string) (*table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	t := &table{file: file}
	if !t.readContents() || t.name() != filepath.Base(path) {
		return nil, errors.Join(errBadTable, file.Close())
	}
	return t, nil
}

func (t *table) readContents() bool {
	var header [8]byte
	info, err := t.file.Stat()
	if _, short := io.ReadFull(t.file, header[:]); err != nil || short != nil {
		return false
	}
	const maxContentsBytes = 64 << 20
	text := make([]byte, min(int64(binary.BigEndian.Uint32(header[:])), info.Size(), maxContentsBytes))
	t.sum, t.start, t.size = binary.BigEndian.Uint32(header[4:]), pagesStart(len(header)+len(text)), info.Size()
	_, err = io.ReadFull(t.file, text)
	return err == nil && crc32.Checksum(text, castagnoli) == t.sum && json.Unmarshal(text, &t.contents) == nil && t.Format == format && len(t.Segments) > 0
}

func (t *table) sound(p *page, number uint64) bool {
	return binary.BigEndian.Uint32(p[:]) == p.checksum(t.sum, number) && p.count() <= pageEntries
}

// find appends a key's places, in order. It reports false if the table is damaged.
func (t *table) find(hits []hit, k key) ([]hit, bool) {
	p, _ := pagePool.Get().(*page)
	defer pagePool.Put(p)
	for number := t.home(k); ; number++ {
		if _, err := t.file.ReadAt(p[:], t.start+int64(number)*pageBytes); err != nil || !t.sound(p, number) {
			return nil, false
		}
		for i := range p.count() {
			if e := p.entry(i); e.key > k {
				return hits, true
			} else if e.key == k {
				hits = append(hits, hit{t.segmentAt(uint64(e.place)), e.place})
			}
		}
		if p.count() < pageEntries {
			return hits, true
		}
	}
}

// cursor reads a table's entries in order.
type cursor struct {
	*table
	reader *bufio.Reader
	page   page
	// pages and read count what it has read of the table, and at what of the page.
	pages, read uint64
	at          int
	current     entry
}

func (t *table) cursor() *cursor {
	return &cursor{table: t, reader: bufio.NewReaderSize(io.NewSectionReader(t.file, t.start, t.size), 32*pageBytes)}
}

func (c *cursor) next() (more bool, err error) {
	if c.read == c.Entries {
		return false, nil
	}
	for c.at == c.page.count() {
		if _, err := io.ReadFull(c.reader, c.page[:]); err != nil || !c.sound(&c.page, c.pages) {
			return false, errBadTable
		}
		c.pages, c.at = c.pages+1, 0
	}
	c.current, c.at, c.read = c.page.entry(c.at), c.at+1, c.read+1
	return true, nil
}
