"""Deployments from the target lists of Prometheus: file_sd files and http_sd URLs."""
