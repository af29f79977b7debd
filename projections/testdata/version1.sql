-- The views as the first release laid them out on SQLite.
CREATE TABLE operations (sequence INTEGER NOT NULL, id TEXT NOT NULL, idempotency_key TEXT NOT NULL, fingerprint TEXT NOT NULL, created_at DATETIME, order_id TEXT NOT NULL, type TEXT NOT NULL, reference TEXT NOT NULL, account TEXT NOT NULL, amount INTEGER NOT NULL, currency TEXT NOT NULL, capture TEXT NOT NULL, payment_id TEXT NOT NULL, generation INTEGER NOT NULL, supersedes TEXT NOT NULL, superseded_by TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL, may_pay_again BOOLEAN NOT NULL, provider_reference TEXT NOT NULL, attempts INTEGER NOT NULL, last_class TEXT NOT NULL, last_rule TEXT NOT NULL, authorized INTEGER NOT NULL, captured INTEGER NOT NULL, refunded INTEGER NOT NULL, disputed INTEGER NOT NULL, capturing INTEGER NOT NULL, refunding INTEGER NOT NULL, fulfilment_id TEXT NOT NULL, fulfilled_by TEXT NOT NULL, fulfilled_at DATETIME, state_since DATETIME, updated_at DATETIME, key_expires_at DATETIME, send_before DATETIME, due_at DATETIME, hold_expires_at DATETIME, version INTEGER NOT NULL, damaged BOOLEAN NOT NULL, PRIMARY KEY (sequence));
CREATE INDEX operations_id ON operations (id);
CREATE INDEX operations_unknown ON operations (state_since, sequence) WHERE state = 'unknown';
CREATE INDEX operations_send_before ON operations (send_before, sequence) WHERE send_before IS NOT NULL;
CREATE INDEX operations_hold ON operations (hold_expires_at, sequence) WHERE hold_expires_at IS NOT NULL;
CREATE TABLE duplicate_references (operation_id TEXT NOT NULL, provider_reference TEXT NOT NULL, account TEXT NOT NULL, PRIMARY KEY (operation_id, provider_reference));
CREATE TABLE operations_per_minute (start DATETIME, account TEXT NOT NULL, type TEXT NOT NULL, state TEXT NOT NULL, operations INTEGER NOT NULL, PRIMARY KEY (start, account, type, state));
CREATE TABLE operations_per_hour (start DATETIME, account TEXT NOT NULL, type TEXT NOT NULL, state TEXT NOT NULL, operations INTEGER NOT NULL, PRIMARY KEY (start, account, type, state));
CREATE TABLE operation_totals (account TEXT NOT NULL, type TEXT NOT NULL, state TEXT NOT NULL, operations INTEGER NOT NULL, PRIMARY KEY (account, type, state));
CREATE TABLE attempts_per_minute (start DATETIME, account TEXT NOT NULL, class TEXT NOT NULL, attempts INTEGER NOT NULL, retries INTEGER NOT NULL, PRIMARY KEY (start, account, class));
CREATE TABLE attempts_per_hour (start DATETIME, account TEXT NOT NULL, class TEXT NOT NULL, attempts INTEGER NOT NULL, retries INTEGER NOT NULL, PRIMARY KEY (start, account, class));
CREATE VIEW orders AS 
SELECT f.order_id, p.id AS payment_id, p.state, p.may_pay_again, p.account, p.amount, p.currency,
	p.authorized, p.captured, p.refunded, p.disputed, f.fulfilment_id, f.fulfilled_at,
	(SELECT count(*) FROM operations o WHERE o.order_id = f.order_id) AS operations,
	f.created_at,
	(SELECT max(o.updated_at) FROM operations o WHERE o.order_id = f.order_id) AS updated_at
FROM operations f JOIN operations p ON p.order_id = f.order_id
WHERE f.type = 'payment' AND f.generation = 0 AND p.type = 'payment'
	AND (p.id = f.fulfilled_by OR f.fulfilled_by = '' AND p.superseded_by = '');
CREATE TABLE discrepancies (operation_id TEXT NOT NULL, kind TEXT NOT NULL, provider_reference TEXT NOT NULL, detail TEXT NOT NULL, sequence INTEGER NOT NULL, raised_at DATETIME, reviewed_at DATETIME, reviewed_by TEXT NOT NULL, PRIMARY KEY (operation_id, kind, provider_reference));
CREATE TABLE unmatched_webhooks (entity_id TEXT NOT NULL, receipt_id TEXT NOT NULL, sequence INTEGER NOT NULL, account TEXT NOT NULL, name TEXT NOT NULL, provider_reference TEXT NOT NULL, amount INTEGER NOT NULL, currency TEXT NOT NULL, received_at DATETIME, matched_at DATETIME, operation_id TEXT NOT NULL, PRIMARY KEY (entity_id, receipt_id));
CREATE TABLE refused_intents (sequence INTEGER NOT NULL, source TEXT NOT NULL, message_id TEXT NOT NULL, order_id TEXT NOT NULL, code TEXT NOT NULL, field TEXT NOT NULL, message TEXT NOT NULL, refused_at DATETIME, PRIMARY KEY (sequence));
CREATE TABLE paused_accounts (account TEXT NOT NULL, reason TEXT NOT NULL, paused_by TEXT NOT NULL, paused_at DATETIME, PRIMARY KEY (account));
CREATE TABLE damaged_records (sequence INTEGER NOT NULL, entity_id TEXT NOT NULL, cause TEXT NOT NULL, PRIMARY KEY (sequence));
CREATE TABLE report_lines (id TEXT NOT NULL, account TEXT NOT NULL, type TEXT NOT NULL, name TEXT NOT NULL, booked_at DATETIME, operation_id TEXT NOT NULL, payment_reference TEXT NOT NULL, reference TEXT NOT NULL, gross INTEGER NOT NULL, gross_currency TEXT NOT NULL, booked INTEGER NOT NULL, currency TEXT NOT NULL, fee INTEGER NOT NULL, payout_id TEXT NOT NULL, order_id TEXT NOT NULL, scope TEXT NOT NULL, PRIMARY KEY (id, account));
CREATE TABLE coverage (account TEXT NOT NULL, basis TEXT NOT NULL, starts_at DATETIME, ends_at DATETIME, due_before DATETIME, PRIMARY KEY (account, basis, starts_at));
CREATE TABLE reconciled_operations (operation_id TEXT NOT NULL, order_id TEXT NOT NULL, result TEXT NOT NULL, PRIMARY KEY (operation_id));
CREATE TABLE payouts (account TEXT NOT NULL, id TEXT NOT NULL, currency TEXT NOT NULL, paid_at DATETIME, lines INTEGER NOT NULL, gross INTEGER NOT NULL, refunds INTEGER NOT NULL, disputes INTEGER NOT NULL, fees INTEGER NOT NULL, other INTEGER NOT NULL, net INTEGER NOT NULL, paid INTEGER NOT NULL, remainder INTEGER NOT NULL, status TEXT NOT NULL, break_id TEXT NOT NULL, provider_status TEXT NOT NULL, complete BOOLEAN NOT NULL, PRIMARY KEY (account, id, currency));
CREATE TABLE breaks (id TEXT NOT NULL, kind TEXT NOT NULL, account TEXT NOT NULL, occurred_at DATETIME, operation_id TEXT NOT NULL, order_id TEXT NOT NULL, provider_reference TEXT NOT NULL, line_id TEXT NOT NULL, ours INTEGER NOT NULL, our_currency TEXT NOT NULL, theirs INTEGER NOT NULL, their_currency TEXT NOT NULL, detail TEXT NOT NULL, explanation TEXT NOT NULL, explained_by TEXT NOT NULL, explained_at DATETIME, scope TEXT NOT NULL, PRIMARY KEY (scope, id));
CREATE INDEX breaks_id ON breaks (id);
CREATE TABLE break_totals (account TEXT NOT NULL, kind TEXT NOT NULL, open INTEGER NOT NULL, explained INTEGER NOT NULL, PRIMARY KEY (account, kind));
CREATE TABLE break_explanations (break_id TEXT NOT NULL, reason TEXT NOT NULL, actor TEXT NOT NULL, explained_at DATETIME, PRIMARY KEY (break_id));
CREATE TABLE projection_state (schema_version TEXT NOT NULL, objects TEXT NOT NULL, sequence INTEGER NOT NULL, recorded_at DATETIME, rebuilding BOOLEAN NOT NULL, anchor_sequence INTEGER NOT NULL, anchor_hash TEXT NOT NULL, PRIMARY KEY (schema_version));
CREATE INDEX operations_order ON operations (order_id);
CREATE INDEX operations_key ON operations (idempotency_key);
CREATE INDEX operations_fingerprint ON operations (fingerprint, sequence);
CREATE INDEX operations_provider_reference ON operations (provider_reference);
CREATE INDEX operations_group ON operations (state, account, type, sequence);
CREATE INDEX operations_created ON operations (created_at);
CREATE INDEX duplicate_references_reference ON duplicate_references (provider_reference);
CREATE INDEX discrepancies_open ON discrepancies (sequence, operation_id) WHERE reviewed_at IS NULL;
CREATE INDEX unmatched_webhooks_open ON unmatched_webhooks (sequence) WHERE matched_at IS NULL;
CREATE INDEX unmatched_webhooks_reference ON unmatched_webhooks (provider_reference);
CREATE INDEX refused_intents_order ON refused_intents (order_id);
CREATE INDEX refused_intents_time ON refused_intents (refused_at);
CREATE INDEX report_lines_scope ON report_lines (scope);
CREATE INDEX report_lines_booked ON report_lines (booked_at);
CREATE INDEX report_lines_stray ON report_lines (operation_id) WHERE order_id = '' AND operation_id <> '';
CREATE INDEX reconciled_operations_waiting ON reconciled_operations (order_id) WHERE result = 'not_due';
CREATE INDEX payouts_paid ON payouts (paid_at);
CREATE INDEX breaks_group ON breaks (account, kind, occurred_at, id) WHERE explained_at IS NULL;
CREATE INDEX breaks_explained ON breaks (account, kind, occurred_at, id) WHERE explained_at IS NOT NULL;
INSERT INTO projection_state VALUES ('1-8d960017321a', 'TABLE operations,TABLE duplicate_references,TABLE operations_per_minute,TABLE operations_per_hour,TABLE operation_totals,TABLE attempts_per_minute,TABLE attempts_per_hour,VIEW orders,TABLE discrepancies,TABLE unmatched_webhooks,TABLE refused_intents,TABLE paused_accounts,TABLE damaged_records,TABLE report_lines,TABLE coverage,TABLE reconciled_operations,TABLE payouts,TABLE breaks,TABLE break_totals,TABLE break_explanations,TABLE projection_state', 0, NULL, false, 0, '');
