"""The log messages that mean something, as Redis 2.4 to 8 and Valkey word them."""
