"""Saved state: its versioned schemas, and its file."""
