# Every node reports the same gauges, so rules take their max; counters are per node, so rules sum them.
groups:
  - name: opledger-money
    rules:
      - alert: LedgerDuplicateCharge
        expr: max by (account) (ledger_open_duplicate_charges) > 0
        labels: {severity: critical}
        annotations:
          summary: "Operations on {{ $labels.account }} whose money moved twice: {{ $value }}"
          runbook: docs/monitoring.md#ledgerduplicatecharge
      - alert: LedgerUnknownTooLong
        expr: max by (account) (ledger_oldest_unknown_age_seconds) > 30 * 60
        labels: {severity: critical}
        annotations:
          summary: "An operation on {{ $labels.account }} has been unknown for {{ $value | humanizeDuration }}"
          runbook: docs/monitoring.md#ledgerunknowntoolong
      - alert: LedgerKeyNearExpiry
        expr: max by (account) (ledger_keys_near_expiry) > 0
        labels: {severity: critical}
        annotations:
          summary: "Unanswered operations on {{ $labels.account }} that soon cannot be resent: {{ $value }}"
          runbook: docs/monitoring.md#ledgerkeynearexpiry
      - alert: LedgerHoldNearExpiry
        expr: max by (account) (ledger_holds_near_expiry) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Holds on {{ $labels.account }} that end within a day: {{ $value }}"
          runbook: docs/monitoring.md#ledgerholdnearexpiry
      - alert: LedgerCheckoutsAwaitReport
        expr: max by (account) (ledger_oldest_expired_checkout_age_seconds) > 3 * 24 * 60 * 60
        labels: {severity: warning}
        annotations:
          summary: "Expired checkouts on {{ $labels.account }} have waited over three days for a report"
          runbook: docs/monitoring.md#ledgercheckoutsawaitreport
      - alert: LedgerDiscrepancyOpen
        expr: max by (account) (ledger_open_discrepancies) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Discrepancies on {{ $labels.account }} that nobody has reviewed: {{ $value }}"
          runbook: docs/monitoring.md#ledgerdiscrepancyopen
      - alert: LedgerBreaksOpen
        expr: max by (kind) (ledger_open_breaks) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Open reconciliation breaks of the kind {{ $labels.kind }}: {{ $value }}"
          runbook: docs/monitoring.md#ledgerbreaksopen

  - name: opledger-service
    rules:
      - alert: LedgerDown
        expr: absent(up{job="opledger"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No ledger node answers"
          runbook: docs/monitoring.md#ledgerdown
      - alert: LedgerNodeDown
        expr: up{job="opledger"} == 0 and on (job) up{job="opledger"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The ledger node {{ $labels.instance }} does not answer"
          runbook: docs/monitoring.md#ledgernodedown
      - alert: LedgerCannotWrite
        expr: |
          max by (instance) (1 - ledger_log_up) > 0
          or sum by (instance) (increase(ledger_appends_total{result="full"}[5m])) > 0
          or sum by (instance) (increase(ledger_appends_total{result=~"unavailable|overloaded"}[5m]))
            > sum by (instance) (increase(ledger_appends_total{result="stored"}[5m]))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The ledger node {{ $labels.instance }} cannot write to its log"
          runbook: docs/monitoring.md#ledgercannotwrite
      - alert: LedgerStoreFault
        expr: max by (kind, stream, node) (ledger_store_fault) > 0
        labels: {severity: critical}
        annotations:
          summary: "The store has a fault of the kind {{ $labels.kind }} in {{ $labels.stream }}, on {{ $labels.node }}"
          runbook: docs/monitoring.md#ledgerstorefault
      - alert: LedgerRecordsQuarantined
        expr: max(ledger_quarantined_records) > 0
        labels: {severity: critical}
        annotations:
          summary: "Damaged records or histories in the log: {{ $value }}"
          runbook: docs/monitoring.md#ledgerrecordsquarantined
      - alert: LedgerDataKeysMissing
        expr: max(ledger_data_keys_missing) > 0 or sum(increase(ledger_data_keys_mended_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The store has lost keys that protect personal data"
          runbook: docs/monitoring.md#ledgerdatakeysmissing
      - alert: LedgerAccountPaused
        expr: max by (account) (ledger_account_paused) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nothing is being sent to {{ $labels.account }}: it is paused"
          runbook: docs/monitoring.md#ledgeraccountpaused
      - alert: LedgerRecoveryLasting
        expr: max by (account) (ledger_account_recovering) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.account }} has been in recovery from a loss for over an hour"
          runbook: docs/monitoring.md#ledgerrecoverylasting
      - alert: LedgerWorkStalled
        expr: |
          max by (account) (ledger_oldest_pending_age_seconds) > 10 * 60
          unless max by (account) (ledger_account_paused) > 0
          unless max by (account) (ledger_account_down) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An operation on {{ $labels.account }} has been pending for {{ $value | humanizeDuration }}"
          runbook: docs/monitoring.md#ledgerworkstalled
      - alert: LedgerLogLarge
        expr: max(ledger_log_live_records and ledger_archive_segment_records == 0) > 1e6
        labels: {severity: warning}
        annotations:
          summary: "JetStream holds {{ $value | humanize }} records, and nothing is archived"
          runbook: docs/monitoring.md#ledgerloglarge
      - alert: LedgerArchiveBehind
        expr: max(ledger_log_unarchived_records > 3 * (ledger_archive_segment_records > 0))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} records wait to be archived"
          runbook: docs/monitoring.md#ledgerarchivebehind
      - alert: LedgerArchiveFailing
        expr: sum by (instance) (increase(ledger_archive_failures_total[15m])) >= 3
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read or write the archive"
          runbook: docs/monitoring.md#ledgerarchivefailing
      - alert: LedgerLoopFailing
        expr: max by (instance, loop) (ledger_loop_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, the background work {{ $labels.loop }} keeps failing"
          runbook: docs/monitoring.md#ledgerloopfailing
      - alert: LedgerSubscriberLagging
        expr: max by (subscriber) (ledger_subscriber_lag_seconds) > 10 * 60
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscriber }} has not acknowledged a notice for over ten minutes"
          runbook: docs/monitoring.md#ledgersubscriberlagging
      - alert: LedgerTurningCallersAway
        expr: |
          sum(rate(ledger_requests_total{verb="submit", code=~"overloaded|unavailable"}[5m]))
          / sum(rate(ledger_requests_total{verb="submit"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of submits are told to try again"
          runbook: docs/monitoring.md#ledgerturningcallersaway
      - alert: LedgerIntentsRefused
        expr: sum(increase(ledger_published_intents_refused_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Published intents were refused"
          runbook: docs/monitoring.md#ledgerintentsrefused
      - alert: LedgerParametersChanged
        expr: sum(increase(ledger_duplicates_refused_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A caller repeated an intent with other parameters"
          runbook: docs/monitoring.md#ledgerparameterschanged
      - alert: LedgerProjectorDown
        expr: up{job="opledger-projector"} == 0 or ledger_projection_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The projector {{ $labels.instance }} is down, or cannot reach its database or the log"
          runbook: docs/monitoring.md#ledgerprojectordown
      - alert: LedgerProjectionLagging
        expr: max by (instance) (ledger_projection_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The views of {{ $labels.instance }} are {{ $value | humanizeDuration }} behind"
          runbook: docs/monitoring.md#ledgerprojectionlagging

  - name: opledger-providers
    rules:
      - alert: LedgerAccountDown
        # The cause can change from one probe to the next, so the two minutes are counted over all causes.
        expr: |
          max by (account, cause) (ledger_account_down) > 0
          and on (account) min_over_time(max by (account) (ledger_account_down)[2m:15s]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.account }} is down: {{ $labels.cause }}"
          runbook: docs/monitoring.md#ledgeraccountdown
      - alert: LedgerPermissionMissing
        expr: sum by (account, request) (increase(ledger_provider_failures_total{cause="forbidden"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The API key of {{ $labels.account }} lacks a permission: a {{ $labels.request }} got 403"
          runbook: docs/monitoring.md#ledgerpermissionmissing
      - alert: LedgerQueriesFailing
        expr: |
          sum by (account) (increase(ledger_status_queries_total{result="failed"}[30m])) >= 3
          and sum by (account) (increase(ledger_status_queries_total{result="failed"}[30m]))
            > sum by (account) (increase(ledger_status_queries_total{result=~"found|not_found"}[30m]))
          unless max by (account) (ledger_account_down) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most status queries on {{ $labels.account }} fail"
          runbook: docs/monitoring.md#ledgerqueriesfailing
      - alert: LedgerDeadlinesPassed
        expr: sum by (account) (increase(ledger_deadlines_passed_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Payments on {{ $labels.account }} were still unsent or in doubt at their deadline"
          runbook: docs/monitoring.md#ledgerdeadlinespassed
      - alert: LedgerAttemptsUnanswered
        expr: |
          sum by (account) (rate(ledger_attempts_total{class=~"ambiguous|rejected|not_sent"}[5m]))
          / sum by (account) (rate(ledger_attempts_total[5m])) > 0.2
          and sum by (account) (increase(ledger_attempts_total{class=~"ambiguous|rejected|not_sent"}[15m])) >= 10
          unless max by (account) (ledger_account_down) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts on {{ $labels.account }} get no answer, or are turned away"
          runbook: docs/monitoring.md#ledgerattemptsunanswered
      - alert: LedgerWebhooksFailing
        expr: sum by (account, result) (increase(ledger_webhooks_total{result=~"bad_signature|unreadable|not_stored"}[15m])) >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Webhooks for {{ $labels.account }} fail as {{ $labels.result }}"
          runbook: docs/monitoring.md#ledgerwebhooksfailing
      - alert: LedgerWebhooksSilent
        expr: |
          time() - max by (account) (ledger_last_webhook_timestamp_seconds) > 60 * 60
          and sum by (account) (increase(ledger_outcomes_total{state=~"succeeded|authorized|processing"}[45m] offset 15m)) > 0
          unless sum by (account) (increase(ledger_outcomes_total{state=~"succeeded|authorized|processing"}[45m] offset 15m))
            - sum by (account) (increase(ledger_checkout_waits_total[45m] offset 15m)) < 0.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.account }} takes payments, but has sent no webhook for over an hour"
          runbook: docs/monitoring.md#ledgerwebhookssilent
