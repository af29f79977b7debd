# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: "LedgerDuplicateCharge: fires at once, outlasts a node, and ends with the review"
    interval: 1m
    input_series:
      - {series: 'ledger_open_duplicate_charges{account="main", instance="a"}', values: '0 0 1 stale'}
      - {series: 'ledger_open_duplicate_charges{account="main", instance="b"}', values: '0 0 1 1 1 0'}
    alert_rule_test:
      - {eval_time: 1m, alertname: LedgerDuplicateCharge, exp_alerts: []}
      - eval_time: 2m
        alertname: LedgerDuplicateCharge
        exp_alerts:
          - exp_labels: {account: main, severity: critical}
            exp_annotations: {summary: "Operations on main whose money moved twice: 1", runbook: "docs/monitoring.md#ledgerduplicatecharge"}
      - eval_time: 4m
        alertname: LedgerDuplicateCharge
        exp_alerts:
          - exp_labels: {account: main, severity: critical}
            exp_annotations: {summary: "Operations on main whose money moved twice: 1", runbook: "docs/monitoring.md#ledgerduplicatecharge"}
      - {eval_time: 5m, alertname: LedgerDuplicateCharge, exp_alerts: []}

  - name: "LedgerUnknownTooLong: two nodes raise one alert, with the true figure"
    interval: 1m
    input_series:
      - {series: 'ledger_oldest_unknown_age_seconds{account="main", instance="a"}', values: '0+60x40'}
      - {series: 'ledger_oldest_unknown_age_seconds{account="main", instance="b"}', values: '0+60x40'}
    alert_rule_test:
      - {eval_time: 30m, alertname: LedgerUnknownTooLong, exp_alerts: []}
      - eval_time: 31m
        alertname: LedgerUnknownTooLong
        exp_alerts:
          - exp_labels: {account: main, severity: critical}
            exp_annotations: {summary: "An operation on main has been unknown for 31m 0s", runbook: "docs/monitoring.md#ledgerunknowntoolong"}

  - name: "LedgerKeyNearExpiry: two nodes raise one alert, with the true figure"
    interval: 1m
    input_series:
      - {series: 'ledger_keys_near_expiry{account="main", instance="a"}', values: '0 0 2'}
      - {series: 'ledger_keys_near_expiry{account="main", instance="b"}', values: '0 0 2'}
    alert_rule_test:
      - {eval_time: 1m, alertname: LedgerKeyNearExpiry, exp_alerts: []}
      - eval_time: 2m
        alertname: LedgerKeyNearExpiry
        exp_alerts:
          - exp_labels: {account: main, severity: critical}
            exp_annotations: {summary: "Unanswered operations on main that soon cannot be resent: 2", runbook: "docs/monitoring.md#ledgerkeynearexpiry"}

  - name: "LedgerCheckoutsAwaitReport: one alert for an account, and none while daily reports come"
    interval: 1h
    input_series:
      - {series: 'ledger_oldest_expired_checkout_age_seconds{account="main", instance="a"}', values: '0+3600x80'}
    alert_rule_test:
      - {eval_time: 48h, alertname: LedgerCheckoutsAwaitReport, exp_alerts: []}
      - eval_time: 73h
        alertname: LedgerCheckoutsAwaitReport
        exp_alerts:
          - exp_labels: {account: main, severity: warning}
            exp_annotations: {summary: "Expired checkouts on main have waited over three days for a report", runbook: "docs/monitoring.md#ledgercheckoutsawaitreport"}

  - name: "LedgerHoldNearExpiry: two nodes raise one alert, with the true figure"
    interval: 1m
    input_series:
      - {series: 'ledger_holds_near_expiry{account="main", instance="a"}', values: '3x10'}
      - {series: 'ledger_holds_near_expiry{account="main", instance="b"}', values: '3x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: LedgerHoldNearExpiry, exp_alerts: []}
      - eval_time: 5m
        alertname: LedgerHoldNearExpiry
        exp_alerts:
          - exp_labels: {account: main, severity: warning}
            exp_annotations: {summary: "Holds on main that end within a day: 3", runbook: "docs/monitoring.md#ledgerholdnearexpiry"}

  - name: "LedgerDiscrepancyOpen: two nodes raise one alert, with the true figure"
    interval: 1m
    input_series:
      - {series: 'ledger_open_discrepancies{account="main", instance="a"}', values: '2x10'}
      - {series: 'ledger_open_discrepancies{account="main", instance="b"}', values: '2x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: LedgerDiscrepancyOpen, exp_alerts: []}
      - eval_time: 5m
        alertname: LedgerDiscrepancyOpen
        exp_alerts:
          - exp_labels: {account: main, severity: warning}
            exp_annotations: {summary: "Discrepancies on main that nobody has reviewed: 2", runbook: "docs/monitoring.md#ledgerdiscrepancyopen"}

  - name: "LedgerBreaksOpen: two nodes raise one alert, with the true figure"
    interval: 1m
    input_series:
      - {series: 'ledger_open_breaks{kind="amount", instance="a"}', values: '4x70'}
      - {series: 'ledger_open_breaks{kind="amount", instance="b"}', values: '4x70'}
    alert_rule_test:
      - {eval_time: 59m, alertname: LedgerBreaksOpen, exp_alerts: []}
      - eval_time: 60m
        alertname: LedgerBreaksOpen
        exp_alerts:
          - exp_labels: {kind: amount, severity: warning}
            exp_annotations: {summary: "Open reconciliation breaks of the kind amount: 4", runbook: "docs/monitoring.md#ledgerbreaksopen"}

  - name: "LedgerNodeDown while one node is left, and LedgerDown once none is"
    interval: 1m
    input_series:
      - {series: 'up{job="opledger", instance="a"}', values: '1 0x30'}
      - {series: 'up{job="opledger", instance="b"}', values: '1x10 0x20'}
    alert_rule_test:
      - {eval_time: 5m, alertname: LedgerNodeDown, exp_alerts: []}
      - eval_time: 8m
        alertname: LedgerNodeDown
        exp_alerts:
          - exp_labels: {job: opledger, instance: a, severity: warning}
            exp_annotations: {summary: "The ledger node a does not answer", runbook: "docs/monitoring.md#ledgernodedown"}
      - {eval_time: 8m, alertname: LedgerDown, exp_alerts: []}
      - eval_time: 14m
        alertname: LedgerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No ledger node answers", runbook: "docs/monitoring.md#ledgerdown"}
      - {eval_time: 14m, alertname: LedgerNodeDown, exp_alerts: []}

  - name: "LedgerCannotWrite: a lost log, a full disk and timeouts, but no lone failure or lost race"
    interval: 1m
    input_series:
      - {series: 'ledger_log_up{instance="lost"}', values: '1 0x10'}
      - {series: 'ledger_appends_total{instance="lost", result="unavailable"}', values: '0+5x10'}
      - {series: 'ledger_appends_total{instance="lost", result="stored"}', values: '9x10'}
      - {series: 'ledger_appends_total{instance="full", result="full"}', values: '0+1x10'}
      - {series: 'ledger_appends_total{instance="full", result="stored"}', values: '0+50x10'}
      - {series: 'ledger_appends_total{instance="slow", result="unavailable"}', values: '0+9x10'}
      - {series: 'ledger_appends_total{instance="slow", result="stored"}', values: '0+1x10'}
      - {series: 'ledger_log_up{instance="fine"}', values: '1 1 1 1 1 0 1'}
      - {series: 'ledger_appends_total{instance="fine", result="unavailable"}', values: '0 0 1x8'}
      - {series: 'ledger_appends_total{instance="fine", result="conflict"}', values: '0+90x10'}
      - {series: 'ledger_appends_total{instance="fine", result="stored"}', values: '0+50x10'}
    alert_rule_test:
      - {eval_time: 0m, alertname: LedgerCannotWrite, exp_alerts: []}
      - eval_time: 5m
        alertname: LedgerCannotWrite
        exp_alerts:
          - exp_labels: {instance: lost, severity: critical}
            exp_annotations: {summary: "The ledger node lost cannot write to its log", runbook: "docs/monitoring.md#ledgercannotwrite"}
          - exp_labels: {instance: full, severity: critical}
            exp_annotations: {summary: "The ledger node full cannot write to its log", runbook: "docs/monitoring.md#ledgercannotwrite"}
          - exp_labels: {instance: slow, severity: critical}
            exp_annotations: {summary: "The ledger node slow cannot write to its log", runbook: "docs/monitoring.md#ledgercannotwrite"}

  - name: "LedgerStoreFault names the stream and the node"
    interval: 1m
    input_series:
      - {series: 'ledger_store_fault{instance="a", kind="bad_copy", stream="LEDGER", node="n2"}', values: '_ _ 1'}
    alert_rule_test:
      - {eval_time: 1m, alertname: LedgerStoreFault, exp_alerts: []}
      - eval_time: 2m
        alertname: LedgerStoreFault
        exp_alerts:
          - exp_labels: {kind: bad_copy, stream: LEDGER, node: n2, severity: critical}
            exp_annotations: {summary: "The store has a fault of the kind bad_copy in LEDGER, on n2", runbook: "docs/monitoring.md#ledgerstorefault"}

  - name: "LedgerRecordsQuarantined: one node that has met the damage is enough"
    interval: 1m
    input_series:
      - {series: 'ledger_quarantined_records{instance="a"}', values: '0 0 0'}
      - {series: 'ledger_quarantined_records{instance="b"}', values: '0 0 1'}
    alert_rule_test:
      - {eval_time: 1m, alertname: LedgerRecordsQuarantined, exp_alerts: []}
      - eval_time: 2m
        alertname: LedgerRecordsQuarantined
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Damaged records or histories in the log: 1", runbook: "docs/monitoring.md#ledgerrecordsquarantined"}

  - name: "LedgerDataKeysMissing: also when a node has put the keys back"
    interval: 1m
    input_series:
      - {series: 'ledger_data_keys_missing{instance="a"}', values: '0 1 0 0 0'}
      - {series: 'ledger_data_keys_mended_total{instance="a"}', values: '0 0 0 0 2'}
    alert_rule_test:
      - eval_time: 1m
        alertname: LedgerDataKeysMissing
        exp_alerts: &keys-lost
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The store has lost keys that protect personal data", runbook: "docs/monitoring.md#ledgerdatakeysmissing"}
      - {eval_time: 3m, alertname: LedgerDataKeysMissing, exp_alerts: []}
      - {eval_time: 4m, alertname: LedgerDataKeysMissing, exp_alerts: *keys-lost}

  - name: "LedgerRecoveryLasting, and not for a recovery that ends by itself"
    interval: 1m
    input_series:
      - {series: 'ledger_account_recovering{account="adyen"}', values: '1x70 0'}
      - {series: 'ledger_account_recovering{account="stripe"}', values: '1x6 0x64'}
    alert_rule_test:
      - {eval_time: 59m, alertname: LedgerRecoveryLasting, exp_alerts: []}
      - eval_time: 61m
        alertname: LedgerRecoveryLasting
        exp_alerts:
          - exp_labels: {account: adyen, severity: warning}
            exp_annotations: {summary: "adyen has been in recovery from a loss for over an hour", runbook: "docs/monitoring.md#ledgerrecoverylasting"}
      - {eval_time: 71m, alertname: LedgerRecoveryLasting, exp_alerts: []}

  - name: "LedgerAccountPaused during a pause, and LedgerWorkStalled only after it"
    interval: 1m
    input_series:
      - {series: 'ledger_account_paused{account="main", instance="a"}', values: '1x20 0x20'}
      - {series: 'ledger_account_paused{account="main", instance="b"}', values: '1x20 0x20'}
      - {series: 'ledger_oldest_pending_age_seconds{account="main", instance="a"}', values: '0+60x40'}
      - {series: 'ledger_oldest_pending_age_seconds{account="main", instance="b"}', values: '0+60x40'}
    alert_rule_test:
      - {eval_time: 14m, alertname: LedgerAccountPaused, exp_alerts: []}
      - eval_time: 20m
        alertname: LedgerAccountPaused
        exp_alerts:
          - exp_labels: {account: main, severity: warning}
            exp_annotations: {summary: "Nothing is being sent to main: it is paused", runbook: "docs/monitoring.md#ledgeraccountpaused"}
      - {eval_time: 20m, alertname: LedgerWorkStalled, exp_alerts: []}
      - eval_time: 26m
        alertname: LedgerWorkStalled
        exp_alerts:
          - exp_labels: {account: main, severity: warning}
            exp_annotations: {summary: "An operation on main has been pending for 26m 0s", runbook: "docs/monitoring.md#ledgerworkstalled"}

  - name: "LedgerTurningCallersAway: the share of all nodes, where a refusal by the rules is no failure"
    interval: 1m
    input_series:
      - {series: 'ledger_requests_total{instance="a", verb="submit", code="ok"}', values: '0+60x30'}
      - {series: 'ledger_requests_total{instance="a", verb="submit", code="invalid_request"}', values: '0+30x30'}
      - {series: 'ledger_requests_total{instance="b", verb="submit", code="overloaded"}', values: '0x10 10+10x20'}
    alert_rule_test:
      - {eval_time: 10m, alertname: LedgerTurningCallersAway, exp_alerts: []}
      - eval_time: 25m
        alertname: LedgerTurningCallersAway
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "10% of submits are told to try again", runbook: "docs/monitoring.md#ledgerturningcallersaway"}

  - name: "LedgerIntentsRefused: the first refusal on any node"
    interval: 1m
    input_series:
      - {series: 'ledger_published_intents_refused_total{instance="a"}', values: '0x30'}
      - {series: 'ledger_published_intents_refused_total{instance="b"}', values: '0x4 1x25'}
    alert_rule_test:
      - {eval_time: 4m, alertname: LedgerIntentsRefused, exp_alerts: []}
      - eval_time: 6m
        alertname: LedgerIntentsRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Published intents were refused", runbook: "docs/monitoring.md#ledgerintentsrefused"}
      - {eval_time: 25m, alertname: LedgerIntentsRefused, exp_alerts: []}

  - name: "LedgerParametersChanged: an increase, but no restart"
    interval: 1m
    input_series:
      - {series: 'ledger_duplicates_refused_total{instance="a"}', values: '7 7 0x20'}
      - {series: 'ledger_duplicates_refused_total{instance="b"}', values: '0x9 1x10'}
    alert_rule_test:
      - {eval_time: 8m, alertname: LedgerParametersChanged, exp_alerts: []}
      - eval_time: 11m
        alertname: LedgerParametersChanged
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A caller repeated an intent with other parameters", runbook: "docs/monitoring.md#ledgerparameterschanged"}

  - name: "LedgerProjectorDown: one that is gone, and one without its database"
    interval: 1m
    input_series:
      - {series: 'up{job="opledger-projector", instance="a"}', values: '0x10'}
      - {series: 'up{job="opledger-projector", instance="b"}', values: '1x10'}
      - {series: 'ledger_projection_up{job="opledger-projector", instance="b"}', values: '0x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: LedgerProjectorDown, exp_alerts: []}
      - eval_time: 5m
        alertname: LedgerProjectorDown
        exp_alerts:
          - exp_labels: {job: opledger-projector, instance: a, severity: warning}
            exp_annotations: {summary: "The projector a is down, or cannot reach its database or the log", runbook: "docs/monitoring.md#ledgerprojectordown"}
          - exp_labels: {job: opledger-projector, instance: b, severity: warning}
            exp_annotations: {summary: "The projector b is down, or cannot reach its database or the log", runbook: "docs/monitoring.md#ledgerprojectordown"}

  - name: "LedgerProjectionLagging: only the projector that is behind"
    interval: 1m
    input_series:
      - {series: 'ledger_projection_lag_seconds{instance="a"}', values: '0+60x10'}
      - {series: 'ledger_projection_lag_seconds{instance="b"}', values: '0 90 90 1x8'}
    alert_rule_test:
      - {eval_time: 6m, alertname: LedgerProjectionLagging, exp_alerts: []}
      - eval_time: 7m
        alertname: LedgerProjectionLagging
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The views of a are 7m 0s behind", runbook: "docs/monitoring.md#ledgerprojectionlagging"}

  - name: "LedgerAttemptsUnanswered: an outage, but neither declines nor one payment on a quiet account"
    interval: 1m
    input_series:
      - {series: 'ledger_attempts_total{account="main", instance="a", class="succeeded"}', values: '0+10x30'}
      - {series: 'ledger_attempts_total{account="main", instance="a", class="failed"}', values: '0+20x30'}
      - {series: 'ledger_attempts_total{account="main", instance="b", class="ambiguous"}', values: '0x10 30+30x20'}
      - {series: 'ledger_attempts_total{account="quiet", instance="a", class="ambiguous"}', values: '0x12 1 1 2 2 3 3 4 4 5 5 6x8'}
    alert_rule_test:
      - {eval_time: 10m, alertname: LedgerAttemptsUnanswered, exp_alerts: []}
      - eval_time: 22m
        alertname: LedgerAttemptsUnanswered
        exp_alerts:
          - exp_labels: {account: main, severity: critical}
            exp_annotations: {summary: "50% of attempts on main get no answer, or are turned away", runbook: "docs/monitoring.md#ledgerattemptsunanswered"}

  - name: "LedgerWebhooksFailing: failures spread over nodes, but not the events of another merchant"
    interval: 1m
    input_series:
      - {series: 'ledger_webhooks_total{account="main", result="bad_signature", instance="a"}', values: '0x5 1 2x20'}
      - {series: 'ledger_webhooks_total{account="main", result="bad_signature", instance="b"}', values: '0x5 1 2x20'}
      - {series: 'ledger_webhooks_total{account="main", instance="a", result="not_ours"}', values: '0+9x30'}
    alert_rule_test:
      - {eval_time: 10m, alertname: LedgerWebhooksFailing, exp_alerts: []}
      - eval_time: 14m
        alertname: LedgerWebhooksFailing
        exp_alerts:
          - exp_labels: {account: main, result: bad_signature, severity: warning}
            exp_annotations: {summary: "Webhooks for main fail as bad_signature", runbook: "docs/monitoring.md#ledgerwebhooksfailing"}

  - name: "LedgerWebhooksSilent: an account that pays in silence, but not an idle one, nor one that a single node hears"
    interval: 1m
    input_series:
      - {series: 'ledger_last_webhook_timestamp_seconds{account="main", instance="a"}', values: '600x120'}
      - {series: 'ledger_last_webhook_timestamp_seconds{account="main", instance="b"}', values: '600x120'}
      - {series: 'ledger_outcomes_total{account="main", instance="a", state="succeeded"}', values: '0+1x120'}
      - {series: 'ledger_last_webhook_timestamp_seconds{account="idle", instance="a"}', values: '0x120'}
      - {series: 'ledger_outcomes_total{account="idle", instance="a", state="succeeded"}', values: '0x84 1x35'}
      - {series: 'ledger_last_webhook_timestamp_seconds{account="abandoned", instance="a"}', values: '0x120'}
      - {series: 'ledger_outcomes_total{account="abandoned", instance="a", state="processing"}', values: '0+1x120'}
      - {series: 'ledger_checkout_waits_total{account="abandoned", instance="a"}', values: '0+1x120'}
      - {series: 'ledger_last_webhook_timestamp_seconds{account="heard", instance="a"}', values: '0x120'}
      - {series: 'ledger_last_webhook_timestamp_seconds{account="heard", instance="b"}', values: '0+60x120'}
      - {series: 'ledger_outcomes_total{account="heard", instance="a", state="succeeded"}', values: '0+1x120'}
    alert_rule_test:
      - {eval_time: 69m, alertname: LedgerWebhooksSilent, exp_alerts: []}
      - eval_time: 90m
        alertname: LedgerWebhooksSilent
        exp_alerts:
          - exp_labels: {account: main, severity: warning}
            exp_annotations: {summary: "main takes payments, but has sent no webhook for over an hour", runbook: "docs/monitoring.md#ledgerwebhookssilent"}

  - name: "LedgerAccountDown: names the cause, even if that keeps changing"
    interval: 1m
    input_series:
      - {series: 'ledger_account_down{account="main", cause="timeout", instance="a"}', values: '0 0 1 0 1 0 1'}
      - {series: 'ledger_account_down{account="main", cause="server_error", instance="a"}', values: '0 0 0 1 0 1 0'}
    alert_rule_test:
      - {eval_time: 3m, alertname: LedgerAccountDown, exp_alerts: []}
      - eval_time: 5m
        alertname: LedgerAccountDown
        exp_alerts:
          - exp_labels: {account: main, cause: server_error, severity: critical}
            exp_annotations: {summary: "main is down: server_error", runbook: "docs/monitoring.md#ledgeraccountdown"}

  - name: "LedgerPermissionMissing: one 403 is enough"
    interval: 1m
    input_series:
      - {series: 'ledger_provider_failures_total{account="main", cause="forbidden", request="query"}', values: '0 0 0 1 1'}
      - {series: 'ledger_provider_failures_total{account="main", cause="timeout", request="attempt"}', values: '0 1 2 3 4'}
    alert_rule_test:
      - {eval_time: 2m, alertname: LedgerPermissionMissing, exp_alerts: []}
      - eval_time: 4m
        alertname: LedgerPermissionMissing
        exp_alerts:
          - exp_labels: {account: main, request: query, severity: warning}
            exp_annotations: {summary: "The API key of main lacks a permission: a query got 403", runbook: "docs/monitoring.md#ledgerpermissionmissing"}

  - name: "LedgerQueriesFailing: not where most are answered"
    interval: 1m
    input_series:
      - {series: 'ledger_status_queries_total{account="main", result="failed"}', values: '0+1x20'}
      - {series: 'ledger_status_queries_total{account="main", result="found"}', values: '0x20'}
      - {series: 'ledger_status_queries_total{account="other", result="failed"}', values: '0+1x20'}
      - {series: 'ledger_status_queries_total{account="other", result="found"}', values: '0+9x20'}
    alert_rule_test:
      - {eval_time: 4m, alertname: LedgerQueriesFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: LedgerQueriesFailing
        exp_alerts:
          - exp_labels: {account: main, severity: warning}
            exp_annotations: {summary: "Most status queries on main fail", runbook: "docs/monitoring.md#ledgerqueriesfailing"}

  - name: "LedgerDeadlinesPassed: fires at the first"
    interval: 1m
    input_series:
      - {series: 'ledger_deadlines_passed_total{account="main"}', values: '0 0 0 1 1'}
    alert_rule_test:
      - {eval_time: 2m, alertname: LedgerDeadlinesPassed, exp_alerts: []}
      - eval_time: 4m
        alertname: LedgerDeadlinesPassed
        exp_alerts:
          - exp_labels: {account: main, severity: warning}
            exp_annotations: {summary: "Payments on main were still unsent or in doubt at their deadline", runbook: "docs/monitoring.md#ledgerdeadlinespassed"}

  - name: "LedgerLoopFailing: names the work"
    interval: 1m
    input_series:
      - {series: 'ledger_loop_failing{instance="a", loop="pull main"}', values: '0 1x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: LedgerLoopFailing, exp_alerts: []}
      - eval_time: 7m
        alertname: LedgerLoopFailing
        exp_alerts:
          - exp_labels: {instance: a, loop: pull main, severity: warning}
            exp_annotations: {summary: "On a, the background work pull main keeps failing", runbook: "docs/monitoring.md#ledgerloopfailing"}

  - name: "LedgerSubscriberLagging: one that is stuck, but not one that keeps up"
    interval: 1m
    input_series:
      - {series: 'ledger_subscriber_lag_seconds{subscriber="warehouse", instance="a"}', values: '0+60x20'}
      - {series: 'ledger_subscriber_lag_seconds{subscriber="warehouse", instance="b"}', values: '0+60x20'}
      - {series: 'ledger_subscriber_lag_seconds{subscriber="crm", instance="a"}', values: '2x20'}
    alert_rule_test:
      - {eval_time: 9m, alertname: LedgerSubscriberLagging, exp_alerts: []}
      - eval_time: 12m
        alertname: LedgerSubscriberLagging
        exp_alerts:
          - exp_labels: {subscriber: warehouse, severity: warning}
            exp_annotations: {summary: "warehouse has not acknowledged a notice for over ten minutes", runbook: "docs/monitoring.md#ledgersubscriberlagging"}

  - name: "LedgerLogLarge: past a million records with no archive"
    interval: 1m
    input_series:
      - {series: 'ledger_log_live_records{instance="a"}', values: '900000 1200000x20'}
      - {series: 'ledger_log_unarchived_records{instance="a"}', values: '900000 1200000x20'}
      - {series: 'ledger_archive_segment_records{instance="a"}', values: '0x21'}
    alert_rule_test:
      - {eval_time: 0m, alertname: LedgerLogLarge, exp_alerts: []}
      - {eval_time: 20m, alertname: LedgerArchiveBehind, exp_alerts: []}
      - eval_time: 2m
        alertname: LedgerLogLarge
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "JetStream holds 1.2M records, and nothing is archived", runbook: "docs/monitoring.md#ledgerloglarge"}

  - name: "LedgerArchiveBehind and LedgerArchiveFailing: an archive that stops taking segments, but not one slow request"
    interval: 1m
    input_series:
      - {series: 'ledger_log_live_records{instance="a"}', values: '200000x19 1200000x20'}
      - {series: 'ledger_log_unarchived_records{instance="a"}', values: '110000x19 1100000x20'}
      - {series: 'ledger_archive_segment_records{instance="a"}', values: '100000x40'}
      - {series: 'ledger_archive_failures_total{instance="a"}', values: '0 1x18 2+2x20'}
    alert_rule_test:
      - {eval_time: 19m, alertname: LedgerArchiveBehind, exp_alerts: []}
      - {eval_time: 10m, alertname: LedgerArchiveFailing, exp_alerts: []}
      - {eval_time: 38m, alertname: LedgerLogLarge, exp_alerts: []}
      - eval_time: 38m
        alertname: LedgerArchiveBehind
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "1.1M records wait to be archived", runbook: "docs/monitoring.md#ledgerarchivebehind"}
      - eval_time: 30m
        alertname: LedgerArchiveFailing
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a cannot read or write the archive", runbook: "docs/monitoring.md#ledgerarchivefailing"}
