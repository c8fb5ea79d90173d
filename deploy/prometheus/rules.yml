# Written by `make generate`, from deploy/generate/alerts.py.
groups:
- name: redwatch
  rules:
  - alert: RedwatchShift
    expr: |
      (
        max by (job, key, variable) (
          (redwatch_cause_info{kind="shift"} or ignoring (kind, variable) redwatch_shift_active)
          and ignoring (kind, variable)
          time() - redwatch_shift_window_end_timestamp_seconds < redwatch_shift_window_seconds + 3600
        )
      ) > 0
    for: 0s
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      summary: The distribution of {{ .Labels.key }} has shifted{{ with .Labels.variable }}, most in {{ . }}{{ end }}.
      runbook_url: '{{ .ExternalURL }}/user/runbook.html#redwatchshift'
  - alert: RedwatchIncident
    expr: |
      (
        max by (job, key, kind, variable) (
          (redwatch_cause_info{kind!="shift"} or ignoring (variable) redwatch_anomaly_open)
          and ignoring (kind, variable)
          time() - redwatch_last_reading_timestamp_seconds < 3600
        )
      ) > 0
    for: 0s
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      summary: In {{ .Labels.key }}, {{ with .Labels.variable }}{{ . }}{{ else }}the stream{{ end }} is {{ .Labels.kind }}.
      runbook_url: '{{ .ExternalURL }}/user/runbook.html#redwatchincident'
  - alert: RedwatchStreamSilent
    expr: |
      (
        (time() - max by (job, key) (redwatch_last_reading_timestamp_seconds))
        and on (job, key) (
          time() - max by (job, key) (redwatch_last_reading_timestamp_seconds) < 900
          or min_over_time((time() - max by (job, key) (redwatch_last_reading_timestamp_seconds))[6h:5m]) < 900
          or last_over_time(ALERTS{alertname="RedwatchStreamSilent", alertstate="firing"}[6h])
        )
      ) > 3600
    for: 2m
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.key }} has sent nothing for over an hour.'
      runbook_url: '{{ .ExternalURL }}/user/runbook.html#redwatchstreamsilent'
  - alert: RedwatchWorkerDown
    expr: |
      (
        1 - up{job=~"redwatch.*"} or absent(up{job=~"redwatch.*"})
      ) > 0
    for: 2m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      summary: '{{ with .Labels.instance }}Worker {{ . }} is down{{ else }}No worker is running{{ end }}.'
      runbook_url: '{{ .ExternalURL }}/user/runbook.html#redwatchworkerdown'
  - alert: RedwatchWorkerNotReady
    expr: |
      (
        1 - redwatch_ready
      ) > 0
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      summary: Worker {{ .Labels.instance }} is running, but has not been ready for ten minutes.
      runbook_url: '{{ .ExternalURL }}/user/runbook.html#redwatchworkernotready'
  - alert: RedwatchWorkerLagging
    expr: |
      (
        redwatch_consumer_lag_records
        / ignoring (topic) group_left
        clamp_min(rate(redwatch_messages_total[5m]), 1)
      ) > 300
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      summary: Worker {{ .Labels.instance }} is over five minutes behind on {{ .Labels.topic }}.
      runbook_url: '{{ .ExternalURL }}/user/runbook.html#redwatchworkerlagging'
  - alert: RedwatchCheckpointsStale
    expr: |
      (
        time() - redwatch_last_checkpoint_timestamp_seconds
      ) > 120
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: critical
    annotations:
      summary: Worker {{ .Labels.instance }} has stopped saving its models.
      runbook_url: '{{ .ExternalURL }}/user/runbook.html#redwatchcheckpointsstale'
  - alert: RedwatchRejectionsRising
    expr: |
      (
        sum by (job) (increase(redwatch_rejected_messages_total[15m]))
        - 2 * (
          sum by (job) (increase(redwatch_rejected_messages_total[15m] offset 1d))
          or 0 * sum by (job) (redwatch_rejected_messages_total)
        )
      ) > 10
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.job }} is rejecting more messages than at this time yesterday.'
      runbook_url: '{{ .ExternalURL }}/user/runbook.html#redwatchrejectionsrising'
