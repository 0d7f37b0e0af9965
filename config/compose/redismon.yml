# Pages go through Prometheus here. To send them directly instead, add
#   alertmanager: {urls: ["http://alertmanager:9093"]}
# and remove the group redismon-pages from ../prometheus/rules.yml.
external_url: http://localhost:19121
deployments:
  - name: example
    targets: [master:6379, replica:6379]
