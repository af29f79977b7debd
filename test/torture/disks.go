//go:build linux

package torture

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/test/disk"
)

const (
	// exposure is how long a damaged node serves, and leads if it can, before it is given a new disk.
	exposure = 6 * time.Second
	// maxDraws bounds the faults that a round draws before one finds something to damage.
	maxDraws = 50

	intentsStream   = "LEDGER_INTENTS"
	intentsConsumer = "ledger"
)

// diskHarm is what happens to a node's disk.
type diskHarm string

const (
	diskMessage diskHarm = "damage a message"
	diskAnyBit  diskHarm = "flip a bit in any file"
	diskAnyCut  diskHarm = "cut any file"
	diskReplace diskHarm = "replace the disk"
)

var (
	diskDeck = []diskHarm{diskMessage, diskMessage, diskMessage, diskMessage, diskMessage, diskAnyBit, diskAnyCut, diskReplace}
	// struckStreams has the log as often as all the others.
	struckStreams = []string{logStream, logStream, logStream, logStream, "LEDGER_FULFILMENTS", "LEDGER_OUTCOMES", intentsStream, "LEDGER_MARKS"}
)

// errSpared means that a fault found nothing to damage.
var errSpared = errors.New("there was nothing to damage")

// diskFault is one harm to one node. stream is the one that the node is then asked to lead.
type diskFault struct {
	harm   diskHarm
	stream string
}

func drawDiskFault(random *rand.Rand) diskFault {
	return diskFault{diskDeck[random.IntN(len(diskDeck))], struckStreams[random.IntN(len(struckStreams))]}
}

// in aims a fault of the log at one of its segments.
func (f diskFault) in(segment string) diskFault {
	if f.stream == logStream {
		f.stream = segment
	}
	return f
}

func (f diskFault) String() string {
	if f.harm == diskMessage {
		return fmt.Sprintf("%s of %s", f.harm, f.stream)
	}
	return string(f.harm)
}

// playDisks damages one node at a time while orders come in.
func (t *trial) playDisks(ctx context.Context) error {
	random := rand.New(rand.NewPCG(t.Seed, 3))
	for left := t.DiskFaults; left > 0; left-- {
		released := make(chan struct{})
		go func() {
			defer close(released)
			t.shop.release(ctx, len(t.shop.orders)/left, calm+exposure)
		}()
		// Each round draws from a source of its own, since how much it draws depends on the files.
		err := t.harmDisk(ctx, rand.New(rand.NewPCG(random.Uint64(), 0)))
		if <-released; err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) harmDisk(ctx context.Context, random *rand.Rand) error {
	node, fault := t.cluster.nodes[random.IntN(size)], drawDiskFault(random)
	state, dir := []string{"running", "stopped", "killed"}[random.IntN(3)], filepath.Join(t.cluster.dir, node.name)
	if fault == (diskFault{diskMessage, intentsStream}) {
		// The queue is empty while the ledgers keep up with it.
		err := until(ctx, "the queue to be held", func(ctx context.Context) error {
			_, err := t.admin.PauseConsumer(ctx, intentsStream, intentsConsumer, time.Now().Add(calm+exposure/2))
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := sleep(ctx, calm); err != nil {
		return err
	}
	var current string
	if err := until(ctx, "the streams to be listed", func(ctx context.Context) (err error) { current, err = t.currentSegment(ctx); return err }); err != nil {
		return err
	}
	switch {
	case state == "stopped":
		_ = node.stop() // What matters is that it has ended.
	case state == "killed", fault.harm == diskReplace:
		node.kill()
	default:
		node.excuse()
	}
	what, err := fault.in(current).strike(dir, random)
	// A running server may also remove a file first.
	for draws := 1; (errors.Is(err, errSpared) || errors.Is(err, fs.ErrNotExist)) && draws < maxDraws; draws++ {
		if fault = drawDiskFault(random); fault.harm == diskReplace {
			node.kill()
		}
		what, err = fault.in(current).strike(dir, random)
	}
	if err != nil {
		return fmt.Errorf("%s on %s: %w", fault, node.name, err)
	}
	t.say("%s on %s, %s: %s", fault, node.name, state, what)
	t.report.Faults[fault.String()]++
	// A node that cannot start on its damaged files is only a node that is away.
	if err := node.start(); err != nil {
		return err
	}
	for end := time.Now().Add(exposure); time.Now().Before(end); {
		t.promote(ctx, fault.in(current).stream, node.name)
		if err := sleep(ctx, exposure/3); err != nil {
			return err
		}
	}
	// This is the manual's way back, and it keeps the next fault from being a second one.
	node.kill()
	if err := errors.Join(os.RemoveAll(dir), t.heal(ctx), until(ctx, "every copy to be in step", t.inStep)); err != nil {
		return err
	}
	return until(ctx, "lost intents to be published again", t.republish)
}

// strike says what it damaged.
func (f diskFault) strike(dir string, random *rand.Rand) (string, error) {
	switch f.harm {
	case diskMessage:
		return strikeMessage(dir, f.stream, random)
	case diskReplace:
		return "all of it", os.RemoveAll(dir)
	default:
		return strikeFile(dir, f.harm, random)
	}
}

func strikeMessage(dir, stream string, random *rand.Rand) (string, error) {
	files, err := disk.Find(dir, stream)
	if err != nil {
		// The node may not have a new segment's stream yet.
		return "", errors.Join(err, errSpared)
	}
	messages, err := files.Messages()
	if len(messages) == 0 {
		return "", cmp.Or(err, errSpared)
	}
	message, how := messages[random.IntN(len(messages))], disk.Harms[random.IntN(len(disk.Harms))]
	return fmt.Sprintf("%s, sequence %d, one of %d", how, message.Sequence, len(messages)), message.Suffer(how)
}

func strikeFile(dir string, harm diskHarm, random *rand.Rand) (string, error) {
	var paths []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	path := paths[random.IntN(len(paths))]
	data, err := os.ReadFile(path)
	if len(data) == 0 {
		return "", cmp.Or(err, errSpared)
	}
	at := random.IntN(len(data))
	what := fmt.Sprintf("byte %d of %s", at, strings.TrimPrefix(path, dir))
	if harm == diskAnyCut {
		return what, os.Truncate(path, int64(at))
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	_, err = file.WriteAt([]byte{data[at] ^ 1<<random.IntN(8)}, int64(at))
	return what, errors.Join(err, file.Close())
}

// promote asks that a node lead a stream. The cluster may refuse, and the ledgers may undo it.
func (t *trial) promote(ctx context.Context, stream, node string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if found, err := t.admin.Stream(ctx, stream); err == nil && found.CachedInfo().Cluster.Leader != node {
		_, _ = t.admin.Conn().RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN."+stream, fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, node))
	}
}

// inStep fails unless every stream has a leader and two followers that lack nothing.
func (t *trial) inStep(ctx context.Context) error {
	streams := t.admin.ListStreams(ctx)
	var behind error
	for info := range streams.Info() {
		if info.Cluster == nil || info.Cluster.Leader == "" || len(info.Cluster.Replicas) != size-1 || !info.Cluster.Replicas[0].Current || !info.Cluster.Replicas[1].Current {
			behind = fmt.Errorf("%s is not", info.Config.Name)
		}
	}
	return errors.Join(behind, streams.Err())
}

// republish does what the manual tells a person to do when the ledger reports lost intents, and only then.
func (t *trial) republish(ctx context.Context) error {
	if err := t.history.catchUp(ctx); err != nil || len(t.history.paused) == 0 {
		return err
	}
	t.say("the ledger reports lost intents")
	for id, intent := range t.shop.publishedIntents() {
		if t.history.operations[id] == nil {
			t.shop.insist(ctx, errand{intent: intent, way: byPublish})
		}
	}
	for account := range t.history.paused {
		request := map[string]string{"account": string(account), "reason": "the intents are published again"}
		if err := t.operator.Call(ctx, "resume", request, &json.RawMessage{}); err != nil {
			return err
		}
	}
	t.report.Republished++
	return nil
}

func (s *shop) publishedIntents() map[events.OperationID]events.Intent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.published)
}
