global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [alerts.yaml]

scrape_configs:
  # By DNS, so that `docker compose up --scale coding=3` is scraped in full.
  - job_name: codalta
    dns_sd_configs:
      - {names: [listener], type: A, port: 8000}
      - {names: [coding, delivery], type: A, port: 9100}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: component}
