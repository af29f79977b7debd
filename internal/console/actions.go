package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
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

// noticeCookie carries an action's outcome to the page that follows it. Unlike
// a part of the address, it is shown once and cannot be put into a link.
const noticeCookie = "opledger_notice"

// lastOutcome returns how the action before this page went, if there was one.
func (v *visit) lastOutcome() form {
	cookie, err := v.r.Cookie(noticeCookie)
	if err != nil {
		return form{}
	}
	v.setCookie(noticeCookie, v.r.URL.Path, "", -1)
	done, _ := url.QueryUnescape(cookie.Value) // A garbled one says nothing.
	return form{Done: done}
}

var errNoReason = &problemError{http.StatusUnprocessableEntity, "Give a reason.", "It is recorded with your name. Nothing was done."}

// field returns a form's text as it was meant: browsers send each line break as two characters.
func (v *visit) field(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(v.r.PostFormValue(name), "\r\n", "\n"))
}

// perform runs an action as the signed-in person. It sends them on to the
// page at path, or returns the form to show again.
func (v *visit) perform(action, path string, call func(context.Context, *client.Client) (string, error)) (again form, refused bool) {
	ledger, err := v.session.ledger()
	if err == nil && action != "refresh" && v.field("reason") == "" {
		err = errNoReason
	}
	var outcome string
	if err == nil {
		ctx, cancel := context.WithTimeout(v.ctx(), actTimeout)
		defer cancel()
		outcome, err = call(ctx, ledger)
	}
	if err != nil {
		return form{Action: action, Values: v.r.PostForm, Problem: refusal(err, v.session, action)}, true
	}
	v.setCookie(noticeCookie, path, url.QueryEscape(outcome), 30)
	v.redirect(path)
	return form{}, false
}

// actions are all that can be done to an operation. None makes a new one.
var actions = map[string]func(context.Context, *client.Client, events.OperationID, *visit) (outcome string, err error){
	"refresh": refresh,
	"resend": func(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
		_, err := ledger.Resend(ctx, id, v.field("reason"))
		return "One more attempt was ordered, under the same key.", err
	},
	"resolve": resolve,
	"review": func(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
		_, err := ledger.Resolve(ctx, id, events.Resolution{Verdict: events.VerdictReviewed, Reason: v.field("reason")}, false)
		return "Your review is recorded.", err
	},
}

func (c *Console) act(v *visit) error {
	id, name := events.OperationID(v.r.PathValue("id")), v.r.PathValue("action")
	action, known := actions[name]
	if !known || !id.Valid() {
		return errNoPage
	}
	again, refused := v.perform(name, operationPath(id), func(ctx context.Context, ledger *client.Client) (string, error) {
		return action(ctx, ledger, id, v)
	})
	if refused {
		return c.showOperation(v, again)
	}
	return nil
}

func refresh(ctx context.Context, ledger *client.Client, id events.OperationID, _ *visit) (string, error) {
	operation, err := ledger.Refresh(ctx, id)
	return cmp.Or(operation.Notice, "The provider was asked. Its answer is in the timeline."), err
}

func resolve(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
	operation, err := ledger.Resolve(ctx, id, events.Resolution{
		Verdict: events.Verdict(v.field("outcome")), Reason: v.field("reason"), Evidence: v.field("evidence"),
		ProviderReference: events.Reference(v.field("provider_reference")),
	}, v.field("override") != "")
	return cmp.Or(operation.Notice, "Your decision is recorded."), err
}
