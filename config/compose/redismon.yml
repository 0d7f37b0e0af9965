# Pages go through Prometheus here. To send them directly instead, add
#   alertmanager: {urls: ["http://alertmanager:9093"]}
external_url: http://localhost:19121
deployments:
  - name: example
    targets: [master:6379, replica:6379]
