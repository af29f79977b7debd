package archive

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"
)

// unpacker undoes packer. Once it is broken, all that it reads is empty.
type unpacker struct {
	memory
	broken bool
	// out holds the data of all the messages.
	out []byte
}

// unpackFrame reports false for bytes that packFrame did not write.
func unpackFrame(frame []byte) ([]Message, bool) {
	var u unpacker
	count, n := binary.Uvarint(frame)
	for i := range u.columns {
		if n <= 0 {
			return nil, false
		}
		frame = frame[n:]
		length, header := binary.Uvarint(frame)
		if header <= 0 || length > uint64(len(frame)-header) {
			return nil, false
		}
		n = header + int(length)
		var err error
		if u.columns[i], err = decompressor().DecodeAll(frame[header:n], nil); err != nil {
			return nil, false
		}
	}
	u.out = make([]byte, 0, 2*len(u.columns[columnShape])+2*len(u.columns[columnRandom]))
	var messages []Message
	for ; count > 0 && !u.broken; count-- {
		messages = append(messages, u.message())
	}
	return messages, !u.broken
}

func (u *unpacker) number(column int) int64 {
	value, n := binary.Varint(u.columns[column])
	if n <= 0 {
		u.broken = true
		return 0
	}
	u.columns[column] = u.columns[column][n:]
	return value
}

func (u *unpacker) take(column int, length int64) []byte {
	if length < 0 || length > int64(len(u.columns[column])) {
		u.broken = true
		return nil
	}
	data := u.columns[column][:length:length]
	u.columns[column] = u.columns[column][length:]
	return data
}

func (u *unpacker) bytes(lengths, column int) []byte { return u.take(column, u.number(lengths)) }

func (u *unpacker) message() Message {
	link := u.number(columnShape)
	if link < links {
		u.beginSubject(string(u.hex(nil)))
		u.remember([]byte(entityOf(u.last.Subject)))
	}
	m := Message{Subject: u.last.Subject, Sequence: u.last.Sequence + uint64(u.number(columnNumbers))}
	if u.stamp += u.number(columnNumbers); u.stamp != 0 {
		m.Time = time.Unix(0, u.stamp).UTC()
	}
	switch link % links {
	case linkLast:
		m.Previous = u.last.Sequence
	case linkBack:
		m.Previous = m.Sequence - uint64(u.number(columnNumbers))
	}
	if headers := u.bytes(columnShape, columnText); len(headers) > 0 {
		m.Headers = headers
	}
	start := len(u.out)
	for {
		u.out = append(u.out, u.bytes(columnShape, columnShape)...)
		next := u.take(columnShape, 1)
		if u.broken || form(next[0]) == formEnd {
			break
		}
		u.value(form(next[0]))
	}
	if len(u.out) > start {
		m.Data = slices.Clip(u.out[start:])
	}
	u.last, u.data = m, m.Data
	return m
}

func (u *unpacker) value(f form) {
	start := len(u.out)
	switch f {
	case formRepeat:
		u.out = append(u.out, u.values[uint64(u.number(columnShape))%rememberedValues]...)
		return
	case formText:
		u.out = append(u.out, u.bytes(columnText, columnText)...)
	case formPrevious:
		u.out = u.previousHash(u.out)
	case formKey:
		u.out = append(append(u.out, u.idempotencyKey()...), u.bytes(columnShape, columnShape)...)
	case formHex:
		u.out = u.hex(u.out)
	case formBase64:
		u.out = base64Std.AppendEncode(u.out, u.bytes(columnText, columnRandom))
	case formBase64URL:
		u.out = base64URL.AppendEncode(u.out, u.bytes(columnText, columnRandom))
	case formFirstTime:
		u.firstTime = u.time(columnNumbers)
	case formTime:
		u.time(columnShape)
	case formEnd:
	default:
		u.broken = true
	}
	u.remember(u.out[start:])
}

func (u *unpacker) hex(to []byte) []byte {
	to = append(to, u.bytes(columnText, columnText)...)
	return hex.AppendEncode(to, u.bytes(columnShape, columnRandom))
}

// time writes a time out, and returns it as firstTime counts.
func (u *unpacker) time(column int) int64 {
	difference := u.number(column)
	since := difference >> 1
	if difference&1 == 0 {
		since *= int64(time.Millisecond)
	}
	u.out = time.Unix(0, epoch+u.firstTime+since).UTC().AppendFormat(u.out, time.RFC3339Nano)
	return u.firstTime + since
}
