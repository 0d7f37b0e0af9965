"""Which addresses may be connected to, and with which credentials and TLS settings."""

import json
import ssl
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from redismon.config.schema import Credentials, Deployment, Tls
from redismon.config.tls import loaded_context
from redismon.facts.address import ip_of, split_address
from redismon.facts.observations import Poll

SENTINEL_PORT = 26379
# Those that are not link-local, and lie inside networks that are allowed by default.
_METADATA_SERVICES = tuple(
    map(ip_address, ("100.100.100.200", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254"))
)


class Access:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._earlier: Credentials | None = None
        self.adopt(deployment)

    def adopt(self, deployment: Deployment) -> None:
        if deployment.credentials != self._deployment.credentials:
            self._earlier = self._deployment.credentials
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
        self._context = loaded_context(self._tls) if deployment.uses_tls else None

    def objection(self, poll: Poll, host: str, resolved: str) -> str | None:
        """Why `resolved`, which `host` stands for, must not be connected to."""
        if poll.target == poll.address:
            return None
        ip = ip_of(resolved)
        if ip is None or ip.is_link_local or ip in _METADATA_SERVICES:
            return "a link-local or metadata address is never polled"
        if ip.is_unspecified or ip.is_multicast:
            return "it is not the address of one host"
        if poll.target is not None or poll.mapped:
            return None
        if ip.is_loopback and not poll.loopback_ok:
            return "a loopback address that a remote node reports is never polled"
        if any(ip in network for network in self._networks):
            return None
        if not ip_of(host) and any(fnmatchcase(host.lower(), p) for p in self._patterns):
            return None
        allowed = json.dumps([*self._deployment.discovery.allow, str(_network_of(ip))])
        return (
            "discovery.allow does not permit this address, so it is not polled. To monitor it, "
            f"give its deployment this line: discovery: {{allow: {allowed}}}"
        )

    def credentials(self, poll: Poll) -> list[Credentials | None]:
        """In the order to try them. A server may not have been given a new password yet."""
        choices = self._present_credentials(poll)
        is_rotating = self._earlier is not None and self._deployment.credentials in choices
        return [*choices, self._earlier] if is_rotating else choices

    def _present_credentials(self, poll: Poll) -> list[Credentials | None]:
        """A named target may prove to be a Sentinel."""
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


def _network_of(ip: IPv4Address | IPv6Address) -> IPv4Network | IPv6Network:
    """Wide enough for its neighbours, as a pod network gives each node a /24 or a part of a /64."""
    return ip_network((ip.packed, 24 if ip.version == 4 else 64), strict=False)
