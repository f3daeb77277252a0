apiVersion: 1
providers:
  - name: Codalta
    folder: Codalta
    type: file
    options:
      path: /etc/grafana/codalta
