package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// electionPatience bounds the wait for a chosen node to take the lead.
const electionPatience = 15 * time.Second

// judge says what a stream's leading copy lacks, or nothing.
type judge func(ctx context.Context, replica extent) (string, error)

// bestCopy returns a stream's leading copy and what it lacks. If it lacks
// anything, the lead goes to each other copy in turn until one is whole, so
// that a bad copy never outvotes the others. It fails unless it finds a whole
// copy, or all are alike.
func (l *Log) bestCopy(ctx context.Context, stream string, lacks judge) (extent, string, error) {
	bad := map[string]extent{}
	for {
		replica, what, err := l.judgeLeader(ctx, stream, lacks)
		if err != nil {
			return replica, "", err
		}
		if what == "" {
			return replica, "", nil
		}
		if len(replica.Peers) == 0 {
			return replica, what, nil
		}
		bad[replica.Node] = replica
		l.faults.raise(badCopy(stream, replica.Node, what), lingering)
		next, away := "", ""
		for _, peer := range replica.Peers {
			if _, tried := bad[peer.Name]; !tried && peer.Current {
				next = peer.Name
			} else if !tried {
				away = peer.Name
			}
		}
		switch {
		case next != "":
			err = l.handOver(ctx, stream, replica.Node, next)
		case away != "":
			err = fmt.Errorf("%w: the copy on %s may be whole, but that node is not in step", ErrUnavailable, away)
		default:
			return l.settleOnFullest(ctx, stream, replica, what, bad)
		}
		if err != nil {
			return replica, what, fmt.Errorf("the copy of %s on %s is not whole (%s), and still leads: %w", stream, replica.Node, what, err)
		}
	}
}

// judgeLeader believes a fault in a cluster only if it lasts, since a deposed leader may have answered.
func (l *Log) judgeLeader(ctx context.Context, stream string, lacks judge) (replica extent, what string, err error) {
	for try := 0; ; try++ {
		if replica, err = l.wire.extent(ctx, stream, ""); err == nil {
			what, err = lacks(ctx, replica)
		}
		if err != nil || what == "" || len(replica.Peers) == 0 || try > 0 {
			return replica, what, err
		}
		if err := pause(ctx, StepDown); err != nil {
			return replica, "", classify(err)
		}
	}
}

// settleOnFullest leaves the lead with the fullest of copies that all lack something, so that a backup saves the most.
func (l *Log) settleOnFullest(ctx context.Context, stream string, leader extent, what string, copies map[string]extent) (extent, string, error) {
	fullest := leader
	for _, node := range slices.Sorted(maps.Keys(copies)) {
		if copies[node].Messages > fullest.Messages {
			fullest = copies[node]
		}
	}
	if fullest.Node == leader.Node {
		return leader, what, unlike(stream, copies)
	}
	return fullest, what, errors.Join(unlike(stream, copies), l.handOver(ctx, stream, leader.Node, fullest.Node))
}

// unlike fails if copies that all lack something differ, since they would stay different.
func unlike(stream string, copies map[string]extent) error {
	var sizes []string
	distinct := map[[3]uint64]bool{}
	for _, node := range slices.Sorted(maps.Keys(copies)) {
		replica := copies[node]
		distinct[[3]uint64{replica.Last, replica.Messages, replica.Bytes}] = true
		sizes = append(sizes, fmt.Sprintf("%s has %d", node, replica.Messages))
	}
	if len(distinct) == 1 {
		return nil
	}
	return fmt.Errorf("%w: no copy of %s is whole, and they differ: %s. Back the store up, which takes the fullest, and restore that into an empty cluster",
		ErrLost, stream, strings.Join(sizes, ", "))
}

// handOver asks a stream's leader to make way for another node, and waits until it has.
func (l *Log) handOver(ctx context.Context, stream, from, to string) error {
	request := map[string]map[string]string{"placement": {"preferred": to}}
	// Another ledger may have done it meanwhile.
	if now, err := l.wire.extent(ctx, stream, ""); err != nil || now.Node != from {
		return err
	}
	if err := call(ctx, l.wire, "STREAM.LEADER.STEPDOWN", stream, request, &response{}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, electionPatience)
	defer cancel()
	for {
		asking, cancel := context.WithTimeout(ctx, time.Second) // Nobody answers during an election.
		now, err := l.wire.extent(asking, stream, "")
		if cancel(); err == nil && now.Node != from {
			return nil
		}
		if err := pause(ctx, maxPoll); err != nil {
			return classify(err)
		}
	}
}

// leave moves the lead away from a copy that is known to be bad, to one that is not.
func (l *Log) leave(ctx context.Context, stream string, leader extent) error {
	for _, peer := range leader.Peers {
		if peer.Current && !l.faults.foundBad(stream, peer.Name) {
			return l.handOver(ctx, stream, leader.Node, peer.Name)
		}
	}
	return nil
}

const (
	subjectCensus = "$SYS.REQ.SERVER.PING.JSZ"
	subjectWhoAmI = "$SYS.REQ.USER.INFO"
	// censusWait is how long a node has to answer.
	censusWait = 2 * time.Second
)

// nodeReport is what one server says of itself.
type nodeReport struct {
	Server struct {
		Name    string `json:"name"`
		Version string `json:"ver"`
	} `json:"server"`
	Data struct {
		Config struct {
			SyncAlways bool  `json:"sync_always"`
			MaxStore   int64 `json:"max_storage"`
		} `json:"config"`
		Store  uint64 `json:"storage"`
		Limits struct {
			BatchMessages int `json:"max_batch_size"`
		} `json:"limits"`
		Meta struct {
			Size int `json:"cluster_size"`
		} `json:"meta_cluster"`
		Accounts []struct {
			Streams []struct {
				Name  string `json:"name"`
				State counts `json:"state"`
			} `json:"stream_detail"`
		} `json:"account_details"`
	} `json:"data"`
}

// copyOf returns the node's own counts of a stream, which no other request gives for a follower.
func (r nodeReport) copyOf(stream string) (counts, bool) {
	for _, account := range r.Data.Accounts {
		for _, held := range account.Streams {
			if held.Name == stream {
				return held.State, true
			}
		}
	}
	return counts{}, false
}

// userInfo is what the server says of a connection's user.
type userInfo struct {
	User        string `json:"user"`
	Account     string `json:"account"`
	Permissions struct {
		Publish   rights `json:"publish"`
		Subscribe rights `json:"subscribe"`
	} `json:"permissions"`
}

func (w *wire) whoAmI(ctx context.Context) (userInfo, error) {
	var reply struct {
		response
		Data userInfo `json:"data"`
	}
	err := w.exchange(ctx, &nats.Msg{Subject: subjectWhoAmI}, &reply)
	return reply.Data, err
}

// census asks every node about itself and its copies. It needs the import that nats.conf has.
func (w *wire) census(ctx context.Context) ([]nodeReport, error) {
	me, err := w.whoAmI(ctx)
	if err != nil {
		return nil, err
	}
	request, err := json.Marshal(struct {
		Account string `json:"account"`
		Streams bool   `json:"streams"`
	}{me.Account, true})
	if err != nil {
		return nil, err
	}
	replies, err := w.nc.SubscribeSync(w.nc.NewInbox())
	if err != nil {
		return nil, classify(err)
	}
	defer replies.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	ctx, done := w.await(ctx, subjectCensus, censusWait)
	defer done()
	if err := w.nc.PublishRequest(subjectCensus, replies.Subject, request); err != nil {
		return nil, classify(err)
	}
	var nodes []nodeReport
	for len(nodes) == 0 || len(nodes) < nodes[0].Data.Meta.Size {
		msg, err := replies.NextMsgWithContext(ctx)
		if err != nil && len(nodes) > 0 {
			break // A node is away.
		}
		var node nodeReport
		if err == nil {
			err = json.Unmarshal(msg.Data, &node)
		}
		if errors.Is(err, nats.ErrNoResponders) {
			return nil, fmt.Errorf("%w: the account of the streams does not import %s from the system account, as it does in nats.conf", ErrDenied, subjectCensus)
		} else if err != nil {
			return nil, failure(ctx, err)
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// copyWatch compares the copies of every stream, so that a bad one is known before it leads.
type copyWatch struct {
	log *Log
	// reached is where each stream ended at the last round, and suspects were found wanting in it.
	reached  map[string]uint64
	suspects map[faultKey]bool
}

func (c *copyWatch) round(ctx context.Context) error {
	if !c.log.wire.replicated() {
		return nil
	}
	nodes, err := c.log.wire.census(ctx)
	if err != nil {
		return err
	}
	rows, err := c.log.segments.rows(ctx)
	if err != nil {
		return err
	}
	reached, suspects := map[string]uint64{}, map[faultKey]bool{}
	for _, stream := range rows {
		leader, err := c.log.wire.extent(ctx, stream.name, "")
		if gone(err) && stream.role == roleLog {
			continue // It has been retired since it was listed.
		} else if err != nil {
			return err
		}
		reached[stream.name] = leader.Last
		for node, what := range c.compare(stream, copiesInStep(stream, leader, nodes)) {
			fault := badCopy(stream.name, node, what)
			if suspects[fault.key()] = true; c.suspects[fault.key()] {
				c.log.faults.raise(fault, 3*censusInterval)
			}
		}
		if c.log.faults.foundBad(stream.name, leader.Node) && suspects[badCopy(stream.name, leader.Node, "").key()] {
			if err := c.log.leave(ctx, stream.name, leader); err != nil {
				return err
			}
		}
	}
	c.reached, c.suspects = reached, suspects
	return nil
}

// copiesInStep leaves out the nodes that are still catching up.
func copiesInStep(stream stream, leader extent, nodes []nodeReport) map[string]counts {
	inStep := map[string]bool{leader.Node: true}
	for _, peer := range leader.Peers {
		inStep[peer.Name] = peer.Current && peer.Lag == 0
	}
	copies := map[string]counts{}
	for _, node := range nodes {
		if replica, ok := node.copyOf(stream.name); ok && inStep[node.Server.Name] {
			copies[node.Server.Name] = replica
		}
	}
	return copies
}

// compare says, by node, what each copy lacks that another has.
func (c *copyWatch) compare(stream stream, copies map[string]counts) map[string]string {
	lacking := map[string]string{}
	// Only these streams keep every message, or every one from some point on.
	unbroken := stream.role == roleLog || stream.role == roleFeed
	for node, replica := range copies {
		alike := 0
		for peer, other := range copies {
			switch {
			case replica.Last < min(other.Last, c.reached[stream.name]):
				lacking[node] = fmt.Sprintf("it ends at %d, and the one on %s at %d", replica.Last, peer, other.Last)
			case unbroken && replica.holes() > other.holes(), stream.role == roleLog && replica.missing() > other.missing(),
				stream.role == roleKeys && replica.Last == other.Last && replica.Messages < other.Messages:
				lacking[node] = fmt.Sprintf("it lacks %d messages that the one on %s has", replica.missing()-min(replica.missing(), other.missing()), peer)
			case !unbroken || replica.Last != other.Last || replica.Messages != other.Messages || replica.Bytes == other.Bytes:
				alike++
			}
		}
		if alike == 1 && len(copies) > 2 && lacking[node] == "" {
			lacking[node] = "its messages differ from those of the other copies"
		}
	}
	return lacking
}
