global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # The rules expect a job name that starts with "redwatch". Give each pipeline its own.
  - job_name: redwatch
    # Compose answers the service's name with the address of every replica.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 8000
        refresh_interval: 15s
