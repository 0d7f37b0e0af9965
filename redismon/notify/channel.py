"""Delivery to one receiver.

What fires is read from the board at each attempt, so a receiver that was away gets the present
and not a backlog. Only endings are queued.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import aiohttp
from msgspec import Struct

from redismon.notify.board import Board
from redismon.notify.formats import Format
from redismon.notify.notification import Batch, Notification
from redismon.notify.post import Endpoint, Undelivered, new_session
from redismon.output.source import DeliveryStats

log = logging.getLogger(__name__)

MAX_ENDED = 10_000
BACKOFF = (0.5, 1.0, 2.0, 4.0, 5.0)
LONGEST_GATHERING = 3  # quiet periods, so that a steady trickle cannot hold a page back
LOG_AGAIN_AFTER = 300.0


class Ledger(Struct):
    """What a receiver knows, and is yet to learn, by fingerprint."""

    told: set[str] = set()
    ended: dict[str, Notification] = {}


class Channel:
    def __init__(
        self,
        endpoint: Endpoint,
        format: Format,
        board: Board,
        ledger: Ledger,
        on_change: Callable[[], None],
    ) -> None:
        self.endpoint, self.format, self.ledger = endpoint, format, ledger
        self._board, self._on_change = board, on_change
        self._news = asyncio.Event()
        self._up: bool | None = None
        self._sent = self._failed = self._dropped = 0
        self._failures_in_a_row = 0
        self._logged: tuple[str, float] | None = None

    def stats(self) -> DeliveryStats:
        told = self.ledger.told
        new = sum(alert.fingerprint not in told for alert in self._firing())
        name, waiting = self.endpoint.receiver.name, new + len(self.ledger.ended)
        return DeliveryStats(name, self._up, self._sent, self._failed, self._dropped, waiting)

    def _firing(self) -> list[Notification]:
        return list(filter(self._wants, self._board.firing()))

    def _wants(self, alert: Notification) -> bool:
        """What it has been told is seen through to its end, even if min_severity has risen."""
        is_grave = alert.page.severity.rank >= self.endpoint.receiver.min_severity.rank
        return is_grave or alert.fingerprint in self.ledger.told

    def note(self, begun: Iterable[Notification], ended: Iterable[Notification]) -> None:
        told, queue = self.ledger.told, self.ledger.ended
        for alert in begun:
            # An ending whose request failed may have arrived all the same.
            if queue.pop(alert.fingerprint, None) and self._up is False:
                told.discard(alert.fingerprint)
        queue.update((alert.fingerprint, alert) for alert in ended if self._wants(alert))
        if (excess := len(queue) - MAX_ENDED) > 0:
            if not self._dropped:
                log.warning("the queue for %s is full; dropping the oldest", self.endpoint.title)
            self._dropped += excess
            for fingerprint in list(queue)[:excess]:
                del queue[fingerprint]
                told.discard(fingerprint)
        self._news.set()

    async def run(self) -> None:
        async with new_session() as session:
            await self._gather()
            while True:
                self._news.clear()
                try:
                    await self._deliver(session)
                except Exception as error:
                    await asyncio.sleep(self._back_off(error))
                    continue
                self._failures_in_a_row = 0
                if await self._hear_news(self.format.resend_every):
                    await self._gather()

    async def _hear_news(self, within: float | None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(within):
                await self._news.wait()
        return self._news.is_set()

    async def _gather(self) -> None:
        quiet = self.format.quiet
        deadline = time.monotonic() + LONGEST_GATHERING * quiet
        while self._news.is_set() and (left := deadline - time.monotonic()) > 0:
            self._news.clear()
            await self._hear_news(min(quiet, left))

    async def _deliver(self, session: aiohttp.ClientSession) -> None:
        ledger = self.ledger
        firing, ended = self._firing(), list(ledger.ended.values())
        batches = self.format.batches(firing, ended, ledger.told)
        # Each retry starts one further on, so that a refused batch does not block the rest.
        first = self._failures_in_a_row % len(batches) if batches else 0
        for batch in batches[first:] + batches[:first]:
            body = self.format.body(batch, ledger.told, time.time())
            if body is not None:
                await self._post(session, batch, body)
            self._record(batch)

    async def _post(self, session: aiohttp.ClientSession, batch: Batch, body: object) -> None:
        try:
            await self.endpoint.post(session, body)
        except Undelivered:
            fired_again = {alert.fingerprint for alert in batch.ended} - self.ledger.ended.keys()
            self.ledger.told -= fired_again
            raise
        self._sent += 1
        if self._up is False:
            log.info("%s takes alerts again", self.endpoint.title)
        self._up, self._logged = True, None

    def _record(self, batch: Batch) -> None:
        ledger = self.ledger
        new = {alert.fingerprint for alert in batch.firing} - ledger.told
        ledger.told |= new
        for alert in batch.ended:
            ledger.told.discard(alert.fingerprint)
            if ledger.ended.get(alert.fingerprint) is alert:
                del ledger.ended[alert.fingerprint]
        if new or batch.ended:
            self._on_change()

    def _back_off(self, error: Exception) -> float:
        """Counts and logs a failure, and gives the time until the next attempt."""
        wait = BACKOFF[min(self._failures_in_a_row, len(BACKOFF) - 1)]
        self._failures_in_a_row += 1
        self._failed += 1
        self._up = False
        if isinstance(error, Undelivered):
            reason, wait = str(error), max(wait, error.retry_after)
        else:
            reason = f"internal error, please report it: {type(error).__name__}"
        now, last = time.monotonic(), self._logged
        if last is None or last[0] != reason or now - last[1] > LOG_AGAIN_AFTER:
            self._logged = reason, now
            log.error("cannot deliver to %s, and will keep trying: %s", self.endpoint.title, reason)
        return wait
