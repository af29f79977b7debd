package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"
)

// maxCredentialBytes keeps a login inside the first line that NATS will read.
const maxCredentialBytes = 512

var (
	errNoCredentials  = &problemError{http.StatusBadRequest, "Enter your user name and password.", ""}
	errBadCredentials = &problemError{http.StatusUnauthorized, "That user name and password were not accepted.", ""}
	errManyLogins     = &problemError{http.StatusTooManyRequests, "Too many attempts. Wait a minute, then try again.", ""}
	errNoRole         = &problemError{http.StatusForbidden, "This user has no role in the ledger.", ""}
	errNoLoginCheck   = &problemError{http.StatusServiceUnavailable, "The ledger is not answering, so your login cannot be checked. Try again shortly.", ""}
)

type loginPage struct {
	Name, Next, Problem string
}

func (c *Console) loginForm(w http.ResponseWriter, r *http.Request) {
	v, next := &visit{w: w, r: r}, localPath(r.FormValue("next"))
	if c.sessionOf(r) != nil {
		v.redirect(next)
		return
	}
	page := loginPage{Next: next}
	if r.FormValue("unsent") != "" {
		page.Problem = "Your session had ended, so your form was not sent and nothing was done. Sign in, and send it again."
	}
	c.render(v, http.StatusOK, "login", "Sign in", page)
}

func (c *Console) login(w http.ResponseWriter, r *http.Request) {
	v := &visit{w: w, r: r}
	form := loginPage{Name: strings.TrimSpace(r.PostFormValue("user")), Next: localPath(r.PostFormValue("next"))}
	if c.signIn == nil {
		v.redirect(form.Next)
		return
	}
	conn, problem := c.authenticate(r, form.Name, r.PostFormValue("password"))
	if problem != nil {
		// The name is left out: people type passwords into the wrong field.
		c.logger.Warn("console login refused", "from", r.RemoteAddr, "status", problem.Status)
		form.Problem = problem.Title
		c.render(v, problem.Status, "login", "Sign in", form)
		return
	}
	if previous := c.sessionOf(r); previous != nil {
		c.sessions.end(previous)
	}
	c.logins.forgive(r, form.Name)
	c.logger.Info("console login", "user", form.Name, "from", r.RemoteAddr)
	v.setCookie(sessionCookie, "/", c.sessions.start(form.Name, conn, rightsOf(r.Context(), conn)), int(sessionLifetime.Seconds()))
	v.redirect(form.Next)
}

func (c *Console) authenticate(r *http.Request, user, password string) (*nats.Conn, *problemError) {
	switch {
	case user == "" || password == "":
		return nil, errNoCredentials
	case len(user)+len(password) > maxCredentialBytes:
		return nil, errBadCredentials
	case !c.logins.allow(r, user):
		return nil, errManyLogins
	}
	conn, err := c.signIn(user, password)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, errBadCredentials
	}
	if err != nil {
		c.logger.Error("console login failed", "error", err)
		return nil, errNoLoginCheck
	}
	ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
	defer cancel()
	// NATS may know the user from another account, so the ledger must know them too.
	if problem := vouch(ctx, conn, user); problem != nil {
		conn.Close()
		return nil, problem
	}
	return conn, nil
}

func (c *Console) logout(v *visit) error {
	if c.anybody == nil {
		c.sessions.end(v.session)
		v.setCookie(sessionCookie, "/", "", -1)
	}
	v.redirect("/login")
	return nil
}

func (v *visit) setCookie(name, path, value string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: path, MaxAge: seconds, HttpOnly: true,
		// Lax lets a link in an alert open its page. No GET changes anything.
		SameSite: http.SameSiteLaxMode,
		Secure:   isEncrypted(v.r),
	})
}

// localPath returns a path of this console, whatever it is given.
func localPath(next string) string {
	parsed, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(parsed.Path, `\`) {
		return "/"
	}
	return next
}
