global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [rules.yml]

scrape_configs:
  - job_name: redismon
    static_configs:
      - targets: [redismon:19121]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]
