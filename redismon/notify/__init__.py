"""Sending pages to Alertmanager, webhooks and Slack."""
