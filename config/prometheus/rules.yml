# Alert rules for paging from Prometheus. docs/alerting.md explains them.
# They expect the job name `redismon`. Test a change with: promtool test rules rules.test.yml

groups:
  # For those who do not let redismon push to Alertmanager. redismon has already waited out each
  # rule's `for`, grouped the findings into incidents, and left out planned work.
  - name: redismon-pages
    rules:
      # A job without `honor_labels` renames our `node` to `exported_node` if the target has a
      # `node` too. These two rules undo that. Not every page has a `replica`, so the target's own
      # is told from ours by redismon_start_time_seconds, which has the target's labels only.
      - record: redismon:page_scraped
        expr: |
          label_replace(label_replace(label_replace(label_replace(
            label_replace(
              timestamp(redismon_page_firing) and on (job, instance, replica) redismon_start_time_seconds,
              "replica", "$1", "exported_replica", "(.*)"
            )
            or timestamp(redismon_page_firing) unless on (job, instance, replica) redismon_start_time_seconds,
            "deployment", "$1", "exported_deployment", "(.+)"),
            "node", "$1", "exported_node", "(.+)"),
            "rule", "$1", "exported_rule", "(.+)"),
            "severity", "$1", "exported_severity", "(.+)")

      - record: redismon:incident_info
        expr: |
          label_replace(label_replace(label_replace(label_replace(
            label_replace(
              redismon_incident_info and on (job, instance, replica) redismon_start_time_seconds,
              "replica", "$1", "exported_replica", "(.*)"
            )
            or redismon_incident_info unless on (job, instance, replica) redismon_start_time_seconds,
            "deployment", "$1", "exported_deployment", "(.+)"),
            "node", "$1", "exported_node", "(.+)"),
            "rule", "$1", "exported_rule", "(.+)"),
            "severity", "$1", "exported_severity", "(.+)")

      # The second metric serves a deployment whose own labels include `job` or `instance`.
      # The daemon's page about itself has the daemon's name as its `deployment`.
      - record: redismon:watching_since
        expr: |
          min by (deployment) (label_replace(
            redismon_start_time_seconds + on (job, instance) group_right ()
              0 * (redismon_deployment_status or redismon_last_judgement_timestamp_seconds),
            "deployment", "$1", "exported_deployment", "(.+)"
          ))
          or min by (deployment) (label_replace(
            redismon_start_time_seconds + on (job, instance) group_right () 0 * redismon_daemon_info,
            "deployment", "$1", "daemon", "(.+)"
          ))

      # When each page was last scraped. Without the labels that say where a daemon runs, two
      # daemons make one alert. If your targets have more of those, add them after `without`.
      # A page that has vanished is kept for up to 5 minutes, unless the daemon that watches its
      # deployment has been up since before it vanished, or has had a minute to find it again.
      - record: redismon:page_seen
        expr: |
          max without (
            job, instance, kubernetes_node, kubernetes_pod_name, pod_template_hash, exported_pod,
            exported_deployment, exported_node, exported_replica, exported_rule, exported_severity
          ) (
            label_replace(
              redismon:page_scraped and on (job, instance, pod) redismon_start_time_seconds,
              "pod", "$1", "exported_pod", "(.*)"
            )
            or redismon:page_scraped unless on (job, instance, pod) redismon_start_time_seconds
          )
          or ignoring (severity) (
            redismon:page_seen > time() - 300
            unless redismon:page_seen > on (deployment) group_left () redismon:watching_since
            unless on (deployment) redismon:watching_since < time() - 60
          )

      - alert: RedisOutputBufferGrowth
        expr: redismon:page_seen{rule="output_buffer_growth"}
        annotations:
          summary: >-
            Writes for {{ $labels.replica }} pile up on {{ $labels.node }}
            ({{ $labels.deployment }}).
          # Every alert shares these three.
          description: &shared_cause >-
            {{ with printf "redismon:incident_info{deployment=%q,rule=%q,node=%q,replica=%q,incident_repeat=%q}"
            $labels.deployment $labels.rule $labels.node $labels.replica $labels.incident_repeat | query
            }}{{ with . | first | label "shared_cause" }}{{ . }} {{ end }}{{ end
            }}The evidence and the advice are behind the incident link.
          incident: &incident >-
            {{ with printf "redismon:incident_info{deployment=%q,rule=%q,node=%q,replica=%q,incident_repeat=%q}"
            $labels.deployment $labels.rule $labels.node $labels.replica $labels.incident_repeat | query
            }}{{ . | first | label "url" }}{{ else }}unknown{{ end }}
          runbook: &runbook >-
            {{ with printf "redismon:incident_info{deployment=%q,rule=%q,node=%q,replica=%q,incident_repeat=%q}"
            $labels.deployment $labels.rule $labels.node $labels.replica $labels.incident_repeat | query
            }}{{ . | first | label "runbook" }}{{ else }}docs/runbook.md#{{ $labels.rule }}{{ end }}

      - alert: RedisLinkDown
        expr: redismon:page_seen{rule="link_down"}
        annotations:
          summary: >-
            {{ $labels.replica }} has lost its link to {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisFullResyncLoop
        expr: redismon:page_seen{rule="full_resync_loop"}
        annotations:
          summary: >-
            {{ $labels.node }} serves one full sync after another{{ with $labels.replica }} to {{ . }}{{ end }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisClusterSlotsCpu
        expr: redismon:page_seen{rule="cluster_slots_cpu"}
        annotations:
          summary: >-
            CLUSTER SLOTS, NODES and SHARDS take much of the command time of {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisFsyncStall
        expr: redismon:page_seen{rule="fsync_stall"}
        annotations:
          summary: >-
            AOF fsync is delayed or stuck on {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisBgsaveStall
        expr: redismon:page_seen{rule="bgsave_stall"}
        annotations:
          summary: >-
            Background saves run too long or pause {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisPersistenceFailed
        expr: redismon:page_seen{rule="persistence_failed"}
        annotations:
          summary: >-
            The last save, rewrite or AOF write failed on {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisMemoryPressure
        expr: redismon:page_seen{rule="memory_pressure"}
        annotations:
          summary: >-
            {{ $labels.node }} is running out of memory ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisWritesRefused
        expr: redismon:page_seen{rule="writes_refused"}
        annotations:
          summary: >-
            {{ $labels.node }} holds or refuses writes or connections, or soon will ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisLoginsFailing
        expr: redismon:page_seen{rule="logins_failing"}
        annotations:
          summary: >-
            Clients keep failing to connect or log in to {{ $labels.node }}, or keep being denied
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisCertificateExpiring
        expr: redismon:page_seen{rule="certificate_expiring"}
        annotations:
          summary: >-
            The TLS certificate of {{ $labels.node }} ends soon, or has ended
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisServerBlocked
        expr: redismon:page_seen{rule="server_blocked"}
        annotations:
          summary: >-
            Commands block {{ $labels.node }} ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisRestartLoop
        expr: redismon:page_seen{rule="restart_loop"}
        annotations:
          summary: >-
            {{ $labels.node }} keeps restarting ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisNodeDown
        expr: redismon:page_seen{rule="node_down"}
        annotations:
          summary: >-
            {{ $labels.node }} does not answer ({{ $labels.deployment }}).
            {{- with printf "redismon:incident_info{deployment=%q,rule=%q,node=%q,shared_cause!=''}"
            $labels.deployment $labels.rule $labels.node | query
            }} {{ . | first | label "shared_cause" }}{{ end }}
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisReplicaLag
        expr: redismon:page_seen{rule="replica_lag"}
        annotations:
          summary: >-
            {{ $labels.replica }}, a replica of {{ $labels.node }}, is seconds behind the master
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisLinkSilent
        expr: redismon:page_seen{rule="link_silent"}
        annotations:
          summary: >-
            Nothing crosses the link from {{ $labels.node }} to {{ $labels.replica }}, which says it is up
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisLinkFlapping
        expr: redismon:page_seen{rule="link_flapping"}
        annotations:
          summary: >-
            {{ or $labels.replica "A replica" }} keeps reconnecting to {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisReplicaMissing
        expr: redismon:page_seen{rule="replica_missing"}
        annotations:
          summary: >-
            {{ $labels.node }} {{ with $labels.replica }}has lost {{ . }}{{ else }}has too few replicas{{ end }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisClientBufferGrowth
        expr: redismon:page_seen{rule="client_buffer_growth"}
        annotations:
          summary: >-
            A client's output buffer is growing on {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisClusterDegraded
        expr: redismon:page_seen{rule="cluster_degraded"}
        annotations:
          summary: >-
            The cluster of {{ $labels.node }} has uncovered or half-moved slots, or members that failed or disagree
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisSentinelQuorum
        expr: redismon:page_seen{rule="sentinel_quorum"}
        annotations:
          summary: >-
            The Sentinels lack the quorum for a failover or disagree about the master, at {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisFailoverBlocked
        expr: redismon:page_seen{rule="failover_blocked"}
        annotations:
          summary: >-
            A failover of {{ $labels.node }} would not happen now, or would lose data or stop the writes
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisReplicaDiverged
        expr: redismon:page_seen{rule="replica_diverged"}
        annotations:
          summary: >-
            The data of {{ $labels.replica }} differs from that of {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisSplitBrain
        expr: redismon:page_seen{rule="split_brain"}
        annotations:
          summary: >-
            {{ $labels.node }} is one of two masters for the same data
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisMonitorBlind
        expr: redismon:page_seen{rule="monitor_blind"}
        annotations:
          summary: >-
            {{ $labels.node }} answers, but redismon cannot check it
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisWritesLost
        expr: redismon:page_seen{rule="writes_lost"}
        annotations:
          summary: >-
            A failover or an empty restart lost writes, at {{ $labels.node }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisKeysVanished
        expr: redismon:page_seen{rule="keys_vanished"}
        annotations:
          summary: >-
            {{ $labels.node }} lost a large share of its keys ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

      - alert: RedisMonitorDegraded
        expr: redismon:page_seen{rule="monitor_degraded"}
        annotations:
          summary: >-
            {{ $labels.deployment }} cannot read an input, save, or reach a receiver.
          description: The daemon's status page and its log give the reason.
          incident: *incident
          runbook: *runbook

      # Any other rule, such as one of a later release. A label cannot give an alert its name.
      - alert: RedisIncident
        expr: |
          redismon:page_seen{
            rule!~"bgsave_stall|client_buffer_growth|cluster_degraded|cluster_slots_cpu",
            rule!~"failover_blocked|fsync_stall|full_resync_loop|keys_vanished|link_down",
            rule!~"certificate_expiring|logins_failing",
            rule!~"link_flapping|link_silent|memory_pressure|monitor_blind",
            rule!~"monitor_degraded|node_down|output_buffer_growth|persistence_failed",
            rule!~"replica_diverged|replica_lag|replica_missing|restart_loop",
            rule!~"sentinel_quorum|server_blocked|split_brain|writes_lost",
            rule!~"writes_refused"
          }
        annotations:
          summary: >-
            {{ $labels.rule }} fires{{ with $labels.node }} on {{ . }}{{ end }}{{ with $labels.replica }} for {{ . }}{{ end }}
            ({{ $labels.deployment }}).
          description: *shared_cause
          incident: *incident
          runbook: *runbook

  # For everyone: redismon cannot report its own death.
  - name: redismon-itself
    rules:
      # The daemons whose own faults have paged, through a receiver or through the group above.
      - record: redismon:own_faults_paged
        expr: |
          group by (job, instance) (
            redismon_receiver_knows_degraded == 1 or redismon:page_scraped{rule="monitor_degraded"}
          )

      - alert: RedismonDown
        expr: up{job="redismon"} == 0 or absent(up{job="redismon"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            redismon {{ with $labels.instance }}at {{ . }} {{ end }}cannot be scraped, so Redis may be unwatched.
          runbook: docs/alerting.md#when-redismon-itself-fails

      - alert: RedismonStalled
        expr: redismon_stalled == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            redismon at {{ $labels.instance }} has stopped polling.
          runbook: docs/alerting.md#when-redismon-itself-fails

      - alert: RedismonDeliveryFailing
        expr: redismon_receiver_up == 0 unless on (job, instance) redismon:own_faults_paged
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            redismon at {{ $labels.instance }} cannot deliver pages to {{ $labels.receiver }}.
          runbook: docs/alerting.md#when-redismon-itself-fails

      - alert: RedismonReloadFailed
        expr: redismon_config_reload_ok == 0 unless on (job, instance) redismon:own_faults_paged
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            redismon at {{ $labels.instance }} refused its new configuration and runs the old one.
          runbook: docs/alerting.md#when-redismon-itself-fails

      - alert: RedismonInputUnreadable
        expr: redismon_input_faults > 0 unless on (job, instance) redismon:own_faults_paged
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            redismon at {{ $labels.instance }} cannot use a target list, a listed target or a secret
            ({{ $value }} in all). It keeps the last good content.
          runbook: docs/alerting.md#when-redismon-itself-fails

      - alert: RedismonHistoryFailing
        expr: redismon_history_ok == 0 unless on (job, instance) redismon:own_faults_paged
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            redismon at {{ $labels.instance }} cannot write its history of incidents.
          runbook: docs/alerting.md#when-redismon-itself-fails
