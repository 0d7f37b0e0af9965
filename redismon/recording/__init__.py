"""Recordings: their format, making them, and replaying them."""
