package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/opledger/opledger/events"
)

//go:embed templates static
var files embed.FS

// pages holds each page's template, joined with the layout and the shared parts.
var pages = func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // The pattern is well formed.
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
}()

// asset returns a static file's address, which changes with its content.
func asset(name string) (string, error) {
	data, err := files.ReadFile("static/" + name)
	return "/static/" + name + "?v=" + string(events.Sum(data)[:10]), err
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("name"))
}

// visit is one request for a page.
type visit struct {
	w       http.ResponseWriter
	r       *http.Request
	session *session
	// self is where the page can be fetched again, if not at the request's address.
	self string
	// health is found out once, when it is first wanted.
	health func() health
}

func (v *visit) ctx() context.Context { return v.r.Context() }

func (v *visit) redirect(to string) { http.Redirect(v.w, v.r, to, http.StatusSeeOther) }

// missing says that something does not exist, unless the views may only be lacking it for now.
func (v *visit) missing(problem *problemError) error {
	if v.health().Rebuilding {
		return errRebuilding
	}
	return problem
}

// frame is what the layout gets. Page is the page's own data.
type frame struct {
	Name, Title, Self, Search string
	SignedIn                  bool
	User, Token               string
	Health                    health
	Page                      any
}

func (c *Console) render(v *visit, status int, name, title string, page any) {
	f := frame{Name: name, Title: title, Self: v.self, Search: v.r.URL.Query().Get("q"), Page: page}
	if f.Self == "" && v.r.Method == http.MethodGet && status == http.StatusOK {
		f.Self = v.r.URL.RequestURI()
	}
	if v.session != nil {
		f.SignedIn, f.User, f.Token, f.Health = true, v.session.user, v.session.token, v.health()
	}
	var html bytes.Buffer
	if err := pages[name].ExecuteTemplate(&html, "layout", f); err != nil {
		c.logger.Error("a console page cannot be drawn", "page", name, "error", err)
		http.Error(v.w, "This page cannot be drawn. The projector's log has the cause.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // The browser has gone.
}

// problemError is a failure in words for the person who met it.
type problemError struct {
	Status        int
	Title, Advice string
}

func (p *problemError) Error() string { return p.Title }

var (
	errNoPage      = &problemError{http.StatusNotFound, "There is no such page", "Check the address, or search for an order or an id."}
	errForeignForm = &problemError{http.StatusForbidden, "That form came from another site", "Nothing was done."}
	errStaleForm   = &problemError{http.StatusForbidden, "That form has expired", "Nothing was done. Go back, reload the page and try again."}
	errBadForm     = &problemError{http.StatusBadRequest, "That request cannot be read", "It is malformed or longer than 64 KiB. Nothing was done."}
	errNoViews     = &problemError{
		http.StatusServiceUnavailable, "The views cannot be read",
		"Payments are not affected. The projector's log has the cause; meanwhile, ledger order and ledger get still answer.",
	}
)

func (c *Console) fail(v *visit, err error) {
	problem, known := errors.AsType[*problemError](err)
	if !known {
		if v.ctx().Err() == nil {
			c.logger.Error("a console page failed", "path", v.r.URL.Path, "error", err)
		}
		problem = errNoViews
	}
	v.self = ""
	c.render(v, problem.Status, "problem", problem.Title, problem)
}
