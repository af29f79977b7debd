package console

import (
	"crypto/subtle"
	"net/http"
	"net/url"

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
		case c.anybody != nil && !providers.IsLoopback(r.Host):
			// Another site can point its own name at 127.0.0.1, and would then be the same origin.
			http.Error(w, "This console has no login, so it answers only at localhost or a loopback address.", http.StatusMisdirectedRequest)
		case origins.Check(r) != nil:
			c.fail(&visit{w: w, r: r}, errForeignForm)
		case r.ParseForm() != nil:
			c.fail(&visit{w: w, r: r}, errBadForm)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// signedIn runs a page for a person with a session, and a form only with that session's token.
func (c *Console) signedIn(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, session: c.sessionOf(r)}
		if v.session == nil {
			next := url.Values{}
			if r.Method == http.MethodGet && r.URL.Path != "/" {
				next.Set("next", r.URL.RequestURI())
			}
			v.redirect(link("/login", next))
			return
		}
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
