apiVersion: 1
providers:
  - name: redwatch
    folder: redwatch
    type: file
    options:
      path: /etc/grafana/dashboards
