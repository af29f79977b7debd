package console

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/opledger/opledger/providers"
)

const (
	maxFormBytes = 64 << 10
	policy       = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// guard applies what holds for every request, signed in or not.
func (c *Console) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		switch {
		case c.anybody != nil && !isLocal(r):
			http.Error(w, "This console has no login, so it answers only on its own machine, at localhost or a loopback address, "+
				"and not through a proxy. To share it, give NATS users.", http.StatusMisdirectedRequest)
		case !isLocal(r) && !isEncrypted(r):
			http.Error(w, "This console takes passwords, so beyond its own machine it needs HTTPS. "+
				"Put a proxy with TLS in front that sets X-Forwarded-Proto: https.", http.StatusForbidden)
		case origins.Check(r) != nil:
			c.fail(&visit{w: w, r: r}, errForeignForm)
		case r.ParseForm() != nil:
			c.fail(&visit{w: w, r: r}, errBadForm)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// proxyHeaders are added by proxies and tunnels, and never by a browser.
var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Cf-Connecting-Ip"}

// isLocal reports whether a request comes straight from a program on this machine. The name counts too:
// another site can point its own at 127.0.0.1, and would then be the same origin.
func isLocal(r *http.Request) bool {
	origin, _ := url.Parse(r.Header.Get("Origin"))
	return providers.IsLoopback(r.RemoteAddr) && providers.IsLoopback(r.Host) && (origin == nil || origin.Host == "" || providers.IsLoopback(origin.Host)) &&
		r.ProtoAtLeast(1, 1) && // nginx adds no header unless it is told to, but speaks HTTP/1.0.
		!slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" })
}

// isEncrypted believes a proxy: whoever claims HTTPS falsely exposes only their own password.
func isEncrypted(r *http.Request) bool {
	first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Proto"), ",")
	return strings.EqualFold(strings.TrimSpace(first), "https")
}

// signedIn runs a page for a person with a session, and a form only with that session's token.
func (c *Console) signedIn(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, session: c.sessionOf(r)}
		if v.session == nil {
			next := url.Values{}
			if r.Method == http.MethodPost && r.URL.Path != "/logout" {
				next = url.Values{"next": {formPage(r.URL)}, "unsent": {"1"}}
			} else if r.Method == http.MethodGet && r.URL.Path != "/" {
				next.Set("next", r.URL.RequestURI())
			}
			v.redirect(link("/login", next))
			return
		}
		v.health = sync.OnceValue(func() health { return c.health(v.ctx()) })
		if r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(r.PostFormValue("token")), []byte(v.session.token)) != 1 {
			c.fail(v, errStaleForm)
			return
		}
		if err := handle(v); err != nil {
			c.fail(v, err)
		}
	})
}

func (c *Console) sessionOf(r *http.Request) *session {
	if c.anybody != nil {
		return c.anybody
	}
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return nil
	}
	return c.sessions.find(cookie.Value)
}
