# Written by `make generate`, from deploy/generate/alerts.py.
apiVersion: 1
groups:
- orgId: 1
  name: redwatch
  folder: redwatch
  interval: 1m
  rules:
  - uid: RedwatchShift
    title: RedwatchShift
    condition: B
    data:
    - refId: A
      datasourceUid: redwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          max by (job, key, variable) (
            (redwatch_cause_info{kind="shift"} or ignoring (kind, variable) redwatch_shift_active)
            and ignoring (kind, variable)
            time() - redwatch_shift_window_end_timestamp_seconds < redwatch_shift_window_seconds + 3600
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 0s
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: The distribution of {{ .Labels.key }} has shifted{{ with .Labels.variable }}, most in {{ . }}{{ end }}.
      runbook_url: http://localhost:9090/user/runbook.html#redwatchshift
  - uid: RedwatchIncident
    title: RedwatchIncident
    condition: B
    data:
    - refId: A
      datasourceUid: redwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          max by (job, key, kind, variable) (
            (redwatch_cause_info{kind!="shift"} or ignoring (variable) redwatch_anomaly_open)
            and ignoring (kind, variable)
            time() - redwatch_last_reading_timestamp_seconds < 3600
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 0s
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: In {{ .Labels.key }}, {{ with .Labels.variable }}{{ . }}{{ else }}the stream{{ end }} is {{ .Labels.kind }}.
      runbook_url: http://localhost:9090/user/runbook.html#redwatchincident
  - uid: RedwatchStreamSilent
    title: RedwatchStreamSilent
    condition: B
    data:
    - refId: A
      datasourceUid: redwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (time() - max by (job, key) (redwatch_last_reading_timestamp_seconds))
          and on (job, key) (
            time() - max by (job, key) (redwatch_last_reading_timestamp_seconds) < 900
            or min_over_time((time() - max by (job, key) (redwatch_last_reading_timestamp_seconds))[6h:5m]) < 900
            or last_over_time(ALERTS{alertname="RedwatchStreamSilent", alertstate="firing"}[6h])
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 3600
    for: 2m
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.key }} has sent nothing for over an hour.'
      runbook_url: http://localhost:9090/user/runbook.html#redwatchstreamsilent
  - uid: RedwatchWorkerDown
    title: RedwatchWorkerDown
    condition: B
    data:
    - refId: A
      datasourceUid: redwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: 1 - up{job=~"redwatch.*"} or absent(up{job=~"redwatch.*"})
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 2m
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: '{{ with .Labels.instance }}Worker {{ . }} is down{{ else }}No worker is running{{ end }}.'
      runbook_url: http://localhost:9090/user/runbook.html#redwatchworkerdown
  - uid: RedwatchWorkerNotReady
    title: RedwatchWorkerNotReady
    condition: B
    data:
    - refId: A
      datasourceUid: redwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: 1 - redwatch_ready
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    for: 10m
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: Worker {{ .Labels.instance }} is running, but has not been ready for ten minutes.
      runbook_url: http://localhost:9090/user/runbook.html#redwatchworkernotready
  - uid: RedwatchWorkerLagging
    title: RedwatchWorkerLagging
    condition: B
    data:
    - refId: A
      datasourceUid: redwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          redwatch_consumer_lag_records
          / ignoring (topic) group_left
          clamp_min(rate(redwatch_messages_total[5m]), 1)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 300
    for: 10m
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: Worker {{ .Labels.instance }} is over five minutes behind on {{ .Labels.topic }}.
      runbook_url: http://localhost:9090/user/runbook.html#redwatchworkerlagging
  - uid: RedwatchCheckpointsStale
    title: RedwatchCheckpointsStale
    condition: B
    data:
    - refId: A
      datasourceUid: redwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: time() - redwatch_last_checkpoint_timestamp_seconds
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 120
    for: 5m
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: Worker {{ .Labels.instance }} has stopped saving its models.
      runbook_url: http://localhost:9090/user/runbook.html#redwatchcheckpointsstale
  - uid: RedwatchRejectionsRising
    title: RedwatchRejectionsRising
    condition: B
    data:
    - refId: A
      datasourceUid: redwatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          sum by (job) (increase(redwatch_rejected_messages_total[15m]))
          - 2 * (
            sum by (job) (increase(redwatch_rejected_messages_total[15m] offset 1d))
            or 0 * sum by (job) (redwatch_rejected_messages_total)
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 10
    for: 5m
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.job }} is rejecting more messages than at this time yesterday.'
      runbook_url: http://localhost:9090/user/runbook.html#redwatchrejectionsrising
