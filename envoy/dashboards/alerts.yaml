# Prometheus alert rules. Each replica of a collector describes the whole trail, hence `max`.
groups:
  - name: mcp-weir
    rules:
      - alert: WeirCollectorDown
        expr: absent(weir_store_up == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No collector can store records. Under confirmed delivery, calls are refused.
      - alert: WeirDeliveryFailing
        # This metric is scraped from Envoy's /stats/prometheus.
        expr: rate(weir_delivery_failures[2m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot deliver its records. Its log says why."
      - alert: WeirTrailForked
        expr: max(weir_trail_forks) > 0
        labels: { severity: critical }
        annotations:
          summary: A key signed two histories of one chain. That key may be stolen.
      - alert: WeirTrailTampered
        expr: max(weir_verify_exit_code == 1)
        labels: { severity: critical }
        annotations:
          summary: Verification found that the trail was tampered with.
      - alert: WeirTrailUnverified
        expr: max(weir_verify_exit_code == 2)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The trail could not be verified. The trail's health page has the cause.
      - alert: WeirRulesRejected
        expr: max(weir_rejected_rule_files) > 0
        labels: { severity: warning }
        annotations:
          summary: A gateway rejected its latest rule file, and keeps the earlier rules.
      - alert: WeirCheckpointStale
        expr: max(weir_checkpoint_age_seconds) > 60 or (max(weir_store_up == 1) and absent(weir_checkpoint_age_seconds))
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The collector signs no checkpoints. Its log says why.
      - alert: WeirRecordsLost
        expr: max(increase(weir_unrecorded_total{cause="lost"}[1h])) > 0 or max(delta(weir_trail_holes[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: Some records never reached the store. See the trail's health page.
      - alert: WeirMixedRules
        expr: max(weir_mixed_workloads) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The gateways of one workload differ in their rules. Some rejected a push.
      - alert: WeirSinkFailing
        expr: max by (sink) (weir_sink_failing) > 0 or max by (sink) (weir_sink_lag_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The sink {{ $labels.sink }} is failing, or far behind."
      - alert: WeirServerErrors
        expr: |
          max by (server) (rate(weir_calls_total{status="error"}[10m]))
            / sum by (server) (max by (server, status) (rate(weir_calls_total[10m]))) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "More than a quarter of the calls to {{ $labels.server }} fail."
      - alert: WeirApprovalsWaiting
        expr: max(weir_approvals_pending) > 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $value }} calls wait for an approver."
