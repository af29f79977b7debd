package streams

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// BackupInfo says what a backup holds.
type BackupInfo struct {
	// Began is when the backup was started. It has all that was recorded before then.
	Began time.Time
	// Last is the log's last record in it.
	Last Sequence
}

// CheckBackup reads a whole backup, and fails if a file is missing or altered.
func CheckBackup(dir string) (BackupInfo, error) {
	index, err := readBackup(dir)
	if err != nil {
		return BackupInfo{}, err
	}
	var state jetstream.StreamState
	err = json.Unmarshal(index.Streams[streamLog].State, &state)
	return BackupInfo{Began: index.Time, Last: Sequence(state.LastSeq)}, err
}
