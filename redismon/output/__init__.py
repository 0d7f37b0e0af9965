"""Reports as text, JSON, metrics and notifications: the output end."""
