package embedded

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

var logStream = regexp.MustCompile(`^LEDGER(_[0-9]+)?$`)

// findMisplacedStore fails if the log belongs to another NATS account than the ledger's, as it does once a
// server without users gets them. The server would show no log, and a new one would charge old orders again.
func findMisplacedStore(dataDir, account string) error {
	root := filepath.Join(dataDir, "jetstream")
	hasLog := func(account string) bool {
		// The first segment's stream is retired in time.
		streams, _ := os.ReadDir(filepath.Join(root, account, "streams"))
		return slices.ContainsFunc(streams, func(stream os.DirEntry) bool { return logStream.MatchString(stream.Name()) })
	}
	if hasLog(account) {
		return nil
	}
	accounts, _ := os.ReadDir(root) // A new data directory has none, and the server reports one that cannot be read.
	for _, other := range accounts {
		if !hasLog(other.Name()) {
			continue
		}
		from, to := filepath.Join(root, other.Name()), filepath.Join(root, account)
		remedy := fmt.Sprintf("mv '%s' '%s'", from, to)
		if _, err := os.Stat(to); err == nil {
			remedy = fmt.Sprintf("mv '%[1]s' '%[1]s.unused' && %[2]s", to, remedy)
		}
		return fmt.Errorf("the store is in the NATS account %s, and the ledger's user is in %s; move it there with: %s", other.Name(), account, remedy)
	}
	return nil
}
