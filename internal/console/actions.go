package console

import (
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

// done holds what the address may ask a page to say, so that a link cannot put words in its mouth.
var done = map[string]string{
	"refresh": "The provider was asked. Its answer is at the end of the timeline.",
	"unasked": "Nothing new: this provider cannot be asked. Its news comes by webhook or report.",
	"resend":  "One more attempt was ordered, under the same key.",
	"resolve": "Your decision is recorded.",
	"propose": "Your override is proposed. It takes effect when another operator gives it too.",
	"review":  "Your review is recorded.",
	"explain": "Your explanation is recorded.",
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
	v.redirect(path + "?done=" + outcome)
	return form{}, false
}

// actions are all that can be done to an operation. None makes a new one.
var actions = map[string]func(context.Context, *client.Client, events.OperationID, *visit) (outcome string, err error){
	"refresh": refresh,
	"resend": func(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
		_, err := ledger.Resend(ctx, id, v.field("reason"))
		return "resend", err
	},
	"resolve": resolve,
	"review": func(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
		_, err := ledger.Resolve(ctx, id, events.Resolution{Verdict: events.VerdictReviewed, Reason: v.field("reason")}, false)
		return "review", err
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
	if operation.Notice != "" {
		return "unasked", err
	}
	return "refresh", err
}

func resolve(ctx context.Context, ledger *client.Client, id events.OperationID, v *visit) (string, error) {
	operation, err := ledger.Resolve(ctx, id, events.Resolution{
		Verdict: events.Verdict(v.field("outcome")), Reason: v.field("reason"), Evidence: v.field("evidence"),
		ProviderReference: events.Reference(v.field("provider_reference")),
	}, v.field("override") != "")
	if operation.OverrideProposedBy != "" && operation.State.Open() {
		return "propose", err
	}
	return "resolve", err
}
