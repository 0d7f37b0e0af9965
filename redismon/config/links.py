"""Where the daemon's pages are, for those who read its alerts."""

import socket

from redismon.config.schema import Config
from redismon.facts.address import join_address, split_address

EVERY_ADDRESS = ("", "0.0.0.0", "::")


def public_url(config: Config) -> str | None:
    """Without a trailing slash. None if the system chooses the port."""
    return config.external_url or listen_url(config, socket.gethostname())


def listen_url(config: Config, own_host: str) -> str | None:
    host, port = split_address(config.listen)
    address = join_address(own_host if host in EVERY_ADDRESS else host, port)
    return f"{'https' if config.web.tls else 'http'}://{address}" if port else None


def incident_url(base: str, incident_id: str) -> str:
    return f"{base}/incidents/{incident_id}"


def runbook_url(base: str | None, rule: str) -> str:
    return f"{base}/runbook/{rule}" if base else f"docs/runbook.md#{rule}"
