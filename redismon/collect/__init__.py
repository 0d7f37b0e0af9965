"""Connections, polling and discovery's lookups: the input end."""
