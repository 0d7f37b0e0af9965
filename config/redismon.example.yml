# You need only `targets` in a deployment, or an `inventory`. docs/configuration.md lists every key.
# Check your copy with: redismon validate --config redismon.yml

interval: 2s               # the time between polls of a node
timeout: 12s               # the time limit for one poll
listen: 127.0.0.1:19121    # where `redismon run` serves its status page and /metrics

deployments:
  # A deployment is a group of servers that share credentials.
  - name: local
    targets: [localhost:6379]
    labels: {team: platform}    # added to this deployment's alerts

  # - name: payments
  #   targets:
  #     - redis-a.example.com:6379
  #     - redis-b.example.com:6379
  #
  #   username: redismon
  #   password_file: payments.password    # relative to this file
  #   # or password: ${PAYMENTS_PASSWORD}
  #   # or password_credential: payments  (systemd's LoadCredential=)
  #   # or password_command: [/usr/local/bin/redis-token, --user, redismon]
  #   sentinel: {password_file: sentinel.password}
  #
  #   tls:    # or `tls: true`, to trust the system's CAs
  #     ca_file: ca.pem
  #     cert_file: client.pem
  #     key_file: client.key
  #     server_name: redis.example.com
  #
  #   purpose: store    # or cache, if lost keys should page nobody
  #   zones: {eu-1a: [10.1.0.0/16], eu-1b: [10.2.0.0/16]}    # for `failover-check --zone`
  #
  #   discover: true
  #   discovery:
  #     allow: [10.2.0.0/16, '*.example.com']   # connect only to these, and trust them with the password
  #     address_map:                            # reported address: address to connect to
  #       172.17.0.2:6379: redis-a.example.com:6379
  #
  #   # If the servers refuse CONFIG GET, write their settings here.
  #   declared:
  #     replica_buffer: 256mb 64mb 60
  #     repl_timeout: 60s
  #     memory_limit: 2gb    # the container's limit, which Redis can never see
  #
  #   # These override the top-level rules, key by key.
  #   rules:
  #     link_down: {for: 1m}

# redismon can also read deployments from the target lists of Prometheus.
# inventory:
#   - files: [/etc/prometheus/targets/redis-*.json]    # or `url:` for http_sd
#     name_label: deployment
#     password_file: redis.password

# `redismon run` sends pages to these receivers. Test them with: redismon test-alert --config redismon.yml
# alertmanager:
#   urls: [http://alertmanager.example.com:9093]    # list every instance
# webhook:
#   urls: [https://pager.example.com/hook]
#   headers: {X-Team: storage}
# slack:
#   webhook_url_file: slack.url
# external_url: https://redismon.example.com    # links in alerts use this address

# state_directory: /var/lib/redismon    # by default ~/.local/state/redismon
# history: {max_age: 90d, max_size: 256mb}    # limits for past incidents in that directory
# log_format: json
# web:
#   tls: {cert_file: server.pem, key_file: server.key}
#   username: viewer
#   password_file: web.password    # without one, other machines get only the metrics and the gate
#   allowed_hosts: [redismon.example.com]    # further names of a daemon that listens on loopback
#   admin_token_file: admin.token    # needed for `redismon maintenance` and `redismon forget`
# recorder:
#   directory: /var/lib/redismon

# `redismon rules` prints every rule with its thresholds, ready to paste here.
rules:
  # cluster_slots_cpu: {enabled: false}
  # link_down: {for: 30s, keep_firing_for: 1m}
