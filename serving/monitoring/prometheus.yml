global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tagmend
    static_configs:
      - targets: ["tagmend:3000"]
