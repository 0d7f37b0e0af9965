# Scrapes redismon and pages through Alertmanager. docs/alerting.md explains it.

global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [rules.yml]

scrape_configs:
  - job_name: redismon    # rules.yml expects this name
    honor_labels: true    # `node` stays the Redis node, even if the target has a label of that name
    static_configs:
      - targets: [127.0.0.1:19121]    # every daemon: each shard, and each of a pair

alerting:
  alertmanagers:
    - static_configs:
        - targets: [127.0.0.1:9093]
