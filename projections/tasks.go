package projections

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
)

// TaskKind is a sort of thing that needs a person.
type TaskKind string

// The kinds of task.
const (
	// TaskRecovery is an account whose recovery from a loss has not ended.
	TaskRecovery TaskKind = "recovery"
	// TaskDamage is a history with a damaged record. An order that has one is in quarantine.
	TaskDamage TaskKind = "damage"
	// TaskPause is an account that sends nothing until a person resumes it.
	TaskPause TaskKind = "pause"
	// TaskUnknown is an unknown operation that the ledger has no means left to end.
	TaskUnknown     TaskKind = "unknown"
	TaskApproval    TaskKind = "approval"
	TaskDiscrepancy TaskKind = "discrepancy"
	TaskDispute     TaskKind = "dispute"
	TaskBreak       TaskKind = "break"
	TaskWebhook     TaskKind = "webhook"
)

// TaskKinds lists every kind, the most urgent first.
func TaskKinds() []TaskKind {
	return []TaskKind{TaskRecovery, TaskDamage, TaskPause, TaskUnknown, TaskApproval, TaskDiscrepancy, TaskDispute, TaskBreak, TaskWebhook}
}

// Task is one thing that needs a person.
type Task struct {
	Kind TaskKind `db:"-"`
	// ID tells it from the others of its kind. That of a break or a webhook is the one that explain takes.
	ID        string
	Account   events.AccountName
	OrderID   events.OrderID     `db:"order_id"`
	Operation events.OperationID `db:"operation_id"`
	Reference events.Reference
	events.Money
	// Code is the reason, verdict, kind of discrepancy or break, the webhook's name, or who proposes a resume. Detail is in words.
	Code, Detail string
	// Actor is who paused, or who proposed.
	Actor           events.Actor
	Since, Deadline time.Time
	// Rank orders the tasks of a kind.
	Rank time.Time
}

// source selects the tasks of a kind, with the columns of Task.
func (k TaskKind) source(d *dialect, now time.Time) clause {
	const (
		ofOperation = "o.account, o.order_id, o.id AS operation_id, "
		discrepant  = " FROM discrepancies d JOIN operations o ON o.id = d.operation_id "
		discrepancy = "SELECT o.id || ' ' || d.kind || ' ' || d.provider_reference AS id, " + ofOperation + "d.provider_reference AS reference, "
	)
	switch k {
	case TaskRecovery:
		return clause{sql: "SELECT account AS id, account, cause AS code, proposed_by AS actor, lost_to AS since, lost_to AS rank FROM recoveries"}
	case TaskDamage:
		return clause{"SELECT d.entity_id AS id, coalesce(o.account, '') AS account, coalesce(o.order_id, '') AS order_id, coalesce(o.id, '') AS operation_id, " +
			"coalesce(o.amount, 0) AS amount, coalesce(o.currency, '') AS currency, '' AS code, o.created_at AS since, coalesce(o.created_at, ?) AS rank " +
			"FROM (SELECT DISTINCT entity_id FROM damaged_records WHERE NOT mended AND entity_id <> '') d LEFT JOIN operations o ON o.id = d.entity_id", []any{never}}
	case TaskPause:
		return clause{sql: "SELECT account AS id, account, resume_proposed_by AS code, reason AS detail, paused_by AS actor, paused_at AS since, paused_at AS rank FROM paused_accounts"}
	case TaskUnknown:
		return clause{"SELECT o.id, " + ofOperation + "provider_reference AS reference, amount, currency, reason AS code, type AS detail, " +
			"state_since AS since, state_since AS rank FROM operations o" + d.indexedBy("operations_unknown") +
			" WHERE state = 'unknown' AND proposal = '' AND (due_at IS NULL AND NOT waiting OR send_before <= ? OR key_expires_at <= ?)", []any{now, now}}
	case TaskApproval:
		return clause{sql: "SELECT o.id, " + ofOperation + "provider_reference AS reference, amount, currency, proposal AS code, proposal_reason AS detail, " +
			"proposed_by AS actor, proposed_at AS since, proposed_at AS rank FROM operations o WHERE proposal <> ''"}
	case TaskDiscrepancy:
		return clause{sql: discrepancy + "o.amount, o.currency, d.kind AS code, d.detail, d.raised_at AS since, d.raised_at AS rank" +
			discrepant + "WHERE d.reviewed_at IS NULL AND d.kind <> 'dispute'"}
	case TaskDispute:
		return clause{discrepancy + "coalesce(p.amount, 0) AS amount, coalesce(p.currency, '') AS currency, coalesce(p.status, '') AS code, " +
			"coalesce(p.reason, '') AS detail, d.raised_at AS since, p.deadline, " +
			"coalesce(CASE WHEN p.status IN ('inquiry', 'open') THEN p.deadline END, ?) AS rank" + discrepant +
			"LEFT JOIN disputes p ON p.payment_id = d.operation_id AND p.id = " + // A dispute may have been flagged under another of its ids.
			"(SELECT coalesce(min(CASE x.id WHEN d.provider_reference THEN x.id END), min(x.id)) FROM disputes x WHERE x.payment_id = d.operation_id) " +
			"WHERE d.reviewed_at IS NULL AND d.kind = 'dispute'", []any{never}}
	case TaskBreak:
		return clause{sql: "SELECT id, account, order_id, operation_id, provider_reference AS reference, " +
			"CASE their_currency WHEN '' THEN ours ELSE theirs END AS amount, CASE their_currency WHEN '' THEN our_currency ELSE their_currency END AS currency, " +
			"kind AS code, detail, occurred_at AS since, occurred_at AS rank FROM breaks WHERE explained_at IS NULL"}
	case TaskWebhook:
		return clause{sql: "SELECT break_id AS id, account, provider_reference AS reference, amount, currency, name AS code, " +
			"received_at AS since, received_at AS rank FROM unmatched_webhooks WHERE " + webhookIsOpen}
	}
	return clause{}
}

// never ranks a task that has no time after those that have one.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// TaskFilter picks tasks, as of Now. Its other fields, when empty, pick all.
type TaskFilter struct {
	Now     time.Time
	Kind    TaskKind
	Code    string
	Account events.AccountName
	// From and To bound Since.
	From, To time.Time
	// After is the previous page's Next.
	After string
	Size  int
}

func (f TaskFilter) from(kind TaskKind, d *dialect) clause {
	source := kind.source(d, f.Now)
	return clause{"FROM (" + source.sql + ") t WHERE 1 = 1", source.args}.
		equal("account", string(f.Account)).equal("code", f.Code).during("since", f.From, f.To)
}

// TaskPage is part of the list of tasks, the most urgent first.
type TaskPage struct {
	Rows []Task
	// Webhooks has the webhook behind each task of that kind.
	Webhooks map[string]UnmatchedWebhook
	// Next is the After of the following page, or empty on the last.
	Next string
}

// Tasks returns a page of the tasks that pass the filter.
func (s *Store) Tasks(ctx context.Context, filter TaskFilter) (page TaskPage, err error) {
	size, kinds := cmp.Or(filter.Size, pageSize), TaskKinds()
	afterKind, cursor, _ := strings.Cut(filter.After, "~")
	kinds = kinds[max(0, slices.Index(kinds, TaskKind(afterKind))):]
	err = s.read(ctx, func(db session) error {
		for _, kind := range kinds {
			if cmp.Or(filter.Kind, kind) != kind || len(page.Rows) > size {
				continue
			}
			from := filter.from(kind, db.dialect)
			if rank, id, ok := splitCursor(cursor); ok && kind == TaskKind(afterKind) {
				from = from.and("(rank, id) > (?, ?)", rank, id)
			}
			rows, err := list[Task](ctx, db, "SELECT * "+from.sql+" ORDER BY rank, id LIMIT ?", append(from.args, size+1-len(page.Rows))...)
			if err != nil {
				return err
			}
			for _, task := range rows {
				task.Kind = kind
				page.Rows = append(page.Rows, task)
			}
		}
		if len(page.Rows) > size {
			last := page.Rows[size-1]
			page.Rows, page.Next = page.Rows[:size], string(last.Kind)+"~"+joinCursor(last.Rank, last.ID)
		}
		return page.addWebhooks(ctx, db)
	})
	return page, err
}

func (p *TaskPage) addWebhooks(ctx context.Context, db session) error {
	var ids []string
	for _, task := range p.Rows {
		if task.Kind == TaskWebhook {
			ids = append(ids, task.ID)
		}
	}
	webhooks, err := listIn[UnmatchedWebhook](ctx, db, unmatchedTable.selectAll()+"WHERE break_id IN", ids)
	p.Webhooks = make(map[string]UnmatchedWebhook, len(webhooks))
	for _, webhook := range webhooks {
		p.Webhooks[string(webhook.BreakID)] = webhook
	}
	return err
}

// CountTasks counts the tasks that pass the filter, for every kind.
func (s *Store) CountTasks(ctx context.Context, filter TaskFilter) (map[TaskKind]int64, error) {
	counts := map[TaskKind]int64{}
	return counts, s.read(ctx, func(db session) (err error) {
		for _, kind := range TaskKinds() {
			from := filter.from(kind, db.dialect)
			query := clause{"SELECT count(*) " + from.sql, from.args}
			if kind == TaskBreak && filter.From.IsZero() && filter.To.IsZero() { // They can be many.
				query = clause{sql: "SELECT CAST(coalesce(sum(open), 0) AS BIGINT) FROM break_totals WHERE 1 = 1"}.
					equal("account", string(filter.Account)).equal("kind", filter.Code)
			}
			if counts[kind], _, err = first[int64](ctx, db, query.sql, query.args...); err != nil {
				return err
			}
		}
		return nil
	})
}
