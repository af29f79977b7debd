package console

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	sessionCookie      = "opledger_session"
	sessionLifetime    = 12 * time.Hour
	maxSessions        = 256
	maxSessionsPerUser = 8
)

// session is a signed-in person's own connection to NATS.
type session struct {
	user   string
	conn   *nats.Conn
	rights rights
	// token must come back with every form.
	token string
	// digest is the cookie's, so that the time a look-up takes tells nothing of it.
	digest [sha256.Size]byte
	expiry *time.Timer
}

type sessions struct {
	mu   sync.Mutex
	open []*session // Oldest first.
}

// start takes over a connection and returns the session's cookie. To make
// room it ends the user's oldest session, or else anybody's.
func (s *sessions) start(user string, conn *nats.Conn, may rights) string {
	cookie := rand.Text()
	started := &session{user: user, conn: conn, rights: may, token: rand.Text(), digest: sha256.Sum256([]byte(cookie))}
	s.mu.Lock()
	defer s.mu.Unlock()
	own := slices.DeleteFunc(slices.Clone(s.open), func(other *session) bool { return other.user != user })
	if len(own) >= maxSessionsPerUser {
		s.remove(own[0])
	} else if len(s.open) >= maxSessions {
		s.remove(s.open[0])
	}
	started.expiry = time.AfterFunc(sessionLifetime, func() { s.end(started) })
	s.open = append(s.open, started)
	return cookie
}

// find returns a cookie's session, unless NATS has since stopped accepting its user.
func (s *sessions) find(cookie string) *session {
	digest := sha256.Sum256([]byte(cookie))
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.open, func(open *session) bool { return open.digest == digest })
	if i < 0 {
		return nil
	}
	if found := s.open[i]; found.conn.IsClosed() {
		s.remove(found)
		return nil
	}
	return s.open[i]
}

func (s *sessions) end(ended *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(ended)
}

func (s *sessions) endAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.open) > 0 {
		s.remove(s.open[0])
	}
}

func (s *sessions) remove(ended *session) {
	s.open = slices.DeleteFunc(s.open, func(open *session) bool { return open == ended })
	ended.expiry.Stop()
	ended.conn.Close()
}
