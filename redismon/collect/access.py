"""Which addresses may be dialled, and with which credentials and TLS settings."""

import ssl
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network

from redismon.config.schema import Credentials, Deployment, Tls
from redismon.config.tls import ssl_context
from redismon.facts.address import ip_of, split_address
from redismon.facts.observations import Poll

SENTINEL_PORT = 26379
_METADATA_SERVICES = (ip_address("fd00:ec2::254"), ip_address("100.100.100.200"))


class Access:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._targets = {target.address: target for target in deployment.targets}
        self._networks = []
        self._patterns = []
        for entry in deployment.discovery.allow:
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                self._patterns.append(entry.lower())
        self._tls = deployment.tls or Tls()
        self._context = ssl_context(self._tls) if deployment.uses_tls else None

    def objection(self, poll: Poll, host: str, resolved: str) -> str | None:
        """Why `resolved`, which `host` stands for, must not be dialled."""
        if poll.target == poll.address:
            return None
        ip = ip_of(resolved)
        if ip is None or ip.is_link_local or ip in _METADATA_SERVICES:
            return "a link-local or metadata address is never dialled"
        if ip.is_unspecified or ip.is_multicast:
            return "it is not the address of one host"
        if poll.target is not None or poll.mapped:
            return None
        if ip.is_loopback and not poll.loopback_ok:
            return "a loopback address that a remote node reports is never dialled"
        if any(ip in network for network in self._networks):
            return None
        if not ip_of(host) and any(fnmatchcase(host.lower(), p) for p in self._patterns):
            return None
        return (
            "not dialled: discovery.allow does not permit it; add it there or name it as a target"
        )

    def credentials(self, poll: Poll) -> list[Credentials | None]:
        """In the order to try them. A named target may prove to be a Sentinel."""
        deployment = self._deployment
        target = self._targets.get(poll.target or "")
        if target is not None and target.credentials is not None:
            return [target.credentials]
        from_urls = (t.credentials for t in deployment.targets if t.credentials)
        data = deployment.credentials or (None if target else next(from_urls, None))
        sentinel = deployment.sentinel_credentials
        if sentinel is None:
            return [data]
        if poll.sentinel:
            return [sentinel]
        if target is None:
            return [data]
        likely_sentinel = split_address(poll.address)[1] == SENTINEL_PORT
        return [sentinel, data] if likely_sentinel else [data, sentinel]

    def tls(self, poll: Poll) -> tuple[ssl.SSLContext, str] | None:
        """The context and the name that the certificate must bear."""
        target = self._targets.get(poll.target or "")
        if self._context is None or (target and not target.tls and not self._deployment.tls):
            return None
        host = split_address(poll.target or poll.address)[0]
        return self._context, self._tls.server_name or poll.server_name or host
