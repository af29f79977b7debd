package providers

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"
)

const (
	// smallBytesMax is above any ordinary reply about one object.
	smallBytesMax = 64 << 10
	// answerBytesMax bounds the reply to a call, and replyBytesMax a read, which may be a page of 100 objects.
	answerBytesMax = 1 << 20
	replyBytesMax  = 8 << 20
	// restPerByte makes a turn outlast its read, until the reply has been decoded and can be collected: 40 ms for each MB.
	restPerByte = 40 * time.Nanosecond
)

// readBody reads a reply that is within its limit. Large ones take turns, so that
// together they hold no more than one of the largest, however many sends are under way.
func (t *HTTPTransport) readBody(ctx context.Context, method string, response *http.Response) (body []byte, ok bool) {
	limit := int64(answerBytesMax)
	if method == http.MethodGet {
		limit = replyBytesMax
	}
	// After 101 the body is the raw connection, which ctx no longer bounds.
	if response.ContentLength > limit || response.StatusCode == http.StatusSwitchingProtocols {
		return nil, false
	}
	var buffer bytes.Buffer
	if response.ContentLength <= smallBytesMax {
		buffer.Grow(int(max(response.ContentLength, 0)) + bytes.MinRead)
		if size, err := buffer.ReadFrom(io.LimitReader(response.Body, smallBytesMax+1)); err != nil || size <= smallBytesMax {
			return buffer.Bytes(), err == nil
		}
	} else {
		limit = response.ContentLength
	}
	if t.large.Acquire(ctx, limit) != nil {
		return nil, false
	}
	defer func() { time.AfterFunc(time.Duration(len(body))*restPerByte, func() { t.large.Release(limit) }) }()
	buffer.Grow(int(max(response.ContentLength, 0)) + bytes.MinRead)
	_, err := buffer.ReadFrom(io.LimitReader(response.Body, limit+1-int64(buffer.Len())))
	return buffer.Bytes(), err == nil && int64(buffer.Len()) <= limit
}
