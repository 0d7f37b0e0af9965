"""The kept connection to one address, and one poll over it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from redismon.collect.access import COMMAND_AWAITED, Access
from redismon.collect.clock import Clock
from redismon.collect.connection import Exchange, pack_commands
from redismon.collect.dialler import Dialler, Failed, needs_login
from redismon.collect.failures import as_wrong_port, failure_of
from redismon.collect.resolver import LookupFailed, Resolver
from redismon.collect.resp import BadReply, ErrorReply
from redismon.collect.time_limit import TimeLimit
from redismon.facts.commands import ACL_LOG, COMMANDSTATS, EVERY_POLL, INFO, PAUSE_PROBE
from redismon.facts.observations import PAUSED, FailureKind, Poll, Scrape, Trial
from redismon.parse.acl_log import reduce_log
from redismon.parse.questions import reduced

# A server that waits for its disk takes one more turn of its event loop to accept a connection.
NEW_CONNECTION = 4 / 3
# A single check does not wait for a discovered address, and must still say why it is silent.
FIRST_CONNECTION_OF_A_CHECK = 2.5
TRIAL_AWAITED = 0.1  # a slower one is reported with a later poll
PAUSE_SHOWS_WITHIN = 1.0
# Of the timeout. It often ends just as a round begins, and that round should have the failure.
SHARE_WAITED = 0.998
_CONNECTION_ERRORS = (OSError, EOFError, BadReply, LookupFailed)


class Session:
    def __init__(
        self, address: str, access: Access, resolver: Resolver, clock: Clock, timeout: float
    ) -> None:
        self._address, self._access, self._resolver, self._clock = address, access, resolver, clock
        self._dialler = Dialler(address, access, resolver, clock)
        self._timeout, self._limit = timeout, TimeLimit()
        self._probe_takes, self._patience = min(timeout / 8, PAUSE_SHOWS_WITHIN), TimeLimit()
        self._probe: asyncio.Task[bool] | None = None
        self._was_tried = False
        self._sent: Exchange | None = None  # without a task
        self._sent_at = 0.0
        self._trial: asyncio.Task[Scrape] | None = None

    @property
    def has_answered(self) -> bool:
        return self._dialler.has_answered

    def send(self, poll: Poll, now: float, at_end: Callable[[], None]) -> bool:
        """Begins a poll without a task, if the kept connection may be all that it needs.

        `answer` has its result once `at_end` is called. In any other case, `poll` finishes it.
        """
        dialler = self._dialler
        has_more_to_do = poll.with_trial or self._trial or dialler.certificate
        if dialler.wire is None or has_more_to_do or dialler.has_moved():
            return False
        self._sent = sent = dialler.wire.exchange(pack_commands(poll.commands), len(poll.commands))
        self._sent_at, sent.at_end = now, at_end
        return not sent.is_done

    def answer(self, poll: Poll) -> Scrape | None:
        sent = self._sent
        if sent is None or sent.error or ErrorReply in map(type, sent.replies):
            return None
        self._sent = None
        return self._scrape(poll, self._sent_at, sent.replies, is_new=False)

    async def poll(self, poll: Poll, deadline: float = float("inf")) -> Scrape:
        scrape = await self._poll(poll, deadline)
        if _is_refused(scrape):
            scrape = await self._with_a_new_password(poll, deadline, scrape)
        if (certificate := self._dialler.certificate) is not None:
            scrape, self._dialler.certificate = replace(scrape, certificate=certificate), None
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
        if has_time and await self._access.renew(poll, self._dialler.offered):
            scrape = await self._poll(poll, deadline)
        if scrape.failure and _is_refused(scrape):
            return replace(scrape, failure=self._access.after_refusal(poll, scrape.failure))
        return scrape

    async def _try_another(self, poll: Poll) -> Scrape:
        """The kept connection stays, since it may be the last one that the server takes."""
        other = Session(self._address, self._access, self._resolver, self._clock, self._timeout)
        other._dialler.worked, other._dialler.has_answered = self._dialler.worked, True
        try:
            return await other.poll(replace(poll, commands=(INFO, COMMANDSTATS), with_trial=False))
        finally:
            other.close()

    async def _poll(self, poll: Poll, deadline: float) -> Scrape:
        dialler = self._dialler
        started = self._sent_at if self._sent else self._clock.now()
        allowed = self._timeout * (1 if dialler.wire else NEW_CONNECTION)
        timeout = min(allowed, deadline - started)
        is_a_guess = deadline < float("inf") and poll.target is None and not self._was_tried
        dialler.connects_within = FIRST_CONNECTION_OF_A_CHECK if is_a_guess else None
        self._was_tried = True
        ends_at = min(started + SHARE_WAITED * allowed, deadline)
        try:
            with self._limit.of(ends_at - self._clock.now()):
                replies, is_new = await self._ask(poll, ends_at)
        except Failed as failed:
            failure = failed.failure
        except _CONNECTION_ERRORS as error:
            failure = dialler.timed_out(timeout) if self._limit.has_expired else failure_of(error)
            error.__traceback__ = None  # its frames refer to it, which would leave garbage
        except BaseException:
            self.close()
            raise
        else:
            dialler.has_answered = True
            self._end_probe()
            return self._scrape(poll, started, replies, is_new)
        dialler.close()
        try:
            failure = await dialler.second_opinion(poll, failure)
            is_unanswered = failure.kind is FailureKind.TIMEOUT and dialler.awaits_a_reply
            if is_unanswered and await (self._probe or self._is_paused(poll, deadline)):
                failure = PAUSED
        finally:
            self.close()
        if poll.target is None and not self.has_answered:
            failure = as_wrong_port(failure)
        if failure.kind is FailureKind.TLS:
            failure = self._access.after_tls_failure(poll, dialler.peer or "", failure)
        finished = self._clock.now()
        return Scrape(self._address, started, finished, failure=failure, resolved=dialler.resolved)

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
        resolved = self._dialler.resolved
        return Scrape(self._address, started, finished, good, errors, None, is_new, resolved)

    @property
    def connected(self) -> bool:
        return self._dialler.wire is not None and self._dialler.awaits_a_reply

    def close(self) -> None:
        self._dialler.close()
        self._end_probe()
        if self._trial is not None:
            self._trial.cancel()
        self._trial = self._sent = None

    async def _ask(self, poll: Poll, ends_at: float) -> tuple[list[Any], bool]:
        """The replies, and whether they came over a new connection."""
        dialler = self._dialler
        if dialler.wire and dialler.has_moved():
            self.close()
        if dialler.wire is not None:
            sent, self._sent = self._sent, None
            sent = sent or dialler.wire.exchange(pack_commands(poll.commands), len(poll.commands))
            with suppress(OSError, EOFError):  # a kept connection can have been closed while idle
                replies = await self._replies(sent, poll, ends_at)
                if not needs_login(replies[poll.commands.index(INFO)]):
                    return replies, False
            self.close()
        return await dialler.log_in(poll), True

    async def _replies(self, sent: Exchange, poll: Poll, ends_at: float) -> list[Any]:
        """It probes for a pause at the end of the wait, so that the failure is no later for it."""
        patience = ends_at - self._probe_takes - self._clock.now()
        if patience <= 0:
            return await sent.result()  # a check is about to end
        with suppress(TimeoutError), self._patience.of(patience):
            return await sent.result()
        if not sent.is_done:
            self._probe = asyncio.create_task(self._is_paused(poll))
        return await sent.result()

    def _end_probe(self) -> None:
        if self._probe is not None:
            self._probe.cancel()
        self._probe = None

    async def _is_paused(self, poll: Poll, deadline: float = float("inf")) -> bool:
        """A paused server rejects a malformed command at once, and holds a valid one."""
        if self._clock.now() + self._probe_takes > deadline:
            return False
        dialler = Dialler(self._address, self._access, self._resolver, self._clock)
        replies: list[Any] = []
        try:
            async with asyncio.timeout(self._probe_takes):
                wire = await dialler.connect(poll)
                probe = wire.exchange(pack_commands(PAUSE_PROBE), len(PAUSE_PROBE))
                replies = probe.replies
                await probe.result()
        except TimeoutError:
            return len(replies) == 1 and str(replies[0]).startswith("ERR wrong number")
        except (Failed, *_CONNECTION_ERRORS):
            pass
        finally:
            dialler.close()
        return False


def _is_refused(scrape: Scrape) -> bool:
    return scrape.failure is not None and scrape.failure.kind is FailureKind.AUTH
