"""The history of incidents and events: what is kept of each, and where."""
