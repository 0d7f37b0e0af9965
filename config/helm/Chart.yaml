apiVersion: v2
name: redismon
description: A replication health monitor for Redis and Valkey
version: 0.2.0
