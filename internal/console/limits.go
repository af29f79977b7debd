package console

import (
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

// A name is limited for each address, not overall: otherwise anybody could
// lock an operator out during an incident.
const (
	attemptsPerName    = 5
	nameRefill         = 30 * time.Second
	attemptsPerAddress = 30
	addressRefill      = 2 * time.Second
	rememberedLimits   = 4096
)

type limitKey struct {
	network netip.Prefix
	user    string
}

type loginLimits struct {
	mu     sync.Mutex
	limits *simplelru.LRU[limitKey, *rate.Limiter]
}

func newLoginLimits() *loginLimits {
	limits, _ := simplelru.NewLRU[limitKey, *rate.Limiter](rememberedLimits, nil) // It refuses only a size below one.
	return &loginLimits{limits: limits}
}

// allow counts an attempt before it is made, so that parallel ones count too.
func (l *loginLimits) allow(r *http.Request, user string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.take(keyOf(r, ""), addressRefill, attemptsPerAddress) && l.take(keyOf(r, user), nameRefill, attemptsPerName)
}

// forgive clears a name's attempts once its password has proved right.
func (l *loginLimits) forgive(r *http.Request, user string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limits.Remove(keyOf(r, user))
}

func (l *loginLimits) take(key limitKey, refill time.Duration, burst int) bool {
	limiter, known := l.limits.Get(key)
	if !known {
		limiter = rate.NewLimiter(rate.Every(refill), burst)
		l.limits.Add(key, limiter)
	}
	return limiter.Allow()
}

// keyOf takes an IPv6 network for one address, as one machine can have all of it.
func keyOf(r *http.Request, user string) limitKey {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := remote.Addr().Unmap()
	return limitKey{netip.PrefixFrom(address, min(64, address.BitLen())).Masked(), user}
}
