"""Connects to one address and logs in, and says where that failed."""

import asyncio
import time
from enum import StrEnum
from typing import Any

from redismon.collect.access import Access
from redismon.collect.clock import Clock
from redismon.collect.connection import Wire, pack_auth, pack_commands
from redismon.collect.failures import auth_failure, probe_tls_mismatch
from redismon.collect.password_commands import password_of
from redismon.collect.resolver import Resolver
from redismon.collect.resp import ErrorReply
from redismon.config.schema import Credentials
from redismon.facts.address import UNIX_PREFIX, ip_of, join_address, split_address
from redismon.facts.clients import Certificate
from redismon.facts.commands import INFO
from redismon.facts.observations import Failure, FailureKind, Poll
from redismon.parse.certificate import certificate_end
from redismon.parse.errors import failure_of_info
from redismon.report.units import format_seconds

MOST_ADDRESSES = 4  # of one name, tried in turn


class _Awaited(StrEnum):
    NAME = "its name to resolve"
    CONNECTION = "a connection"
    REPLY = "a reply"


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Dialler:
    def __init__(self, address: str, access: Access, resolver: Resolver, clock: Clock) -> None:
        self._address = address
        self._host, self._port = split_address(address)
        self._is_name = bool(self._port) and ip_of(self._host) is None
        self._access, self._resolver, self._clock = access, resolver, clock
        self._awaited = _Awaited.CONNECTION
        self._mismatch: Failure | None = None
        self.wire: Wire | None = None
        self.peer: str | None = None
        self.resolved: tuple[str, ...] = ()
        self.worked: Credentials | None = None
        self.offered: list[Credentials | None] = []
        self.certificate: Certificate | None = None  # until a scrape has told of it
        self.connects_within: float | None = None
        self.has_answered = False

    @property
    def awaits_a_reply(self) -> bool:
        return self._awaited is _Awaited.REPLY

    def has_moved(self) -> bool:
        """As the name of a managed primary does in a failover."""
        return self._is_name and self.peer not in self._resolver.known(self._host)

    def close(self) -> None:
        if self.wire is not None:
            self.wire.close()
        self.wire = None

    async def log_in(self, poll: Poll) -> list[Any]:
        """On a new connection. The poll goes with the login, so this gives its replies."""
        self.offered = choices = self._access.credentials(poll)
        choices.sort(key=lambda credentials: credentials != self.worked or credentials is None)
        failures = []
        for credentials in choices:
            try:
                return await self._log_in_with(poll, credentials)
            except Failed as failed:
                self.close()
                if failed.failure.kind is not FailureKind.AUTH:
                    raise
                failures.append(failed)
        raise failures[0]

    async def _log_in_with(self, poll: Poll, credentials: Credentials | None) -> list[Any]:
        wire = await self.connect(poll)
        if (der := wire.certificate) and (ends_at := certificate_end(der)) is not None:
            self.certificate = Certificate(ends_at, self._clock.now(), ends_at - time.time())
        # Only after connecting, so that a node that has stopped still shows as stopped.
        if credentials and not self._access.trusts(poll, peer := self.peer or ""):
            raise Failed(self._access.unconfirmed(poll, peer))
        if credentials and credentials.command and not credentials.password:
            raise Failed(Failure(FailureKind.AUTH, "password_command has given no password"))
        self._awaited = _Awaited.REPLY
        request = (pack_auth(credentials) if credentials else b"") + pack_commands(poll.commands)
        exchange = wire.exchange(request, len(poll.commands) + bool(credentials))
        replies = exchange.replies
        try:
            await exchange.result()
        except (OSError, EOFError):
            if not replies or not _turned_away(replies[0]):
                raise
        if _turned_away(replies[0]):
            raise Failed(failure_of_info(replies[0]))
        greeting = replies.pop(0) if credentials else None
        info = replies[poll.commands.index(INFO)]
        # A Sentinel without a password refuses the servers' ACL user, and answers all the same.
        open_sentinel = not isinstance(info, ErrorReply) and "_mode:sentinel\r\n" in str(info)
        if credentials and isinstance(greeting, ErrorReply) and not open_sentinel:
            failure = auth_failure(greeting, credentials)
            if failure is not None:
                raise Failed(failure)
        if needs_login(info):
            raise Failed(failure_of_info(info))
        self.worked = credentials
        if credentials and credentials.command:
            password_of(credentials.command).note_login()
        return replies

    async def connect(self, poll: Poll) -> Wire:
        if self._address.startswith(UNIX_PREFIX):
            self._awaited = _Awaited.CONNECTION
            self.wire = Wire.unix(self._address[len(UNIX_PREFIX) :])
            await self.wire.open()
            return self.wire
        self._awaited = _Awaited.NAME
        found = await self._resolver.resolve(self._host)
        objections = {ip: self._access.objection(poll, self._host, ip) for ip in found}
        allowed = [ip for ip in found if objections[ip] is None]
        trusted = [ip for ip in allowed if self._access.trusts(poll, ip)]
        if trusted and any(self._access.credentials(poll)):
            allowed = trusted
        del allowed[MOST_ADDRESSES:]
        if not allowed:
            raise Failed(Failure(FailureKind.NOT_ALLOWED, objections[found[0]] or ""))
        self._awaited = _Awaited.CONNECTION
        errors: list[OSError] = []
        for ip in allowed:
            self._use(ip, allowed)
            self.wire = Wire.tcp(ip, self._port, self._access.tls(poll))
            limit = asyncio.timeout(self.connects_within)
            try:
                async with limit:
                    await self.wire.open()
            except OSError as error:
                if limit.expired():
                    raise Failed(self.timed_out(self.connects_within or 0)) from None
                self.close()
                errors.append(error)
            else:
                return self.wire
            finally:
                del limit  # it refers to the task, and a cancelled task refers to this frame
        self._use(allowed[0], allowed)
        raise errors[0]

    def _use(self, peer: str, found: list[str]) -> None:
        self.peer = peer
        if self._is_name:
            # The other family's address is the same host; a second of this family is not.
            twins = [ip for ip in found if (":" in ip) != (":" in peer)][:1]
            self.resolved = tuple(join_address(ip, self._port) for ip in (peer, *twins))

    def timed_out(self, timeout: float) -> Failure:
        kind = FailureKind.DNS if self._awaited is _Awaited.NAME else FailureKind.TIMEOUT
        return Failure(
            kind, f"timed out after {format_seconds(timeout)} waiting for {self._awaited}"
        )

    async def second_opinion(self, poll: Poll, failure: Failure) -> Failure:
        uses_tls = self._access.tls(poll) is not None
        if uses_tls:
            suspect = self._awaited is _Awaited.CONNECTION and failure.kind is FailureKind.TIMEOUT
        else:
            suspect = failure.kind is FailureKind.CLOSED
        if uses_tls and failure.kind is FailureKind.CLOSED and not self.has_answered:
            # Under TLS 1.3 the alert that says so can be lost to the reset that follows it.
            hint = "; the cause may be a missing or rejected TLS client certificate"
            if self._awaited is _Awaited.REPLY:
                return Failure(FailureKind.TLS, failure.detail + hint)
            suspect = True
        if not suspect or self.has_answered or self.peer is None:
            return failure
        self._mismatch = self._mismatch or await probe_tls_mismatch(self.peer, self._port, uses_tls)
        return self._mismatch or failure


def _turned_away(reply: object) -> bool:
    """The greeting of a server that is about to close the connection."""
    return isinstance(reply, ErrorReply) and reply.startswith(("ERR max number", "DENIED"))


def needs_login(info: object) -> bool:
    """INFO is refused, which only a new connection can change."""
    return isinstance(info, ErrorReply) and failure_of_info(info).blinds
