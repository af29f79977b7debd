package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/opledger/opledger/events"
)

// A frame is a list of messages, taken apart so that they compress. Records of one kind differ only
// in their values, so the text around the values goes into one column, where it shrinks to almost
// nothing. Values that can be computed are left out, and digests and ciphertext are stored as bytes.
// Nothing here relies on a message being JSON: any bytes come back as they were.

// The columns of a frame.
const (
	// columnShape has the text between values, and says how each value is stored.
	columnShape = iota
	columnText
	columnNumbers
	columnRandom
	columns
)

// form says how a value is stored.
type form byte

const (
	// formEnd ends a message.
	formEnd form = iota
	formText
	// formRepeat is a value that the subject's messages had before.
	formRepeat
	// formPrevious is the hash of the subject's previous message.
	formPrevious
	// formKey is the operation's idempotency key, and any suffix.
	formKey
	// formHex is some text and then hexadecimal digits.
	formHex
	formBase64
	formBase64URL
	// formFirstTime is relative to the previous message's first time, and formTime to this one's.
	formFirstTime
	formTime
)

const (
	rememberedValues = 64
	// maxColumnBytes is far above what a frame of the largest messages holds.
	maxColumnBytes = 256 << 20
	// epoch and the century after it bound the times that are stored as numbers.
	epoch = 946_684_800 * int64(time.Second)
)

var (
	// Neither fails with these options.
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxColumnBytes))
		return decoder
	})

	base64Std, base64URL = base64.RawStdEncoding.Strict(), base64.RawURLEncoding.Strict()
)

// memory is what packing and unpacking both know at each point of a frame.
type memory struct {
	columns [columns][]byte
	// last is the previous message, stamp its Time, and firstTime the first time in its data.
	last             Message
	stamp, firstTime int64

	// The rest belongs to the current subject.
	values [rememberedValues][]byte
	seen   int
	data   []byte
	key    []byte
}

func (m *memory) beginSubject(subject string) {
	m.last.Subject, m.seen, m.data, m.key = subject, 0, nil, nil
}

func (m *memory) remember(value []byte) {
	m.values[m.seen%rememberedValues] = value
	m.seen++
}

func (m *memory) previousHash(to []byte) []byte {
	sum := sha256.Sum256(m.data)
	return hex.AppendEncode(to, sum[:])
}

func (m *memory) idempotencyKey() []byte {
	if m.key == nil {
		m.key = []byte(events.OperationID(entityOf(m.last.Subject)).Key(events.CallID{Step: events.StepExecute}))
	}
	return m.key
}

func entityOf(subject string) events.EntityID {
	return events.EntityID(subject[strings.LastIndexByte(subject, '.')+1:])
}

// stampOf keeps the zero time, which has no count of nanoseconds.
func stampOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

type packer struct {
	memory
	timed   bool
	scratch []byte
}

func packFrame(messages []Message) []byte {
	var p packer
	for i, m := range messages {
		p.message(m, i > 0 && m.Subject == p.last.Subject)
	}
	frame := binary.AppendUvarint(nil, uint64(len(messages)))
	for _, column := range p.columns {
		packed := compressor().EncodeAll(column, nil)
		frame = append(binary.AppendUvarint(frame, uint64(len(packed))), packed...)
	}
	return frame
}

func (p *packer) number(column int, n int64) {
	p.columns[column] = binary.AppendVarint(p.columns[column], n)
}
func (p *packer) form(f form) { p.columns[columnShape] = append(p.columns[columnShape], byte(f)) }

// bytes puts a length in one column and the bytes in another.
func (p *packer) bytes(lengths, column int, data []byte) {
	p.number(lengths, int64(len(data)))
	p.columns[column] = append(p.columns[column], data...)
}

// The ways in which a message names the one before it.
const (
	linkNone = iota
	linkLast
	linkBack
	links
)

func (p *packer) message(m Message, sameSubject bool) {
	link := int64(linkBack)
	switch m.Previous {
	case 0:
		link = linkNone
	case p.last.Sequence:
		link = linkLast
	}
	if p.timed = false; sameSubject {
		p.number(columnShape, link+links)
	} else {
		p.number(columnShape, link)
		p.subject(m.Subject)
	}
	p.number(columnNumbers, int64(m.Sequence-p.last.Sequence))
	p.number(columnNumbers, stampOf(m.Time)-p.stamp)
	if link == linkBack {
		p.number(columnNumbers, int64(m.Sequence-m.Previous))
	}
	p.bytes(columnShape, columnText, m.Headers)
	p.body(m.Data)
	p.last, p.stamp, p.data = m, stampOf(m.Time), m.Data
}

func (p *packer) subject(subject string) {
	p.beginSubject(subject)
	p.hex([]byte(subject))
	p.remember([]byte(entityOf(subject)))
}

// body takes every quoted string that has a digit for a value.
func (p *packer) body(data []byte) {
	written := 0
	for at := 0; ; {
		open := bytes.IndexByte(data[at:], '"')
		if open < 0 {
			break
		}
		start := at + open + 1
		end := closingQuote(data, start)
		if end < 0 {
			break
		}
		if at = end + 1; at < len(data) && data[at] == ':' || !hasDigit(data[start:end]) {
			continue
		}
		p.bytes(columnShape, columnShape, data[written:start])
		p.value(data[start:end])
		written = end
	}
	p.bytes(columnShape, columnShape, data[written:])
	p.form(formEnd)
}

func closingQuote(data []byte, from int) int {
	for i := from; i < len(data); i++ {
		switch data[i] {
		case '"':
			return i
		case '\\':
			i++
		}
	}
	return -1
}

func hasDigit(text []byte) bool {
	for _, c := range text {
		if '0' <= c && c <= '9' {
			return true
		}
	}
	return false
}

func (p *packer) value(value []byte) {
	for i, earlier := range p.values[:min(p.seen, rememberedValues)] {
		if bytes.Equal(value, earlier) {
			p.form(formRepeat)
			p.number(columnShape, int64(i))
			return
		}
	}
	p.remember(value)
	const uuidBytes, shortestCoded = 36, 20
	switch {
	case len(value) < shortestCoded:
	case p.time(value):
		return
	case len(value) == 2*sha256.Size && p.data != nil && bytes.Equal(value, p.previousHash(p.scratch[:0])):
		p.form(formPrevious)
		return
	case len(value) >= uuidBytes && value[8] == '-' && bytes.HasPrefix(value, p.idempotencyKey()):
		p.form(formKey)
		p.bytes(columnShape, columnShape, value[uuidBytes:])
		return
	case hexDigits(value) >= shortestCoded:
		p.form(formHex)
		p.hex(value)
		return
	case p.base64(value, formBase64URL, base64URL) || p.base64(value, formBase64, base64Std):
		return
	}
	p.form(formText)
	p.bytes(columnText, columnText, value)
}

// hexDigits counts the digits, in pairs, with which a value ends.
func hexDigits(value []byte) int {
	n := 0
	for ; n < len(value); n++ {
		if c := value[len(value)-1-n]; (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			break
		}
	}
	return n &^ 1
}

func (p *packer) hex(value []byte) {
	text := len(value) - hexDigits(value)
	p.bytes(columnText, columnText, value[:text])
	p.scratch, _ = hex.AppendDecode(p.scratch[:0], value[text:]) // They are all digits.
	p.bytes(columnShape, columnRandom, p.scratch)
}

func (p *packer) base64(value []byte, f form, encoding *base64.Encoding) bool {
	var err error
	// Decoding skips line breaks, which the lengths then give away.
	if p.scratch, err = encoding.AppendDecode(p.scratch[:0], value); err != nil || encoding.EncodedLen(len(p.scratch)) != len(value) {
		return false
	}
	p.form(f)
	p.bytes(columnText, columnRandom, p.scratch)
	return true
}

func (p *packer) time(value []byte) bool {
	if value[len(value)-1] != 'Z' || !bytes.HasPrefix(value, []byte("20")) {
		return false
	}
	t, err := time.Parse(time.RFC3339Nano, string(value))
	if p.scratch = t.AppendFormat(p.scratch[:0], time.RFC3339Nano); err != nil || !bytes.Equal(p.scratch, value) {
		return false
	}
	// The lowest bit says whether the difference is in milliseconds or nanoseconds.
	since := t.UnixNano() - epoch - p.firstTime
	difference := since<<1 | 1
	if since%int64(time.Millisecond) == 0 {
		difference = since / int64(time.Millisecond) << 1
	}
	if p.timed {
		p.form(formTime)
		p.number(columnShape, difference)
		return true
	}
	p.form(formFirstTime)
	p.number(columnNumbers, difference)
	p.timed, p.firstTime = true, p.firstTime+since
	return true
}
