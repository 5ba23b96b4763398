apiVersion: 1
providers:
  - {name: tagmend, type: file, options: {path: /etc/grafana/dashboards}}
