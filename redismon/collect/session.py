"""The kept connection to one address, and one poll over it."""

import asyncio
import time
from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec.structs import replace

from redismon.collect.access import COMMAND_AWAITED, Access
from redismon.collect.clock import Clock
from redismon.collect.connection import Wire, pack_auth, pack_commands
from redismon.collect.failures import as_wrong_port, auth_failure, failure_of, probe_tls_mismatch
from redismon.collect.password_commands import password_of
from redismon.collect.resolver import LookupFailed, Resolver
from redismon.collect.resp import BadReply, ErrorReply
from redismon.collect.time_limit import TimeLimit
from redismon.config.schema import Credentials
from redismon.facts.address import UNIX_PREFIX, ip_of, join_address, split_address
from redismon.facts.clients import Certificate
from redismon.facts.commands import ACL_LOG, COMMANDSTATS, EVERY_POLL, INFO, PAUSE_PROBE
from redismon.facts.observations import PAUSED, Failure, FailureKind, Poll, Scrape, Trial
from redismon.parse.acl_log import reduce_log
from redismon.parse.certificate import certificate_end
from redismon.parse.errors import failure_of_info
from redismon.parse.questions import reduced
from redismon.report.units import format_seconds

MOST_ADDRESSES = 4  # of one name, tried in turn
# A server that waits for its disk takes one more turn of its event loop to accept a connection.
NEW_CONNECTION = 4 / 3
# A single check does not wait for a discovered address, and must still say why it is silent.
FIRST_CONNECTION_OF_A_CHECK = 2.5
TRIAL_AWAITED = 0.1  # a slower one is reported with a later poll
PAUSE_SHOWS_WITHIN = 1.0
_CONNECTION_ERRORS = (OSError, EOFError, BadReply, LookupFailed)


class _Awaited(StrEnum):
    NAME = "its name to resolve"
    CONNECTION = "a connection"
    REPLY = "a reply"


class _Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class _Sent(NamedTuple):
    at: float
    done: asyncio.Future[None]
    replies: list[Any]


class Session:
    def __init__(
        self, address: str, access: Access, resolver: Resolver, clock: Clock, timeout: float
    ) -> None:
        self._address = address
        self._host, self._port = split_address(address)
        self._is_name = bool(self._port) and ip_of(self._host) is None
        self._access = access
        self._resolver = resolver
        self._clock = clock
        self._timeout, self._limit = timeout, TimeLimit()
        self._wire: Wire | None = None
        self._peer: str | None = None
        self._resolved: tuple[str, ...] = ()
        self._stage = _Awaited.CONNECTION
        self._worked: Credentials | None = None
        self._offered: list[Credentials | None] = []
        self._mismatch: Failure | None = None
        self.has_answered = self._was_tried = False
        self._connects_within: float | None = None
        self._certificate: Certificate | None = None  # until a scrape has told of it
        self._sent: _Sent | None = None
        self._trial: asyncio.Task[Scrape] | None = None

    def send(self, poll: Poll, at_end: Callable[[], None]) -> bool:
        """Begins a poll without a task, if the kept connection may be all that it needs.

        `answer` has its result once `at_end` is called. In any other case, `poll` finishes it.
        """
        wire = self._wire
        if wire is None or poll.with_trial or self._trial or self._certificate or self._has_moved():
            return False
        self._sent = self._send(wire, poll, at_end)
        return not self._sent.done.done()

    def answer(self, poll: Poll) -> Scrape | None:
        sent = self._sent
        if sent is None or sent.done.exception() or ErrorReply in map(type, sent.replies):
            return None
        self._sent = None
        return self._scrape(poll, sent.at, sent.replies, is_new=False)

    def _send(self, wire: Wire, poll: Poll, at_end: Callable[[], None] | None = None) -> _Sent:
        replies: list[Any] = []
        now, self._stage = self._clock.now(), _Awaited.REPLY
        request, count = pack_commands(poll.commands), len(poll.commands)
        return _Sent(now, wire.exchange(request, count, replies, at_end), replies)

    def _has_moved(self) -> bool:
        """As the name of a managed primary does in a failover."""
        return self._is_name and self._peer not in self._resolver.known(self._host)

    async def poll(self, poll: Poll, deadline: float = float("inf")) -> Scrape:
        scrape = await self._poll(poll, deadline)
        if _is_refused(scrape):
            scrape = await self._with_a_new_password(poll, deadline, scrape)
        if self._certificate is not None:
            scrape, self._certificate = replace(scrape, certificate=self._certificate), None
        if poll.with_trial and not (self._trial or scrape.failure or scrape.new_connection):
            self._trial = asyncio.create_task(self._try_another(poll))
            await asyncio.wait([self._trial], timeout=TRIAL_AWAITED)
        if self._trial is None or not self._trial.done():
            return scrape
        trial, self._trial = self._trial, None
        tried = trial.result()
        outcome = Trial(tried.finished, tried.finished, tried.failure)
        return replace(scrape, trial=outcome, certificate=tried.certificate)

    async def _with_a_new_password(self, poll: Poll, deadline: float, scrape: Scrape) -> Scrape:
        """So that a token's routine expiry is no failed poll."""
        has_time = self._clock.now() + 2 * COMMAND_AWAITED < deadline
        if has_time and await self._access.renew(poll, self._offered):
            scrape = await self._poll(poll, deadline)
        if scrape.failure and _is_refused(scrape):
            return replace(scrape, failure=self._access.after_refusal(poll, scrape.failure))
        return scrape

    async def _try_another(self, poll: Poll) -> Scrape:
        """The kept connection stays, since it may be the last one that the server takes."""
        other = Session(self._address, self._access, self._resolver, self._clock, self._timeout)
        other._worked, other.has_answered = self._worked, True
        try:
            return await other.poll(replace(poll, commands=(INFO, COMMANDSTATS), with_trial=False))
        finally:
            other.close()

    async def _poll(self, poll: Poll, deadline: float) -> Scrape:
        started = self._sent.at if self._sent else self._clock.now()
        timeout = min(self._timeout * (1 if self._wire else NEW_CONNECTION), deadline - started)
        is_a_guess = deadline < float("inf") and poll.target is None and not self._was_tried
        self._connects_within = FIRST_CONNECTION_OF_A_CHECK if is_a_guess else None
        self._was_tried = True
        try:
            with self._limit.of(started + timeout - self._clock.now()):
                replies, is_new = await self._ask(poll)
        except _Failed as failed:
            failure = failed.failure
        except _CONNECTION_ERRORS as error:
            failure = self._timed_out(timeout) if self._limit.has_expired else failure_of(error)
            error.__traceback__ = None  # its frames refer to it, which would leave garbage
        except BaseException:
            self.close()
            raise
        else:
            self.has_answered = True
            return self._scrape(poll, started, replies, is_new)
        self.close()
        failure = await self._second_opinion(poll, failure)
        is_unanswered = failure.kind is FailureKind.TIMEOUT and self._stage is _Awaited.REPLY
        if is_unanswered and await self._is_paused(poll, deadline):
            failure = PAUSED
        if poll.target is None and not self.has_answered:
            failure = as_wrong_port(failure)
        if failure.kind is FailureKind.TLS:
            failure = self._access.after_tls_failure(poll, self._peer or "", failure)
        finished = self._clock.now()
        return Scrape(self._address, started, finished, failure=failure, resolved=self._resolved)

    def _scrape(self, poll: Poll, started: float, replies: list[Any], is_new: bool) -> Scrape:
        good, errors = dict(zip(poll.commands, replies, strict=True)), {}
        if ErrorReply in map(type, replies):
            errors = {c: str(r) for c, r in good.items() if isinstance(r, ErrorReply)}
            good = {c: r for c, r in good.items() if c not in errors}
        finished = self._clock.now()
        if ACL_LOG in good:
            good[ACL_LOG] = reduce_log(good[ACL_LOG], poll.known_users)
        if not good.keys() <= EVERY_POLL:
            good = {command: reduced(command, reply) for command, reply in good.items()}
        return Scrape(self._address, started, finished, good, errors, None, is_new, self._resolved)

    @property
    def connected(self) -> bool:
        return self._wire is not None and self._stage is _Awaited.REPLY

    def close(self) -> None:
        if self._wire is not None:
            self._wire.close()
        if self._trial is not None:
            self._trial.cancel()
        self._wire = self._trial = self._sent = None

    async def _ask(self, poll: Poll) -> tuple[list[Any], bool]:
        if self._wire and self._has_moved():
            self.close()
        if self._wire is not None:
            (_, done, replies), self._sent = self._sent or self._send(self._wire, poll), None
            try:
                await done
            except (OSError, EOFError):
                self.close()  # a kept connection can have been closed while idle
            else:
                if not _needs_login(replies[poll.commands.index(INFO)]):
                    return replies, False
                self.close()
        self._offered = choices = self._access.credentials(poll)
        choices.sort(key=lambda credentials: credentials != self._worked or credentials is None)
        failures = []
        for credentials in choices:
            try:
                return await self._log_in(poll, credentials), True
            except _Failed as failed:
                self.close()
                if failed.failure.kind is not FailureKind.AUTH:
                    raise
                failures.append(failed)
        raise failures[0]

    async def _log_in(self, poll: Poll, credentials: Credentials | None) -> list[Any]:
        wire = await self._connect(poll)
        if (der := wire.certificate) and (ends_at := certificate_end(der)) is not None:
            self._certificate = Certificate(ends_at, self._clock.now(), ends_at - time.time())
        # Only after connecting, so that a node that has stopped still shows as stopped.
        if credentials and not self._access.trusts(poll, peer := self._peer or ""):
            raise _Failed(self._access.unconfirmed(poll, peer))
        if credentials and credentials.command and not credentials.password:
            raise _Failed(Failure(FailureKind.AUTH, "password_command has given no password"))
        self._stage = _Awaited.REPLY
        request = (pack_auth(credentials) if credentials else b"") + pack_commands(poll.commands)
        replies: list[Any] = []
        try:
            await wire.exchange(request, len(poll.commands) + bool(credentials), replies)
        except (OSError, EOFError):
            if not replies or not _turned_away(replies[0]):
                raise
        if _turned_away(replies[0]):
            raise _Failed(failure_of_info(replies[0]))
        greeting = replies.pop(0) if credentials else None
        info = replies[poll.commands.index(INFO)]
        # A Sentinel without a password refuses the servers' ACL user, and answers all the same.
        open_sentinel = not isinstance(info, ErrorReply) and "_mode:sentinel\r\n" in str(info)
        if credentials and isinstance(greeting, ErrorReply) and not open_sentinel:
            failure = auth_failure(greeting, credentials)
            if failure is not None:
                raise _Failed(failure)
        if _needs_login(info):
            raise _Failed(failure_of_info(info))
        self._worked = credentials
        if credentials and credentials.command:
            password_of(credentials.command).note_login()
        return replies

    async def _connect(self, poll: Poll) -> Wire:
        if self._address.startswith(UNIX_PREFIX):
            self._stage = _Awaited.CONNECTION
            self._wire = Wire.unix(self._address[len(UNIX_PREFIX) :])
            await self._wire.open()
            return self._wire
        self._stage = _Awaited.NAME
        found = await self._resolver.resolve(self._host)
        objections = {ip: self._access.objection(poll, self._host, ip) for ip in found}
        allowed = [ip for ip in found if objections[ip] is None]
        trusted = [ip for ip in allowed if self._access.trusts(poll, ip)]
        if trusted and any(self._access.credentials(poll)):
            allowed = trusted
        del allowed[MOST_ADDRESSES:]
        if not allowed:
            raise _Failed(Failure(FailureKind.NOT_ALLOWED, objections[found[0]] or ""))
        self._stage = _Awaited.CONNECTION
        errors: list[OSError] = []
        for ip in allowed:
            self._use(ip, allowed)
            self._wire = Wire.tcp(ip, self._port, self._access.tls(poll))
            limit = asyncio.timeout(self._connects_within)
            try:
                async with limit:
                    await self._wire.open()
            except OSError as error:
                if limit.expired():
                    raise _Failed(self._timed_out(FIRST_CONNECTION_OF_A_CHECK)) from None
                self.close()
                errors.append(error)
            else:
                return self._wire
            finally:
                del limit  # it refers to the task, and a cancelled task refers to this frame
        self._use(allowed[0], allowed)
        raise errors[0]

    def _use(self, peer: str, found: list[str]) -> None:
        self._peer = peer
        if self._is_name:
            # The other family's address is the same host; a second of this family is not.
            twins = [ip for ip in found if (":" in ip) != (":" in peer)][:1]
            self._resolved = tuple(join_address(ip, self._port) for ip in (peer, *twins))

    def _timed_out(self, timeout: float) -> Failure:
        kind = FailureKind.DNS if self._stage is _Awaited.NAME else FailureKind.TIMEOUT
        return Failure(kind, f"timed out after {format_seconds(timeout)} waiting for {self._stage}")

    async def _is_paused(self, poll: Poll, deadline: float) -> bool:
        """A paused server rejects a malformed command at once, and holds a valid one."""
        limit = min(self._timeout / 8, PAUSE_SHOWS_WITHIN)
        if self._clock.now() + limit > deadline:
            return False
        replies: list[Any] = []
        try:
            async with asyncio.timeout(limit):
                wire = await self._connect(poll)
                await wire.exchange(pack_commands(PAUSE_PROBE), len(PAUSE_PROBE), replies)
        except TimeoutError:
            return len(replies) == 1 and str(replies[0]).startswith("ERR wrong number")
        except (_Failed, *_CONNECTION_ERRORS):
            pass
        finally:
            self.close()
        return False

    async def _second_opinion(self, poll: Poll, failure: Failure) -> Failure:
        uses_tls = self._access.tls(poll) is not None
        if uses_tls:
            suspect = self._stage is _Awaited.CONNECTION and failure.kind is FailureKind.TIMEOUT
        else:
            suspect = failure.kind is FailureKind.CLOSED
        if uses_tls and failure.kind is FailureKind.CLOSED and not self.has_answered:
            # Under TLS 1.3 the alert that says so can be lost to the reset that follows it.
            hint = "; the cause may be a missing or rejected TLS client certificate"
            if self._stage is _Awaited.REPLY:
                return Failure(FailureKind.TLS, failure.detail + hint)
            suspect = True
        if not suspect or self.has_answered or self._peer is None:
            return failure
        self._mismatch = self._mismatch or await probe_tls_mismatch(
            self._peer, self._port, uses_tls
        )
        return self._mismatch or failure


def _is_refused(scrape: Scrape) -> bool:
    return scrape.failure is not None and scrape.failure.kind is FailureKind.AUTH


def _turned_away(reply: object) -> bool:
    """The greeting of a server that is about to close the connection."""
    return isinstance(reply, ErrorReply) and reply.startswith(("ERR max number", "DENIED"))


def _needs_login(info: object) -> bool:
    """INFO is refused, which only a new connection can change."""
    return isinstance(info, ErrorReply) and failure_of_info(info).blinds
