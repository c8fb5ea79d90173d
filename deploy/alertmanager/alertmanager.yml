route:
  receiver: operator
  # A fault that touches a thousand keys makes one message.
  group_by: [alertname, job]
  group_wait: 10s
  group_interval: 5m
  repeat_interval: 12h

receivers:
  # Alerts show in Alertmanager's page, and go nowhere else until you add a way here:
  #   webhook_configs:
  #     - url: http://your-host/your-hook
  - name: operator

inhibit_rules:
  # Streams only look silent when a worker is not keeping up.
  - source_matchers: ['alertname =~ "RedwatchWorkerNotReady|RedwatchWorkerLagging|RedwatchCheckpointsStale"']
    target_matchers: ['alertname = "RedwatchStreamSilent"']
    equal: [job]
