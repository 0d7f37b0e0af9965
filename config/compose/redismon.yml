# Pages go through Prometheus here. To send them directly instead, add
#   alertmanager: {urls: ["http://alertmanager:9093"]}
# and remove the group redismon-pages from ../prometheus/rules.yml.
external_url: http://localhost:19121
# Docker's published port counts as another machine. compose.yml publishes it on loopback only.
web: {public: true}
deployments:
  - name: example
    targets: [master:6379, replica:6379]
