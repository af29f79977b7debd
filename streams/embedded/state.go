package embedded

import (
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// StreamState returns the counts that a request for a stream's info would, without the round trip.
func (s *Server) StreamState(stream string) (state jetstream.StreamState, found bool) {
	account, err := s.nats.JszAccount(&server.JSzOptions{Account: s.account, Streams: true})
	if err != nil {
		return state, false
	}
	for i := range account.Streams {
		if held := &account.Streams[i].State; account.Streams[i].Name == stream {
			return jetstream.StreamState{
				FirstSeq: held.FirstSeq, LastSeq: held.LastSeq, LastTime: held.LastTime,
				Msgs: held.Msgs, Bytes: held.Bytes, NumSubjects: uint64(held.NumSubjects),
			}, true
		}
	}
	return state, false
}
