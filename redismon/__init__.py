"""A replication health monitor for Redis and Valkey."""

__version__ = "0.2.0"
