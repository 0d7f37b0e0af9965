"""Judges pasted output and logs."""
