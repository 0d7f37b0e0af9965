# An Alertmanager configuration for redismon's pages. docs/alerting.md explains it.

route:
  receiver: on-call
  group_by: [deployment, alertname]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h

receivers:
  # As it stands, alerts show in Alertmanager and go no further. Add your pager here.
  - name: on-call
    # webhook_configs:
    #   - url: https://pager.example.com/hook
