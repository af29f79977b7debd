package embedded

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
)

// How the server lays a message out: its length, sequence, time and subject's length, and at its end a checksum.
const (
	sequenceAt      = 4
	subjectLengthAt = 20
	headerBytes     = 22
	checksumBytes   = 8
	hasHeaders      = 1 << 31
	// tombstone marks a message that only says that another was removed, and erased one that was overwritten.
	tombstone, erased = 1 << 62, 1 << 63
)

const (
	// wildJump is more than the messages that fit into a file, and less than what the server cannot afford.
	wildJump = 1 << 20
	// stoppedFile exists only while the server is stopped, after an orderly stop.
	stoppedFile = "stopped"
)

func noteStopped(dataDir string) {
	_ = os.WriteFile(filepath.Join(dataDir, stoppedFile), nil, 0o600) // Without it, the next start only reads more.
}

// block is one of a stream's files, with the key of its checksums.
type block struct {
	path string
	key  [sha256.Size]byte
}

// mendFiles removes the damage that the server would not survive, before it can meet it.
//
// After an orderly stop it reads only a long stream's newest file, which keeps that start quick.
// If an older one kills the server, the next start reads all.
func mendFiles(dataDir, account string, logger *slog.Logger) error {
	orderly := os.Remove(filepath.Join(dataDir, stoppedFile)) == nil
	root := filepath.Join(dataDir, "jetstream", account, "streams")
	streams, _ := os.ReadDir(root) // A new store has none, and the server reports what it cannot read.
	var content bytes.Buffer
	for _, stream := range streams {
		dir := filepath.Join(root, stream.Name(), "msgs")
		numbers, notes := fileNumbers(dir), replaces(filepath.Dir(dir))
		if orderly && !notes {
			numbers = numbers[max(len(numbers)-1, 0):]
		}
		for _, number := range numbers {
			file := block{filepath.Join(dir, strconv.Itoa(number)+".blk"), sha256.Sum256([]byte(stream.Name() + "-" + strconv.Itoa(number)))}
			tamed, err := tameFile(file, &content)
			if len(tamed) > 0 {
				logger.Error("a file of the store was damaged, and the sequences of some messages were set back; check the disk", "file", file.path, "messages", tamed)
			}
			if err == nil && notes {
				err = dropUnreadable(file, logger)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func fileNumbers(dir string) (numbers []int) {
	entries, _ := os.ReadDir(dir) // The server reports what it cannot read.
	for _, entry := range entries {
		name, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if number, err := strconv.Atoi(name); isBlock && err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// tameFile is needed since the server trusts a sequence before it checks its message, and takes memory for every
// number that seems skipped. So one flipped high bit would kill it at every start.
//
// It gives each message with a wild sequence the one that follows its predecessor's, and returns those. If nothing else
// was wrong, the message is then whole. Only a message that fails its checksum is touched, and only in a file where another
// passes, so never in one that is encrypted or compressed.
func tameFile(b block, content *bytes.Buffer) (tamed []uint64, err error) {
	file, err := os.OpenFile(b.path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	content.Reset()
	// What a bad disk does give is checked. The server decides about the rest.
	_, _ = content.ReadFrom(file)
	messages := split(content.Bytes())
	passes := func(m stored) bool { return m.passes(b.key) }
	var last uint64
	for _, m := range messages {
		sequence := m.sequence() &^ erased
		if sequence&tombstone != 0 {
			continue
		}
		if last > 0 && sequence > last+wildJump && !passes(m) && slices.ContainsFunc(messages, passes) {
			sequence = last + 1
			if _, err := file.WriteAt(binary.LittleEndian.AppendUint64(nil, sequence|m.sequence()&erased), m.offset+sequenceAt); err != nil {
				return tamed, err
			}
			tamed = append(tamed, sequence)
		}
		last = max(last, sequence)
	}
	if len(tamed) == 0 {
		return nil, nil
	}
	return tamed, file.Sync()
}

// stored is a message in a file. Its subject ends at subjectEnd, and what the checksum covers goes on from body.
type stored struct {
	offset           int64
	bytes            []byte
	subjectEnd, body int
}

// split returns a file's messages, up to the first that the server cannot frame either.
func split(content []byte) (messages []stored) {
	for at := 0; at+headerBytes <= len(content); {
		word := binary.LittleEndian.Uint32(content[at:])
		length := int(word &^ hasHeaders)
		m := stored{offset: int64(at), subjectEnd: headerBytes + int(binary.LittleEndian.Uint16(content[at+subjectLengthAt:]))}
		if m.body = m.subjectEnd; word&hasHeaders != 0 {
			m.body += 4 // The headers' length.
		}
		if length < m.body+checksumBytes || length > len(content)-at {
			break
		}
		m.bytes = content[at : at+length]
		messages, at = append(messages, m), at+length
	}
	return messages
}

func (m stored) sequence() uint64 { return binary.LittleEndian.Uint64(m.bytes[sequenceAt:]) }

func (m stored) passes(key [sha256.Size]byte) bool {
	end := len(m.bytes) - checksumBytes
	covered := slices.Concat(m.bytes[sequenceAt:subjectLengthAt], m.bytes[headerBytes:m.subjectEnd], m.bytes[m.body:end])
	return highwayhash.Sum64(covered, key[:]) == binary.LittleEndian.Uint64(m.bytes[end:])
}
