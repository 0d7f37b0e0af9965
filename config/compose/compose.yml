# A master and a replica, watched by redismon, with Prometheus and Alertmanager.
# For trying things out: nothing has a password, so ports are published on loopback only.
name: redismon

services:
  master:
    image: redis:7

  replica:
    image: redis:7
    command: [redis-server, --replicaof, master, "6379"]

  redismon:
    build: ../..
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:19121:19121"]
    volumes:
      - ./redismon.yml:/etc/redismon/redismon.yml:ro
      - state:/var/lib/redismon

  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro

  alertmanager:
    image: prom/alertmanager:v0.27.0
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - ../alertmanager.tmpl:/etc/alertmanager/alertmanager.tmpl:ro

volumes:
  state:
