# Lets one redis_exporter scrape every node that redismon has found. docs/integrations.md explains it.

scrape_configs:
  - job_name: redis
    metrics_path: /scrape
    http_sd_configs:
      - url: http://127.0.0.1:19121/api/v1/targets    # one entry for each shard
        refresh_interval: 10s
    relabel_configs:
      - source_labels: [__address__]
        target_label: instance
      - source_labels: [__address__]
        target_label: __param_target
        replacement: redis://$1
      - source_labels: [__meta_redismon_tls, __address__]
        regex: true;(.+)
        target_label: __param_target
        replacement: rediss://$1
      - target_label: __address__
        replacement: 127.0.0.1:9121    # the exporter
