package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
)

// maxClosed bounds what one form closes.
const maxClosed = 2000

const adviceUnticked = "The same review would close a dispute or a newer discrepancy that you did not tick. Tick that too, or review it on the order's page."

var (
	errNothingTicked = &problemError{http.StatusUnprocessableEntity, "Tick what you want to close.", "Nothing was done."}
	errListChanged   = &problemError{http.StatusConflict, "The list has changed since you looked.", "Nothing was done. Look it over, and close it again."}
)

var taskWords = map[projections.TaskKind]string{
	projections.TaskRecovery:    "Recoveries",
	projections.TaskDamage:      "Damaged histories",
	projections.TaskPause:       "Paused accounts",
	projections.TaskUnknown:     "Stuck unknowns",
	projections.TaskApproval:    "Approvals",
	projections.TaskDiscrepancy: "Discrepancies",
	projections.TaskDispute:     "Disputes",
	projections.TaskBreak:       "Breaks",
	projections.TaskWebhook:     "Unmatched webhooks",
}

func taskLabel(kind projections.TaskKind) string { return taskWords[kind] }

// task is a row of the list, in words.
type task struct {
	projections.Task
	Title, Why, Tone string
	// Link is the page on which to deal with it, and Do what this person can do there.
	Link, Do string
	// Tick is its value in the form that closes many. It is empty if this person cannot close it.
	Tick string
	// First means that it starts its kind on the page.
	First bool
}

func (v *visit) describe(t projections.Task, hook projections.UnmatchedWebhook) task {
	may, row := v.session.rights, task{Task: t, Link: operationPath(t.Operation), Tone: "warn"}
	offer := func(allowed bool, action string) string { return map[bool]string{true: action}[allowed] }
	switch t.Kind {
	case projections.TaskRecovery:
		row.Title, row.Link, row.Tone = string(t.Account)+" is in recovery", "/health", "bad"
		row.Why = "The log has lost records, so the ledger may have forgotten payments. It ends when the provider's reports cover the lost time."
		if t.Actor != "" {
			row.Why += fmt.Sprintf(" %s proposes to end it without them, which a second operator must confirm.", t.Actor)
		}
	case projections.TaskDamage:
		row.Title, row.Link, row.Tone = "Damaged history", "/damage", "bad"
		row.Why = "One of its records fails its check, so the ledger leaves it alone. An operator must reinstate or salvage it."
	case projections.TaskPause:
		row.Title, row.Link = string(t.Account)+" is paused", "/health"
		row.Why = fmt.Sprintf("Paused by %s: %s. Its operations wait until an operator resumes it.", t.Actor, strings.TrimSuffix(t.Detail, "."))
		if t.Code != "" {
			row.Why = fmt.Sprintf("Paused by %s: %s. %s proposes to resume it before the recovery has ended, which a second operator must confirm.",
				t.Actor, strings.TrimSuffix(t.Detail, "."), t.Code)
		}
	case projections.TaskUnknown:
		row.Title, row.Do = label(t.Detail)+" of unknown outcome", offer(may.Resolve, "Resolve")
		row.Why = "The ledger has no means left to find out: " + reasonWords(events.Reason(t.Code)) + ". Look for it at the provider."
	case projections.TaskApproval:
		row.Title, row.Do = "Override by "+string(t.Actor), offer(may.Override && string(t.Actor) != v.session.user, "Approve")
		row.Why = fmt.Sprintf("A second operator must agree that it %s. The reason given: %s", verdictWords(t.Code), t.Detail)
	case projections.TaskDiscrepancy:
		row.Title, row.Why, row.Tone = discrepancyLabel(events.DiscrepancyKind(t.Code)), sentence(plain(t.Detail)), "bad"
		if row.Tick = offer(may.Resolve, t.ID); events.DiscrepancyKind(t.Code) == events.DiscrepancyOutside {
			row.Money = events.Money{} // It is the payment's, and would be read as what moved outside.
		}
	case projections.TaskDispute:
		row.Title, row.Why, row.Tick = "Dispute", disputeWords(t), offer(may.Resolve, t.ID)
		if !awaitsAnswer(events.DisputeStatus(t.Code)) {
			row.Deadline = time.Time{}
		}
	case projections.TaskBreak:
		row.Title, row.Why, row.Link = breakLabel(reconcile.BreakKind(t.Code)), sentence(plain(t.Detail)), breakPath(events.BreakID(t.ID))
		row.Tick = offer(may.Explain, t.ID)
	case projections.TaskWebhook:
		row.Title, row.Why, row.Tone = webhookOutcome(hook), webhookCause(hook, v.health().reportFailures()), webhookTone(hook)
		if row.Link, row.Tick = "/webhooks", offer(may.Explain, t.ID); t.Reference != "" {
			row.Link = link("/operations", url.Values{"q": {string(t.Reference)}})
		}
	}
	return row
}

func disputeWords(t projections.Task) string {
	why := "The customer disputes the payment"
	if t.Detail != "" {
		why += " (reason: " + words(t.Detail) + ")"
	}
	switch events.DisputeStatus(t.Code) {
	case events.DisputeWon, events.DisputeLost, events.DisputeClosed:
		return why + ". It is " + t.Code + ", and only awaits a review."
	case events.DisputeInquiry, events.DisputeOpen:
	}
	return why + ". Answer it in the provider's dashboard."
}

func (v *visit) taskFilter() (projections.TaskFilter, error) {
	from, to, err := v.period()
	return projections.TaskFilter{
		Now: time.Now(), Kind: projections.TaskKind(v.query("kind")), Code: v.query("code"), Account: v.account(), From: from, To: to, After: v.query("before"),
	}, err
}

func (c *Console) tasks(v *visit, filter projections.TaskFilter) (rows []task, next string, err error) {
	found, err := c.views.Tasks(v.ctx(), filter)
	for i, each := range found.Rows {
		row := v.describe(each, found.Webhooks[each.ID])
		row.First = i == 0 || found.Rows[i-1].Kind != each.Kind
		rows = append(rows, row)
	}
	return rows, found.Next, err
}

type todoPage struct {
	listPage[task]
	Kind   projections.TaskKind
	Counts map[projections.TaskKind]int64
	// Closable means that some row can be ticked. All, if not zero, is how many there are to close beyond this page too.
	Closable bool
	All      int64
	Form     form
	Action   string
}

func (c *Console) todo(v *visit) error { return c.showTodo(v, v.lastOutcome()) }

func (c *Console) showTodo(v *visit, sent form) error {
	filter, err := v.taskFilter()
	if err != nil {
		return err
	}
	page := todoPage{Kind: filter.Kind, Form: sent, Action: v.r.URL.RequestURI()}
	var next string
	if page.Rows, next, err = c.tasks(v, filter); err != nil {
		return err
	}
	if page.Counts, err = c.views.CountTasks(v.ctx(), filter); err != nil {
		return err
	}
	accounts, err := c.accountChoice(v)
	if err != nil {
		return err
	}
	choices := []choice{newChoice(v, "kind", "Show", "Everything", projections.TaskKinds(), taskLabel), accounts}
	if filter.Kind == projections.TaskBreak || filter.Code != "" {
		choices = slices.Insert(choices, 1, newChoice(v, "code", "Kind of break", "Any kind", reconcile.BreakKinds(), breakLabel))
	}
	page.listing = v.listing(next, choices...)
	page.Closable = slices.ContainsFunc(page.Rows, func(t task) bool { return t.Tick != "" })
	if count := page.Counts[filter.Kind]; page.Closable && count > int64(len(page.Rows)) {
		page.All = count
	}
	v.self = page.Action
	c.render(v, sent.status(), "todo", "To do", page)
	return nil
}

// closeTasks closes what was ticked, or all that the filter shows, with one reason.
func (c *Console) closeTasks(v *visit) error {
	query := v.r.URL.Query()
	query.Del("before")
	again, refused := c.perform(v, "close", link(v.r.URL.Path, query), func(ctx context.Context, ledger *client.Client) (string, error) {
		ids, err := c.ticked(v)
		if err != nil {
			return "", err
		}
		closed, left, err := closeAll(ctx, ledger, ids, v.field("reason"))
		if err != nil && closed > 0 {
			problem := refusal(err, v.session, "close")
			return "", &problemError{problem.Status, fmt.Sprintf("Only %d of %d were closed.", closed, len(ids)), problem.Title + " The rest are still listed."}
		}
		done := fmt.Sprintf("Closed %s, with your reason.", plural(int64(closed), "item"))
		switch {
		case err != nil || left == 0:
			return done, err
		case closed == 0:
			return "", &problemError{http.StatusConflict, "Nothing was closed.", adviceUnticked}
		}
		return fmt.Sprintf("%s Left %d open. %s", done, left, adviceUnticked), nil
	})
	if refused {
		return c.showTodo(v, again)
	}
	return nil
}

// ticked returns the ids to close. "All" means the number that the person saw, so that nothing newer is closed unseen.
func (c *Console) ticked(v *visit) ([]string, error) {
	ids := v.r.PostForm["item"]
	if seen := v.field("all"); seen != "" {
		filter, err := v.taskFilter()
		if err != nil {
			return nil, err
		}
		counts, err := c.views.CountTasks(v.ctx(), filter)
		if err != nil || strconv.FormatInt(counts[filter.Kind], 10) != seen {
			return nil, cmp.Or(err, error(errListChanged))
		}
		filter.After, filter.Size, ids = "", maxClosed, nil
		rows, _, err := c.tasks(v, filter)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			ids = append(ids, row.Tick)
		}
	}
	ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return id == "" })
	if len(ids) == 0 {
		return nil, errNothingTicked
	}
	return ids, nil
}

// closeAll reviews the operations whose discrepancies are among the ids, and explains the rest.
// It leaves an operation whose review would close more than the person meant to.
func closeAll(ctx context.Context, ledger *client.Client, ids []string, reason string) (closed, left int, err error) {
	var breaks []string
	ticked := map[events.OperationID][]string{}
	for _, id := range ids {
		if of, _, _ := strings.Cut(id, " "); events.OperationID(of).Valid() {
			ticked[events.OperationID(of)] = append(ticked[events.OperationID(of)], id)
		} else {
			breaks = append(breaks, id)
		}
	}
	for id, items := range ticked {
		op, err := ledger.Get(ctx, id)
		if err != nil {
			return closed, left, err
		}
		if closesMore(op, items) {
			left += len(items)
			continue
		}
		_, err = ledger.Resolve(ctx, id, events.Resolution{Verdict: events.VerdictReviewed, Reason: reason}, false)
		if err != nil && !errors.Is(err, client.ErrInvalidState) { // Somebody else has reviewed it.
			return closed, left, err
		}
		closed += len(items)
	}
	for some := range slices.Chunk(breaks, maxExplained) {
		if err := explain(ctx, ledger, some, reason); err != nil {
			return closed, left, err
		}
		closed += len(some)
	}
	return closed, left, nil
}

// closesMore reports whether a review would also close a dispute, or a discrepancy that is newer than those ticked.
func closesMore(op client.Operation, ticked []string) bool {
	isTicked := func(d client.Discrepancy) bool {
		return slices.Contains(ticked, fmt.Sprintf("%s %s %s", op.ID, d.Kind, d.Reference))
	}
	var newest time.Time
	for _, d := range op.Discrepancies {
		if isTicked(d) && d.RaisedAt.After(newest) {
			newest = d.RaisedAt
		}
	}
	return slices.ContainsFunc(op.Discrepancies, func(d client.Discrepancy) bool {
		return !d.Reviewed && !isTicked(d) && (d.Kind == events.DiscrepancyDispute || d.RaisedAt.After(newest))
	})
}
