apiVersion: 1

providers:
  - name: toolgate
    folder: Toolgate
    type: file
    options:
      path: /etc/grafana/dashboards
