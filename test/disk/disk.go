// Package disk damages a NATS server's files as a failing disk would.
package disk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Stream is the folder of one stream's files.
type Stream string

// Find returns a stream's folder in a server's data directory, whichever account has it.
func Find(dataDir, stream string) (Stream, error) {
	found, err := filepath.Glob(filepath.Join(dataDir, "jetstream", "*", "streams", stream, "msgs"))
	if len(found) != 1 {
		return "", errors.Join(err, fmt.Errorf("%s has %d copies of %s", dataDir, len(found), stream))
	}
	return Stream(found[0]), nil
}

// Message is a message's place in a file.
type Message struct {
	File     string
	Sequence uint64
	// Bytes is all of it, which begins at Offset.
	Bytes  []byte
	Offset int
}

// The layout of a message: its length, sequence, time and subject's length, and at its end a checksum.
const (
	headerBytes   = 22
	checksumBytes = 8
	sectorBytes   = 4096
)

// Messages lists the messages in the files, as far as each file can be parsed.
func (s Stream) Messages() ([]Message, error) {
	files, err := filepath.Glob(filepath.Join(string(s), "*.blk"))
	if err != nil {
		return nil, err
	}
	var messages []Message
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for at := 0; at+headerBytes <= len(data); {
			length := int(binary.LittleEndian.Uint32(data[at:]) &^ (1 << 31))
			if length < headerBytes || at+length > len(data) {
				break
			}
			// The high bits mark a message that only says that another was removed.
			if sequence := binary.LittleEndian.Uint64(data[at+4:]); sequence>>62 == 0 {
				messages = append(messages, Message{file, sequence, data[at : at+length], at})
			}
			at += length
		}
	}
	slices.SortFunc(messages, func(a, b Message) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return messages, nil
}

// With lists the messages that contain a text.
func (s Stream) With(text string) ([]Message, error) {
	messages, err := s.Messages()
	return slices.DeleteFunc(messages, func(m Message) bool { return !bytes.Contains(m.Bytes, []byte(text)) }), err
}

// ForgetIndex leaves a stopped server's stream as a crash does, so that every file is read again.
func (s Stream) ForgetIndex() error {
	if err := os.Remove(filepath.Join(string(s), "index.db")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Harm is a way to damage a message.
type Harm string

// The harms. The first six flip one bit.
const (
	FlipLength   Harm = "length"
	FlipSequence Harm = "sequence"
	FlipTime     Harm = "time"
	FlipSubject  Harm = "subject"
	FlipHeaders  Harm = "headers"
	FlipData     Harm = "data"
	// ZeroSector clears the sector in which the message begins.
	ZeroSector Harm = "sector"
	// Cut ends the file just before the message.
	Cut Harm = "cut"
)

// Harms lists them all.
var Harms = []Harm{FlipLength, FlipSequence, FlipTime, FlipSubject, FlipHeaders, FlipData, ZeroSector, Cut}

// Suffer changes the message's file in place, so that a running server meets the change too.
func (m Message) Suffer(harm Harm) error {
	file, err := os.OpenFile(m.File, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	flip := func(at int, bit byte) { _, err = file.WriteAt([]byte{m.Bytes[at] ^ bit}, int64(m.Offset+at)) }
	subjectEnd := headerBytes + int(binary.LittleEndian.Uint16(m.Bytes[20:]))
	switch harm {
	case FlipLength:
		flip(2, 0x40)
	case FlipSequence:
		// A step forward hides the messages in between as well.
		bit := byte(4)
		for m.Bytes[4]&bit != 0 && bit < 0x80 {
			bit <<= 1
		}
		flip(4, bit)
	case FlipTime:
		flip(14, 1)
	case FlipSubject:
		flip(subjectEnd-1, 1)
	case FlipHeaders:
		flip(min(subjectEnd+20, len(m.Bytes)-1), 1)
	case FlipData:
		flip(len(m.Bytes)-checksumBytes-1, 1)
	case ZeroSector:
		var info fs.FileInfo
		if info, err = file.Stat(); err == nil {
			start := int64(m.Offset - m.Offset%sectorBytes)
			_, err = file.WriteAt(make([]byte, min(sectorBytes, info.Size()-start)), start)
		}
	case Cut:
		err = file.Truncate(int64(m.Offset))
	}
	return errors.Join(err, file.Close())
}

// FlipSequenceBit flips one bit of the message's sequence. A server that meets a high one runs out of memory.
func (m Message) FlipSequenceBit(bit int) error {
	file, err := os.OpenFile(m.File, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(binary.LittleEndian.AppendUint64(nil, m.Sequence^(1<<bit)), int64(m.Offset+4))
	return errors.Join(err, file.Close())
}

// Remove deletes every file that has the stream's messages, and leaves its index.
func (s Stream) Remove() error {
	files, err := filepath.Glob(filepath.Join(string(s), "*.blk"))
	for _, file := range files {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}
