package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

const (
	// repeatTime is how long the same form, sent again, is taken for a double click.
	repeatTime = 10 * time.Second
	// viewsTimeout is how long an action waits for the views to show what it did.
	viewsTimeout = 3 * time.Second
)

// form is how an action went. One that was refused is shown again as it was typed.
type form struct {
	Action  string
	Values  url.Values
	Problem *problemError
	Done    string
}

func (f form) status() int {
	if f.Problem != nil {
		return f.Problem.Status
	}
	return http.StatusOK
}

// Typed returns a field of an action's form, if that is the one to show again.
func (f form) Typed(action, field string) string {
	if f.Action != action {
		return ""
	}
	return f.Values.Get(field)
}

// Ticked reports whether an item of a list was ticked.
func (f form) Ticked(item string) bool { return slices.Contains(f.Values["item"], item) }

// outcomeCookie carries an action's outcome to the page that follows it. Unlike
// a part of the address, it is shown once and cannot be put into a link.
const outcomeCookie = "opledger_outcome"

// lastOutcome returns how the action before this page went, if there was one.
func (v *visit) lastOutcome() form {
	cookie, err := v.r.Cookie(outcomeCookie)
	if err != nil {
		return form{}
	}
	v.setCookie(outcomeCookie, v.r.URL.Path, "", -1)
	done, _ := url.QueryUnescape(cookie.Value) // A garbled one says nothing.
	return form{Done: done}
}

var errNoReason = &problemError{http.StatusUnprocessableEntity, "Give a reason.", "It is recorded with your name. Nothing was done."}

// field returns a form's text as it was meant: browsers send each line break as two characters.
func (v *visit) field(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(v.r.PostFormValue(name), "\r\n", "\n"))
}

// perform runs an action as the signed-in person. It sends them on to the
// page at an address, or returns the form to show again.
func (c *Console) perform(v *visit, action, address string, call func(context.Context, *client.Client) (string, error)) (again form, refused bool) {
	// A second click makes the browser drop the first request, whose action must go on.
	v.r = v.r.WithContext(context.WithoutCancel(v.ctx()))
	sent := events.Sum([]byte(v.r.URL.RequestURI() + " " + v.r.PostForm.Encode()))
	outcome, err, _ := c.performing.Do(string(sent), func() (any, error) {
		if done, repeated := c.performed.Get(sent); repeated && time.Since(done.at) < repeatTime && action != "refresh" {
			return done.outcome, nil
		}
		outcome, err := c.act(v, action, call)
		if err == nil {
			c.performed.Add(sent, performed{outcome, time.Now()})
		}
		return outcome, err
	})
	if err != nil {
		return form{Action: action, Values: v.r.PostForm, Problem: refusal(err, v.session, action)}, true
	}
	path, _, _ := strings.Cut(address, "?")
	done, _ := outcome.(string)
	v.setCookie(outcomeCookie, path, url.QueryEscape(done), 30)
	v.redirect(address)
	return form{}, false
}

// performed is a form that has had its effect.
type performed struct {
	outcome string
	at      time.Time
}

func (c *Console) act(v *visit, action string, call func(context.Context, *client.Client) (string, error)) (string, error) {
	ledger, err := v.session.ledger()
	if err != nil {
		return "", err
	}
	if action != "refresh" && v.field("reason") == "" {
		return "", errNoReason
	}
	acting, cancel := context.WithTimeout(v.ctx(), actTimeout)
	defer cancel()
	outcome, err := call(acting, ledger)
	waiting, cancel := context.WithTimeout(v.ctx(), viewsTimeout)
	defer cancel()
	_ = c.views.Await(waiting, c.log) // Views that are far behind say so on every page.
	return outcome, err
}

// actions are all that can be done to an operation. None makes a new one.
var actions = map[string]func(context.Context, *client.Client, events.OperationID, *visit) (outcome string, err error){
	"refresh": refresh,
	"resend": func(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
		_, err := ledger.Resend(ctx, id, v.field("reason"))
		return "One more attempt was ordered, under the same key.", err
	},
	"resolve": resolve,
	"review":  review,
}

func (c *Console) operate(v *visit) error {
	id, name := events.OperationID(v.r.PathValue("id")), v.r.PathValue("action")
	action, known := actions[name]
	if !known || !id.Valid() {
		return errNoPage
	}
	again, refused := c.perform(v, name, operationPath(id), func(ctx context.Context, ledger *client.Client) (string, error) {
		return action(ctx, ledger, id, v)
	})
	if refused {
		return c.showOperation(v, again)
	}
	return nil
}

// formPage returns the page that holds the form at an address.
func formPage(address *url.URL) string {
	if parts := strings.Split(address.EscapedPath(), "/"); len(parts) == 4 {
		return strings.Join(parts[:3], "/")
	}
	if address.Path == "/logout" {
		return "/"
	}
	return address.RequestURI()
}

// backToPage serves the address that a refused form leaves in the browser.
func backToPage(v *visit) error {
	v.redirect(formPage(v.r.URL))
	return nil
}

func refresh(ctx context.Context, ledger *client.Client, id events.OperationID, _ *visit) (string, error) {
	operation, err := ledger.Refresh(ctx, id)
	// Only a service may submit a cancel, so the ledger's advice to do that is of no use here.
	notice, _, advised := strings.Cut(operation.Notice, " To end the wait")
	if advised {
		notice += " The shop's own service can still end the wait, by cancelling the order."
	}
	return cmp.Or(plain(notice), "The provider was asked. Its answer is in the timeline."), err
}

var errOperationChanged = &problemError{http.StatusConflict, "The operation has changed since you looked.", "Nothing was done. Read its discrepancies, and record the review again."}

// review refuses a form from an older page, since it would also close what has been raised since.
func review(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
	operation, err := ledger.Get(ctx, id)
	if err != nil {
		return "", err
	}
	if seen, err := strconv.Atoi(v.field("version")); err == nil && seen < operation.Version {
		return "", errOperationChanged
	}
	_, err = ledger.Resolve(ctx, id, events.Resolution{Verdict: events.VerdictReviewed, Reason: v.field("reason")}, false)
	return "Your review is recorded.", err
}

func resolve(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
	operation, err := ledger.Resolve(ctx, id, events.Resolution{
		Verdict: events.Verdict(v.field("outcome")), Reason: v.field("reason"), Evidence: v.field("evidence"),
		ProviderReference: events.Reference(v.field("provider_reference")),
	}, v.field("override") != "")
	return cmp.Or(plain(operation.Notice), "Your verdict is recorded."), err
}
