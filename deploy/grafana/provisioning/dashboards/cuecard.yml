apiVersion: 1
providers:
  - name: Cuecard
    folder: Cuecard
    type: file
    options:
      path: /etc/grafana/dashboards
