global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [rules.yml]

scrape_configs:
  - job_name: redismon
    honor_labels: true    # `node` stays the Redis node, even if the target has a label of that name
    static_configs:
      - targets: [redismon:19121]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]
