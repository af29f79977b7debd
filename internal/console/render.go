package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/streams"
)

const (
	// lagTimeout is how long a page waits for a log that is connected but silent.
	lagTimeout = 2 * time.Second
	// lagWarning is the lag from which every page says that it is behind.
	lagWarning = 10 * time.Second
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
}

func (v *visit) ctx() context.Context { return v.r.Context() }

func (v *visit) redirect(to string) { http.Redirect(v.w, v.r, to, http.StatusSeeOther) }

// before returns where the requested page of a list starts.
func (v *visit) before() streams.Sequence {
	before, _ := strconv.ParseUint(v.r.FormValue("before"), 10, 63) // Anything else is the first page.
	return streams.Sequence(before)
}

// pager holds the links under a list. An empty one leads nowhere.
type pager struct{ Newest, Older string }

// cursor returns a page's Next as a link carries it.
func cursor(next streams.Sequence) string {
	if next == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(next), 10)
}

func (v *visit) pager(next string) (p pager) {
	query := v.r.URL.Query()
	if query.Del("before"); v.r.FormValue("before") != "" {
		p.Newest = link(v.r.URL.Path, query)
	}
	if query.Set("before", next); next != "" {
		p.Older = link(v.r.URL.Path, query)
	}
	return p
}

func link(path string, query url.Values) string {
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// frame is what the layout gets. Page is the page's own data.
type frame struct {
	Name, Title, Self, Search string
	SignedIn                  bool
	User, Token               string
	Health                    health
	Page                      any
}

// health is how far the views can be trusted right now.
type health struct {
	projections.Position
	Lag                projections.Lag
	LogDown, ViewsDown bool
	Damaged            int64
}

func (h health) Behind() bool { return h.Lag.Age >= lagWarning }

func (c *Console) health(ctx context.Context) (h health) {
	var err error
	if h.Position, err = c.views.Position(ctx); err != nil {
		return health{ViewsDown: true}
	}
	if h.Damaged, err = c.views.CountDamagedRecords(ctx); err != nil {
		return health{ViewsDown: true}
	}
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	h.Lag, err = c.views.Lag(ctx, c.log)
	h.LogDown = err != nil
	return h
}

func (c *Console) render(v *visit, status int, name, title string, page any) {
	f := frame{Name: name, Title: title, Self: v.self, Search: v.r.URL.Query().Get("q"), Page: page}
	if f.Self == "" && v.r.Method == http.MethodGet && status == http.StatusOK {
		f.Self = v.r.URL.RequestURI()
	}
	if v.session != nil {
		f.SignedIn, f.User, f.Token, f.Health = true, v.session.user, v.session.token, c.health(v.ctx())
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
