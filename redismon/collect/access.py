"""Which addresses may be connected to, and with which credentials and TLS settings."""

import asyncio
import json
import ssl
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from msgspec.structs import replace

from redismon.collect.password_commands import CommandPassword, password_of, passwords_of
from redismon.config.schema import DEFAULT_ALLOW, Credentials, Deployment, Tls
from redismon.config.tls import loaded_context
from redismon.config.trust import allow_list, trust_of
from redismon.facts.address import ip_of, split_address
from redismon.facts.observations import Failure, FailureKind, Poll

SENTINEL_PORT = 26379
COMMAND_AWAITED = 1.0  # by a poll; much longer, and the node would count as slow to answer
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
        self._passwords = list(passwords_of([deployment]))
        self._targets = {target.address: target for target in deployment.targets}
        written = deployment.discovery.allow
        self._reachable = allow_list(DEFAULT_ALLOW if written is None else written)
        self._trust = trust_of(deployment)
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
        if poll.target is not None or poll.mapped or self._trust.maps_to(poll.address):
            return None
        if ip.is_loopback and not poll.loopback_ok:
            return "a loopback address that a remote node reports is never polled"
        if self._reachable.includes(host, resolved):
            return None
        reason = "discovery.allow does not permit this address, so it is not polled"
        return f"{reason}. To monitor it, {self._remedy(poll, str(_network_of(ip)))}"

    def trusts(self, poll: Poll, resolved: str) -> bool:
        """Whether the password may go to `resolved`, which the poll's host stands for just now."""
        return poll.target is not None or self._trust.covers(
            poll.address, resolved, poll.confirmed, poll.server_name
        )

    def should_wait(self, poll: Poll) -> bool:
        """A poll now would only be refused the password, which the next one may get."""
        host = split_address(poll.address)[0]
        return (
            poll.awaits_confirmation and any(self.credentials(poll)) and not self.trusts(poll, host)
        )

    def after_tls_failure(self, poll: Poll, resolved: str, failure: Failure) -> Failure:
        """If only its certificate could have confirmed it, it is an unknown node, and no fault."""
        is_ours = poll.target or self._trust.covers_without_tls(
            poll.address, resolved, poll.confirmed
        )
        if is_ours or not any(self.credentials(poll)):
            return failure
        withheld = self.unconfirmed(poll, resolved)
        return Failure(withheld.kind, f"{failure.detail}. Also, {withheld.detail}")

    def unconfirmed(self, poll: Poll, resolved: str) -> Failure:
        leads = "" if split_address(poll.address)[0] == resolved else f", which is at {resolved}"
        return Failure(
            FailureKind.NOT_ALLOWED,
            f"no trusted node confirms this address{leads}, and discovery.allow does not list it, "
            f"so it does not get the password. If it is yours, {self._remedy(poll, resolved)}",
        )

    def _remedy(self, poll: Poll, entry: str) -> str:
        discovery = self._deployment.discovery
        keys: dict[str, object] = {"allow": discovery.allow, "address_map": discovery.address_map}
        if discovery.allow is None:
            # A new list would shut out the other nodes, or else trust every private network.
            keys["address_map"] = {**discovery.address_map, poll.address: poll.address}
        else:
            keys["allow"] = [*discovery.allow, entry]
        line = ", ".join(f"{key}: {json.dumps(value)}" for key, value in keys.items() if value)
        return f"give its deployment this line: discovery: {{{line}}}"

    def credentials(self, poll: Poll) -> list[Credentials | None]:
        """In the order to try them. A server may not have been given a new password yet."""
        choices = self._present_credentials(poll)
        is_rotating = self._earlier is not None and self._deployment.credentials in choices
        choices = [*choices, self._earlier] if is_rotating else choices
        return [_with_password(each) for each in choices]

    @property
    def awaits_password(self) -> bool:
        """The first run of a command is under way, so a poll could only fail to log in."""
        return any(each.is_running and not each.has_run for each in self._passwords)

    async def run_password_commands(self) -> None:
        for each in self._passwords:
            if not each.has_run:
                each.renew()
                await each.wait(COMMAND_AWAITED)

    async def renew(self, poll: Poll, refused: list[Credentials | None]) -> bool:
        """Whether a command has given another password, here or for another node."""
        passwords = self._passwords_for(poll)
        if passwords and set(self.credentials(poll)) <= set(refused):
            for each in passwords:
                each.renew()
            await asyncio.gather(*(each.wait(COMMAND_AWAITED) for each in passwords))
        return bool(passwords) and not set(self.credentials(poll)) <= set(refused)

    def after_refusal(self, poll: Poll, failure: Failure) -> Failure:
        """Without a new password, the fault is redismon's, and says nothing of other clients."""
        for each in self._passwords_for(poll):
            if each.fault:
                return Failure(FailureKind.LOCAL, each.fault)
        return failure

    def _passwords_for(self, poll: Poll) -> list[CommandPassword]:
        choices = self._present_credentials(poll)
        return [password_of(each.command) for each in choices if each and each.command]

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


def _with_password(login: Credentials | None) -> Credentials | None:
    if login is None or login.command is None:
        return login
    return replace(login, password=password_of(login.command).value)


def _network_of(ip: IPv4Address | IPv6Address) -> IPv4Network | IPv6Network:
    """Wide enough for its neighbours, as a pod network gives each node a /24 or a part of a /64."""
    return ip_network((ip.packed, 24 if ip.version == 4 else 64), strict=False)
