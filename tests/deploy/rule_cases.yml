# promtool test rules tests/deploy/rule_cases.yml
# Time starts at 0, so `0+60x9` is a timestamp that keeps up with the clock, and a negative one is history.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m
tests:
  - name: a shift fires, rides out a move to another worker, and resolves
    interval: 1m
    input_series:
      - {series: 'redwatch_shift_active{job="redwatch",instance="a",key="home"}', values: 0x4 1x4 stale}
      - {series: 'redwatch_cause_info{job="redwatch",instance="a",key="home",kind="shift",variable="freezer"}', values: _x5 1x4 stale}
      - {series: 'redwatch_shift_window_end_timestamp_seconds{job="redwatch",instance="a",key="home"}', values: 0x9 stale}
      - {series: 'redwatch_shift_window_seconds{job="redwatch",instance="a",key="home"}', values: 86400x9 stale}
      - {series: 'redwatch_shift_active{job="redwatch",instance="b",key="home"}', values: _x12 1x7 0x20}
      - {series: 'redwatch_cause_info{job="redwatch",instance="b",key="home",kind="shift",variable="freezer"}', values: _x12 1x7 stale}
      - {series: 'redwatch_shift_window_end_timestamp_seconds{job="redwatch",instance="b",key="home"}', values: _x12 0x30}
      - {series: 'redwatch_shift_window_seconds{job="redwatch",instance="b",key="home"}', values: _x12 86400x30}
    alert_rule_test:
      - {alertname: RedwatchShift, eval_time: 4m}
      - &shift
        alertname: RedwatchShift
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: redwatch, key: home, variable: freezer, severity: warning}
            exp_annotations:
              summary: The distribution of home has shifted, most in freezer.
              runbook_url: /user/runbook.html#redwatchshift
      - {<<: *shift, eval_time: 11m}
      - {<<: *shift, eval_time: 19m}
      - {alertname: RedwatchShift, eval_time: 27m}

  - name: a shift with no sensor to name fires, and one in an old window does not
    interval: 1m
    input_series:
      - {series: 'redwatch_shift_active{job="redwatch",instance="a",key="home"}', values: 1x9}
      - {series: 'redwatch_shift_window_end_timestamp_seconds{job="redwatch",instance="a",key="home"}', values: -80000x9}
      - {series: 'redwatch_shift_window_seconds{job="redwatch",instance="a",key="home"}', values: 86400x9}
      - {series: 'redwatch_shift_active{job="redwatch",instance="a",key="history"}', values: 1x9}
      - {series: 'redwatch_cause_info{job="redwatch",instance="a",key="history",kind="shift",variable="x"}', values: 1x9}
      - {series: 'redwatch_shift_window_end_timestamp_seconds{job="redwatch",instance="a",key="history"}', values: -100000x9}
      - {series: 'redwatch_shift_window_seconds{job="redwatch",instance="a",key="history"}', values: 86400x9}
    alert_rule_test:
      - alertname: RedwatchShift
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: redwatch, key: home, severity: warning}
            exp_annotations:
              summary: The distribution of home has shifted.
              runbook_url: /user/runbook.html#redwatchshift

  - name: an incident fires once while two workers report it, and resolves; an old one never fires
    interval: 1m
    input_series:
      - {series: 'redwatch_anomaly_open{job="redwatch",instance="a",key="home",kind="stuck"}', values: 0x4 2x4 0x20}
      - {series: 'redwatch_anomaly_open{job="redwatch",instance="a",key="home",kind="unusual"}', values: 0x30}
      - {series: 'redwatch_cause_info{job="redwatch",instance="a",key="home",kind="stuck",variable="attic"}', values: _x5 1x4 stale}
      - {series: 'redwatch_cause_info{job="redwatch",instance="a",key="home",kind="shift",variable="x"}', values: 1x30}
      - {series: 'redwatch_last_reading_timestamp_seconds{job="redwatch",instance="a",key="home"}', values: 0+60x30}
      - {series: 'redwatch_anomaly_open{job="redwatch",instance="b",key="home",kind="stuck"}', values: _x5 2 stale}
      - {series: 'redwatch_cause_info{job="redwatch",instance="b",key="home",kind="stuck",variable="attic"}', values: _x5 1 stale}
      - {series: 'redwatch_last_reading_timestamp_seconds{job="redwatch",instance="b",key="home"}', values: _x5 300 stale}
      - {series: 'redwatch_anomaly_open{job="redwatch",instance="a",key="history",kind="unusual"}', values: 1x30}
      - {series: 'redwatch_last_reading_timestamp_seconds{job="redwatch",instance="a",key="history"}', values: -90000+600x30}
    alert_rule_test:
      - {alertname: RedwatchIncident, eval_time: 4m}
      - alertname: RedwatchIncident
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: redwatch, key: home, kind: stuck, variable: attic, severity: warning}
            exp_annotations:
              summary: In home, attic is stuck.
              runbook_url: /user/runbook.html#redwatchincident
      - {alertname: RedwatchIncident, eval_time: 17m}

  - name: a live key's silence fires for as long as it lasts, across workers; history never does
    interval: 1m
    input_series:
      - {series: 'redwatch_last_reading_timestamp_seconds{job="redwatch",instance="a",key="home"}', values: 0+60x10 600x20 stale}
      - {series: 'redwatch_last_reading_timestamp_seconds{job="redwatch",instance="b",key="home"}', values: _x34 600x865 54000+60x20}
      - {series: 'redwatch_last_reading_timestamp_seconds{job="redwatch",instance="a",key="history"}', values: -90000+8000x11 -2000x900}
    alert_rule_test:
      - {alertname: RedwatchStreamSilent, eval_time: 69m}
      - &silent
        alertname: RedwatchStreamSilent
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: redwatch, key: home, severity: warning}
            exp_annotations:
              summary: home has sent nothing for over an hour.
              runbook_url: /user/runbook.html#redwatchstreamsilent
      - {<<: *silent, eval_time: 14h}
      - {alertname: RedwatchStreamSilent, eval_time: 15h10m}

  - name: a worker is down, comes back, and then no worker is found at all
    interval: 1m
    input_series:
      - {series: 'up{job="redwatch",instance="a"}', values: 1x4 0x4 1x9 stale}
      - {series: 'up{job="node",instance="other"}', values: 0x30}
    alert_rule_test:
      - {alertname: RedwatchWorkerDown, eval_time: 6m}
      - alertname: RedwatchWorkerDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: redwatch, instance: a, severity: critical}
            exp_annotations:
              summary: Worker a is down.
              runbook_url: /user/runbook.html#redwatchworkerdown
      - {alertname: RedwatchWorkerDown, eval_time: 17m}
      - alertname: RedwatchWorkerDown
        eval_time: 24m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is running.
              runbook_url: /user/runbook.html#redwatchworkerdown

  - name: a worker is slow to start, and later stalls
    interval: 1m
    input_series:
      - {series: 'redwatch_ready{job="redwatch",instance="a"}', values: 0x7 1x1 0x14 1x15}
    alert_rule_test:
      - {alertname: RedwatchWorkerNotReady, eval_time: 15m}
      - alertname: RedwatchWorkerNotReady
        eval_time: 22m
        exp_alerts:
          - exp_labels: {job: redwatch, instance: a, severity: critical}
            exp_annotations:
              summary: Worker a is running, but has not been ready for ten minutes.
              runbook_url: /user/runbook.html#redwatchworkernotready
      - {alertname: RedwatchWorkerNotReady, eval_time: 32m}

  - name: a lag counts against the worker's pace
    interval: 1m
    input_series:
      - {series: 'redwatch_consumer_lag_records{job="redwatch",instance="slow",topic="sensors"}', values: 5000x14 0x15}
      - {series: 'redwatch_messages_total{job="redwatch",instance="slow"}', values: 0x30}
      - {series: 'redwatch_consumer_lag_records{job="redwatch",instance="fast",topic="sensors"}', values: 5000x30}
      - {series: 'redwatch_messages_total{job="redwatch",instance="fast"}', values: 0+600000x30}
    alert_rule_test:
      - {alertname: RedwatchWorkerLagging, eval_time: 9m}
      - alertname: RedwatchWorkerLagging
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: redwatch, instance: slow, topic: sensors, severity: warning}
            exp_annotations:
              summary: Worker slow is over five minutes behind on sensors.
              runbook_url: /user/runbook.html#redwatchworkerlagging
      - {alertname: RedwatchWorkerLagging, eval_time: 22m}

  - name: checkpoints stop and start again
    interval: 1m
    input_series:
      - {series: 'redwatch_last_checkpoint_timestamp_seconds{job="redwatch",instance="a"}', values: 0+60x4 240x9 900+60x15}
    alert_rule_test:
      - {alertname: RedwatchCheckpointsStale, eval_time: 10m}
      - alertname: RedwatchCheckpointsStale
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: redwatch, instance: a, severity: critical}
            exp_annotations:
              summary: Worker a has stopped saving its models.
              runbook_url: /user/runbook.html#redwatchcheckpointsstale
      - {alertname: RedwatchCheckpointsStale, eval_time: 22m}

  - name: rejections fire when they begin, pass once they are usual, and fire when they rise
    interval: 1m
    input_series:
      - {series: 'redwatch_rejected_messages_total{job="redwatch",instance="a"}', values: 0x9 0+2x1590 3200+20x30 3802+2x60}
    alert_rule_test:
      - {alertname: RedwatchRejectionsRising, eval_time: 10m}
      - &rising
        alertname: RedwatchRejectionsRising
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: redwatch, severity: warning}
            exp_annotations:
              summary: redwatch is rejecting more messages than at this time yesterday.
              runbook_url: /user/runbook.html#redwatchrejectionsrising
      - {alertname: RedwatchRejectionsRising, eval_time: 26h}
      - {<<: *rising, eval_time: 27h}
      - {alertname: RedwatchRejectionsRising, eval_time: 28h}
