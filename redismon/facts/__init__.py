"""Frozen samples, observations and events: what servers said, and when."""
