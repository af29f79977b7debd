package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	homeFile  = "home"
	movedFile = "moved"
)

// Home is a data directory. Its token tells it from one that has the same path elsewhere, or later.
// The zero Home stands for an external server.
type Home struct {
	Dir   string `json:"dir,omitempty"`
	Token string `json:"token,omitempty"`
}

// HomeAt returns a directory's Home, and gives it a token if it has none.
func HomeAt(dir string) (Home, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Home{}, err
	}
	token, err := os.ReadFile(filepath.Join(dir, homeFile))
	if len(token) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		token = []byte(rand.Text())
		err = writeDurably(dir, homeFile, token)
	}
	return Home{Dir: dir, Token: string(token)}, err
}

// TakeOver makes sure that the directory in which a store last served cannot serve it too, if this machine has that directory.
func (h Home) TakeOver(former Home, successor string) error {
	if !former.here() || sameDirectory(h.Dir, former.Dir) {
		return nil
	}
	// A copy of the files is not paused, as a restored store is, and nothing says which of the two is the newer.
	if h.Token == former.Token {
		return fmt.Errorf("%s is a copy of %s, and two ledgers on one store would each charge its orders; delete or rename the one that is out of date", h.Dir, former.Dir)
	}
	lock, err := lockDirectory(former.Dir)
	if errors.Is(err, ErrInUse) {
		return fmt.Errorf("this store was restored from the one in %s, which is still being served; stop that ledger first", former.Dir)
	} else if err != nil {
		return err
	}
	return errors.Join(writeDurably(former.Dir, movedFile, []byte(successor)), lock.Close())
}

func (h Home) here() bool {
	token, err := os.ReadFile(filepath.Join(h.Dir, homeFile))
	return h.Dir != "" && err == nil && string(token) == h.Token
}

func sameDirectory(one, other string) bool {
	a, _ := os.Stat(one) // SameFile is false for one that is missing.
	b, _ := os.Stat(other)
	return os.SameFile(a, b)
}

func refuseMoved(dir string) error {
	path := filepath.Join(dir, movedFile)
	successor, err := os.ReadFile(path)
	if err != nil {
		return nil //nolint:nilerr // The store has not moved.
	}
	return fmt.Errorf("the store in %s has moved to %s, and this copy would not know of later payments; use that one. "+
		"Only if it never sent anything, as in a rehearsal, delete it and then the file %s", dir, successor, path)
}

func writeDurably(dir, name string, content []byte) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close(), syncFolder(dir))
}
