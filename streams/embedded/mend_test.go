package embedded

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/test/disk"
)

func TestAWildSequenceIsSetBackBeforeTheServerMeetsIt(t *testing.T) {
	t.Parallel()
	for _, bit := range []int{21, 35, 61} {
		for _, orderly := range []bool{true, false} {
			t.Run(fmt.Sprintf("bit %d, orderly stop %t", bit, orderly), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				s := start(t, dir, "")
				js := connect(t, s)
				// So small a limit makes the files small.
				_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}, MaxBytes: 100_000})
				require.NoError(t, err)
				for n := range 30 {
					_, err := js.Publish(t.Context(), "s", make([]byte, 2000), jetstream.WithMsgID(fmt.Sprint(n)))
					require.NoError(t, err)
				}
				s.Close()
				files, err := disk.Find(dir, "S")
				require.NoError(t, err)
				messages, err := files.Messages()
				require.NoError(t, err)
				victim := messages[len(messages)-2]
				if !orderly {
					require.NoError(t, os.Remove(filepath.Join(dir, stoppedFile)))
					require.NotEqual(t, victim.File, messages[1].File)
					victim = messages[1]
				}
				whole, err := os.ReadFile(victim.File)
				require.NoError(t, err)
				require.NoError(t, victim.FlipSequenceBit(bit))

				// Were the file still damaged, the server would take all the memory that there is.
				require.NoError(t, mendFiles(dir, "$G", slog.New(slog.DiscardHandler)))
				tamed, err := os.ReadFile(victim.File)
				require.NoError(t, err)
				require.Equal(t, whole, tamed)
			})
		}
	}
}

func TestAStartMendsAWildSequence(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, dir, "")
	js := connect(t, s)
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}})
	require.NoError(t, err)
	for _, text := range []string{"first", "second", "third"} {
		_, err := js.Publish(t.Context(), "s", []byte(text))
		require.NoError(t, err)
	}
	s.Close()
	files, err := disk.Find(dir, "S")
	require.NoError(t, err)
	victims, err := files.With("second")
	require.NoError(t, err)
	require.NoError(t, victims[0].FlipSequenceBit(21))

	stream, err := connect(t, start(t, dir, "")).Stream(t.Context(), "S")
	require.NoError(t, err)
	msg, err := stream.GetMsg(t.Context(), 2)
	require.NoError(t, err)
	assert.Equal(t, "second", string(msg.Data))
}

func connect(t *testing.T, s *Server) jetstream.JetStream {
	t.Helper()
	nc, err := nats.Connect("", s.ConnectOption(), nats.NoReconnect())
	require.NoError(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	require.NoError(t, err)
	return js
}
