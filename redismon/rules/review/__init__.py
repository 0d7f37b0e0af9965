"""What a deployment delivered over a period, what it would survive, and what to fix first."""
