"""What a failover would do, and whether a node can be stopped."""
