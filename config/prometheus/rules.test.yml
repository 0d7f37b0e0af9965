# promtool test rules rules.test.yml
# In these series, time starts at 0 and a step is 30 s.

rule_files: [rules.yml]
evaluation_interval: 30s

tests:
  - name: two daemons make one alert, which ends with the page
    interval: 30s
    input_series:
      - series: &page redismon_page_firing{job="redismon", instance="a", rule="link_down", severity="warning", deployment="shop", node="m:6379", replica="r:6379", team="web"}
        values: _ 1 1 1 stale
      - series: redismon_page_firing{job="redismon", instance="b", rule="link_down", severity="warning", deployment="shop", node="m:6379", replica="r:6379", team="web"}
        values: _ 1 1 1 stale
      - series: &status redismon_deployment_status{job="redismon", instance="a", deployment="shop", team="web"}
        values: 0 1 1 1 0
      - series: &start redismon_start_time_seconds{job="redismon", instance="a"}
        values: 0x4
    alert_rule_test:
      - {eval_time: 0s, alertname: RedisLinkDown}
      - eval_time: 30s
        alertname: RedisLinkDown
        exp_alerts: &firing
          - exp_labels: {rule: link_down, severity: warning, deployment: shop, node: "m:6379", replica: "r:6379", team: web}
            exp_annotations:
              summary: r:6379 has lost its link to m:6379 (shop).
              description: The evidence and the advice are behind the incident link.
              incident: unknown
              runbook: docs/runbook.md#link_down
      - {eval_time: 2m, alertname: RedisLinkDown}

  - name: an alert names the shared cause, and links to its incident
    interval: 30s
    input_series:
      - series: redismon_page_firing{job="redismon", instance="a", rule="node_down", severity="critical", deployment="shop", node="m:6379"}
        values: 1 1
      - series: redismon_incident_info{job="redismon", instance="a", rule="node_down", severity="critical", deployment="shop", node="m:6379", incident="1f", shared_cause="No node on the host m answers.", url="http://a/incidents/1f", runbook="http://a/runbook/node_down"}
        values: 1 1
    alert_rule_test:
      - eval_time: 30s
        alertname: RedisNodeDown
        exp_alerts:
          - exp_labels: {rule: node_down, severity: critical, deployment: shop, node: "m:6379"}
            exp_annotations:
              summary: m:6379 does not answer (shop). No node on the host m answers.
              description: No node on the host m answers. The evidence and the advice are behind the incident link.
              incident: http://a/incidents/1f
              runbook: http://a/runbook/node_down

  - name: a pair whose job renames our labels makes one alert, under our labels, and ends it
    interval: 30s
    input_series:
      - series: redismon_page_firing{job="pods", instance="a", pod="a", node="worker-7", replica="0", deployment="monitor", rule="x", severity="low", exported_rule="link_down", exported_severity="warning", exported_deployment="shop", exported_node="m:6379", exported_replica="r:6379", team="web"}
        values: 1 1 stale
      - series: redismon_page_firing{job="pods", instance="b", pod="b", node="worker-8", replica="1", rule="link_down", severity="warning", deployment="shop", exported_node="m:6379", exported_replica="r:6379", team="web"}
        values: 1 1 stale
      - series: redismon_deployment_status{job="pods", instance="a", pod="a", node="worker-7", replica="0", deployment="monitor", rule="x", severity="low", exported_deployment="shop", team="web"}
        values: 1 1 0
      - series: redismon_start_time_seconds{job="pods", instance="a", pod="a", node="worker-7", replica="0", deployment="monitor", rule="x", severity="low"}
        values: 0x2
      - series: redismon_start_time_seconds{job="pods", instance="b", pod="b", node="worker-8", replica="1"}
        values: 0x2
    alert_rule_test:
      - {eval_time: 30s, alertname: RedisLinkDown, exp_alerts: *firing}
      - {eval_time: 1m, alertname: RedisLinkDown}

  - name: deployments of one name stay apart if another target label tells them apart
    interval: 30s
    input_series:
      - series: redismon_page_firing{job="redismon", instance="a", region="eu", rule="node_down", deployment="shop", node="m:6379"}
        values: 1 1
      - series: redismon_page_firing{job="redismon", instance="b", region="us", rule="node_down", deployment="shop", node="m:6379"}
        values: 1 1
    promql_expr_test:
      - expr: count(ALERTS{alertname="RedisNodeDown"})
        eval_time: 30s
        exp_samples: [{labels: "{}", value: 2}]

  - name: a deployment keeps a `pod` of its own, and a `job` of its own does not hold its page open
    interval: 30s
    input_series:
      - series: redismon_page_firing{job="redis", instance="a", pod="redis-0", rule="node_down", deployment="shop", node="m:6379"}
        values: 1 1 stale
      - series: redismon_deployment_status{job="redis", instance="a", pod="redis-0", deployment="shop"}
        values: 2 2 0
      - series: redismon_last_judgement_timestamp_seconds{job="redismon", instance="a", pod="monitor", deployment="shop"}
        values: 0 30 60
      - series: redismon_start_time_seconds{job="redismon", instance="a", pod="monitor"}
        values: 0x2
    promql_expr_test:
      - expr: count by (pod) (ALERTS{alertname="RedisNodeDown"})
        eval_time: 30s
        exp_samples: [{labels: '{pod="redis-0"}', value: 1}]
    alert_rule_test:
      - {eval_time: 1m, alertname: RedisNodeDown}

  - name: a page outlasts a restart, and the time to find it again
    interval: 30s
    input_series:
      - {series: *page, values: 1 1 stale _ _ _ 1 stale}
      - {series: *status, values: 1 1 stale _ 3 0 1 0}
      - {series: *start, values: 0 0 stale _ 115 115 115 115}
    alert_rule_test:
      - {eval_time: 1m, alertname: RedisLinkDown, exp_alerts: *firing}
      - {eval_time: 2m, alertname: RedisLinkDown, exp_alerts: *firing}
      - {eval_time: 2m30s, alertname: RedisLinkDown, exp_alerts: *firing}
      - {eval_time: 3m, alertname: RedisLinkDown, exp_alerts: *firing}
      - {eval_time: 3m30s, alertname: RedisLinkDown}

  - name: a page cured during a restart ends a minute after it
    interval: 30s
    input_series:
      - {series: *page, values: 1 1 stale}
      - {series: *status, values: 1 1 stale _ 0 0 0}
      - {series: *start, values: 0 0 stale _ 115 115 115}
    alert_rule_test:
      - {eval_time: 2m30s, alertname: RedisLinkDown, exp_alerts: *firing}
      - {eval_time: 3m, alertname: RedisLinkDown}

  - name: a restart does not bring back a page that had ended
    interval: 30s
    input_series:
      - {series: *page, values: 1 1 stale}
      - {series: *status, values: 1 1 0 stale}
      - {series: *start, values: 0 0 0 stale}
    alert_rule_test:
      - {eval_time: 2m, alertname: RedisLinkDown}

  - name: a change of severity leaves one alert, even across a restart
    interval: 30s
    input_series:
      - series: redismon_page_firing{job="redismon", instance="a", rule="link_down", severity="critical", deployment="shop", node="m:6379", replica="r:6379", team="web"}
        values: 1 1 stale
      - {series: *page, values: _ _ 1}
      - {series: *status, values: 2 2 1}
      - {series: *start, values: 0 0 50}
    alert_rule_test:
      - {eval_time: 1m, alertname: RedisLinkDown, exp_alerts: *firing}

  - name: a dead daemon pages before its own pages lapse
    interval: 30s
    input_series:
      - {series: *page, values: 1 1 stale}
      - {series: 'up{job="redismon", instance="a"}', values: 1 1 0x12}
    alert_rule_test:
      - {eval_time: 2m30s, alertname: RedismonDown}
      - eval_time: 3m
        alertname: RedismonDown
        exp_alerts:
          - exp_labels: {severity: critical, job: redismon, instance: a}
            exp_annotations:
              summary: redismon at a cannot be scraped, so Redis may be unwatched.
              runbook: &itself docs/alerting.md#when-redismon-itself-fails
      - {eval_time: 5m, alertname: RedisLinkDown, exp_alerts: *firing}
      - {eval_time: 6m, alertname: RedisLinkDown}

  - name: no daemon is scraped at all
    interval: 30s
    alert_rule_test:
      - eval_time: 2m
        alertname: RedismonDown
        exp_alerts:
          - exp_labels: {severity: critical, job: redismon}
            exp_annotations:
              summary: redismon cannot be scraped, so Redis may be unwatched.
              runbook: *itself

  - name: a daemon that is up but ailing
    interval: 30s
    input_series:
      - {series: 'redismon_stalled{instance="a"}', values: 0 1x10}
      - {series: 'redismon_receiver_up{instance="a", receiver="slack"}', values: 0x10}
      - {series: 'redismon_receiver_up{instance="a", receiver="webhook-1"}', values: 1x10}
      - {series: 'redismon_config_reload_ok{instance="a"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: RedismonStalled}
      - eval_time: 1m30s
        alertname: RedismonStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: redismon at a has stopped polling., runbook: *itself}
      - eval_time: 5m
        alertname: RedismonDeliveryFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, receiver: slack}
            exp_annotations: {summary: redismon at a cannot deliver pages to slack., runbook: *itself}
      - eval_time: 5m
        alertname: RedismonReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: redismon at a refused its new configuration and runs the old one.
              runbook: *itself

  - name: an input that cannot be read warns, unless it recovers within 5 minutes
    interval: 1m
    input_series:
      - {series: 'redismon_input_faults{instance="a"}', values: 1x2 2x2 0}
      - {series: 'redismon_input_faults{instance="b"}', values: 1x3 0x2}
    alert_rule_test:
      - {eval_time: 3m, alertname: RedismonInputUnreadable}
      - eval_time: 5m
        alertname: RedismonInputUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: >-
                redismon at a cannot use a target list, a listed target or a secret (2 in all).
                It keeps the last good content.
              runbook: *itself
      - {eval_time: 6m, alertname: RedismonInputUnreadable}

  - name: a history that cannot be written warns, unless it recovers within 5 minutes
    interval: 1m
    input_series:
      - {series: 'redismon_history_ok{instance="a"}', values: 0x5 1}
      - {series: 'redismon_history_ok{instance="b"}', values: 0x3 1x2}
    alert_rule_test:
      - {eval_time: 3m, alertname: RedismonHistoryFailing}
      - eval_time: 5m
        alertname: RedismonHistoryFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: redismon at a cannot write its history of incidents.
              runbook: *itself
      - {eval_time: 6m, alertname: RedismonHistoryFailing}

  - name: an effect that another alert explains pages nobody
    interval: 30s
    input_series:
      - series: redismon_alert_firing{job="redismon", instance="a", rule="link_down", severity="warning", deployment="shop", node="m:6379", replica="r:6379"}
        values: 1x4
    alert_rule_test:
      - {eval_time: 2m, alertname: RedisLinkDown}

  - name: a blocked failover and a diverged replica page
    interval: 30s
    input_series:
      - series: redismon_page_firing{job="redismon", instance="a", rule="failover_blocked", severity="warning", deployment="shop", node="m:6379"}
        values: 1 1
      - series: redismon_page_firing{job="redismon", instance="a", rule="replica_diverged", severity="warning", deployment="cart", node="m:6379", replica="r:6379"}
        values: 1 1
    alert_rule_test:
      - eval_time: 30s
        alertname: RedisFailoverBlocked
        exp_alerts:
          - exp_labels: {rule: failover_blocked, severity: warning, deployment: shop, node: "m:6379"}
            exp_annotations:
              summary: A failover of m:6379 would not happen now, or would lose data or stop the writes (shop).
              description: The evidence and the advice are behind the incident link.
              incident: unknown
              runbook: docs/runbook.md#failover_blocked
      - eval_time: 30s
        alertname: RedisReplicaDiverged
        exp_alerts:
          - exp_labels: {rule: replica_diverged, severity: warning, deployment: cart, node: "m:6379", replica: "r:6379"}
            exp_annotations:
              summary: The data of r:6379 differs from that of m:6379 (cart).
              description: The evidence and the advice are behind the incident link.
              incident: unknown
              runbook: docs/runbook.md#replica_diverged

  - name: a rule of a later release pages, and a known one pages only under its own name
    interval: 30s
    input_series:
      - {series: *page, values: 1 1}
      - series: redismon_page_firing{job="redismon", instance="a", rule="link_down_soon", severity="critical", deployment="shop", node="m:6379", replica="r:6379"}
        values: 1 1
    alert_rule_test:
      - {eval_time: 30s, alertname: RedisLinkDown, exp_alerts: *firing}
      - eval_time: 30s
        alertname: RedisIncident
        exp_alerts:
          - exp_labels: {rule: link_down_soon, severity: critical, deployment: shop, node: "m:6379", replica: "r:6379"}
            exp_annotations:
              summary: link_down_soon fires on m:6379 for r:6379 (shop).
              description: The evidence and the advice are behind the incident link.
              incident: unknown
              runbook: docs/runbook.md#link_down_soon

  - name: a daemon's own faults are one alert, which ends with them
    interval: 30s
    input_series:
      - series: redismon_page_firing{job="redismon", instance="a", rule="monitor_degraded", severity="warning", deployment="redismon@a:1"}
        values: _ _ 1x12 stale
      - {series: 'redismon_daemon_info{job="redismon", instance="a", daemon="redismon@a:1"}', values: 1x16}
      - {series: *start, values: 0x16}
      - {series: 'redismon_input_faults{job="redismon", instance="a"}', values: 1x14 0}
      - {series: 'redismon_history_ok{job="redismon", instance="a"}', values: 0x14 1}
      - {series: 'redismon_config_reload_ok{job="redismon", instance="a"}', values: 0x14 1}
      - {series: 'redismon_receiver_up{job="redismon", instance="a", receiver="slack"}', values: 0x14 1}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertname!="RedismonDown"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="RedisMonitorDegraded"}', value: 1}]
      - {expr: 'ALERTS{alertname!="RedismonDown"}', eval_time: 8m}

  - name: own faults that a receiver knows of do not page again
    interval: 30s
    input_series:
      - {series: 'redismon_input_faults{instance="a"}', values: 1x12}
      - {series: 'redismon_receiver_knows_degraded{instance="a", receiver="slack"}', values: 0 0 1x10}
      - {series: 'redismon_input_faults{instance="b"}', values: 1x12}
      - {series: 'redismon_receiver_knows_degraded{instance="b", receiver="slack"}', values: 0x12}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RedismonInputUnreadable"})
        eval_time: 6m
        exp_samples: [{labels: '{instance="b"}', value: 1}]
