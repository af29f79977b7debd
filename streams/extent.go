package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// extent is how much one copy of a stream holds, by the server's index.
type extent struct {
	counts
	// Node has the copy, and Peers have the others.
	Node  string
	Peers []*jetstream.PeerInfo
	term  term
	// metadata and created are the stream's. Only extentBy is sure to give them.
	metadata map[string]string
	created  int64
	// In a measure of the log, segment is the one that was asked, and indexed its count of an entity's messages.
	// Last and Messages then count from the log's start, as if the earlier segments were whole, and leave out what is void.
	segment segment
	indexed tally
}

// counts is a stream's state as the server gives it.
type counts struct {
	First    uint64    `json:"first_seq"`
	Last     uint64    `json:"last_seq"`
	LastTime time.Time `json:"last_ts"`
	Messages uint64    `json:"messages"`
	Bytes    uint64    `json:"bytes"`
	Subjects int       `json:"num_subjects"`
	// BySubject has the subjects that were asked about.
	BySubject map[string]uint64 `json:"subjects"`
	// Lost is what the server cut from its files. It is given only with details.
	Lost struct {
		Messages []uint64 `json:"msgs"`
		Bytes    uint64   `json:"bytes"`
	} `json:"lost"`
}

// missing counts the sequences that have no message.
func (c counts) missing() uint64 { return c.Last - min(c.Messages, c.Last) }

// holes counts those of them that lie after the first message.
func (c counts) holes() uint64 { return c.missing() - min(c.missing(), max(c.First, 1)-1) }

// term changes whenever another copy, or a restarted server, may be answering.
type term struct {
	reconnects  uint64
	leader      string
	leaderSince int64
	segment     int
}

type infoRequest struct {
	Subjects string `json:"subjects_filter,omitempty"`
	Offset   int    `json:"offset,omitempty"`
	Details  bool   `json:"deleted_details,omitempty"`
}

// extent asks a stream's leader for its counts, and for those of a subject if one is given.
func (w *wire) extent(ctx context.Context, stream, subject string) (extent, error) {
	// A write waits for this, and a server in the same process can simply be asked.
	if subject == "" && w.alone() && w.connected() == nil {
		if held, found := w.local.StreamState(stream); found {
			return extent{Node: w.node(), term: term{reconnects: w.nc.Stats().Reconnects}, counts: counts{
				First: held.FirstSeq, Last: held.LastSeq, LastTime: held.LastTime, Messages: held.Msgs, Bytes: held.Bytes, Subjects: int(held.NumSubjects),
			}}, nil
		}
	}
	return w.extentBy(ctx, stream, infoRequest{Subjects: subject})
}

func (w *wire) extentBy(ctx context.Context, stream string, request infoRequest) (extent, error) {
	var reply struct {
		response
		State   counts                 `json:"state"`
		Cluster *jetstream.ClusterInfo `json:"cluster"`
		Created time.Time              `json:"created"`
		Config  struct {
			Metadata map[string]string `json:"metadata"`
		} `json:"config"`
	}
	if err := call(ctx, w, "STREAM.INFO", stream, request, &reply); err != nil {
		return extent{}, err
	}
	e := extent{counts: reply.State, metadata: reply.Config.Metadata, created: reply.Created.UnixNano(), term: term{reconnects: w.nc.Stats().Reconnects}}
	if !w.replicated() {
		e.Node = w.node()
		return e, nil
	}
	// A follower answers when there is no leader, and may be behind.
	if reply.Cluster == nil || reply.Cluster.Leader == "" {
		return extent{}, fmt.Errorf("%w: stream %s has no leader", ErrUnavailable, stream)
	}
	e.Node, e.Peers, e.term.leader = reply.Cluster.Leader, reply.Cluster.Replicas, reply.Cluster.Leader
	if since := reply.Cluster.LeaderSince; since != nil {
		e.term.leaderSince = since.UnixNano()
	}
	return e, nil
}

// node names the connected server for a person.
func (w *wire) node() string {
	switch name := w.nc.ConnectedServerName(); {
	case w.alone():
		return "the embedded server"
	case name == w.nc.ConnectedServerId():
		return w.nc.ConnectedAddr()
	default:
		return name
	}
}
