package streams

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const subjectStreamNames = "$JS.API.STREAM.NAMES"

// streamsOf names the streams that have subjects within a filter.
func (w *wire) streamsOf(ctx context.Context, filter string) ([]string, error) {
	var reply struct {
		response
		Streams []string `json:"streams"`
	}
	err := w.exchange(ctx, &nats.Msg{Subject: subjectStreamNames, Data: []byte(`{"subject":"` + filter + `"}`)}, &reply)
	return reply.Streams, err
}

// deleteStream succeeds also if another process was first.
func (w *wire) deleteStream(ctx context.Context, name string) error {
	if err := call(ctx, w, "STREAM.DELETE", name, struct{}{}, &response{}); !gone(err) {
		return err
	}
	return nil
}

// gone reports whether a request failed because its stream does not exist.
func gone(err error) bool { return codeOf(err) == jetstream.JSErrCodeStreamNotFound }
